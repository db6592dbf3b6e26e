"""Choosing a model's files, and refusing what cannot be served."""

import json

import pytest

from alyxlite.embedded import conversion, weights
from alyxlite.embedded.local_model import LocalModelError


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        (["m-F16.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf", "a-mmproj-Q4_K_M.gguf"], ["m-Q4_K_M.gguf"]),
        (["model.gguf", "README.md"], ["model.gguf"]),
        (
            ["q8_0-00002-of-00002.gguf", "f16.gguf", "q8_0-00001-of-00002.gguf"],
            ["q8_0-00001-of-00002.gguf", "q8_0-00002-of-00002.gguf"],
        ),
        (["model.safetensors"], []),
    ],
)
def test_one_quantisation_is_chosen_with_all_its_parts(files, chosen):
    assert weights.choose_gguf(files) == chosen


@pytest.mark.parametrize("spec", ["models/missing.gguf", "../../outside", "no-owner"])
def test_a_name_that_is_no_file_and_no_repository_is_refused(tmp_path, spec):
    with pytest.raises(LocalModelError, match="There is no file"):
        weights.obtain(spec, tmp_path, print)


def test_safetensors_of_another_family_are_refused_rather_than_converted_wrongly(tmp_path):
    for name in conversion.DESCRIPTIONS:
        (tmp_path / name).write_text(json.dumps({"model_type": "qwen3"}))
    with pytest.raises(LocalModelError, match="Name a GGUF build"):
        conversion.family_of(tmp_path)
