"""The real llama.cpp server with the smallest model of the fallback's family."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from alyxlite.embedded import local_model, processes, servers

pytestmark = pytest.mark.slow
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ALYXLITE_DATA_DIR", str(tmp_path))
    with servers.running({}, print):
        yield
    assert processes.names() == []


def test_workers_that_ask_together_share_one_server_whose_converted_model_makes_sense():
    with ThreadPoolExecutor(3) as pool:
        (model,) = set(pool.map(lambda _: local_model.ensure(SMALL, print), range(3)))
    question = {"role": "user", "content": "What is the capital of France?"}
    body = {"messages": [question], "temperature": 0, "max_tokens": 12}
    reply = requests.post(f"{model.base_url}/chat/completions", json=body).json()
    assert "Paris" in reply["choices"][0]["message"]["content"]
    assert (model.name, model.window) == (local_model.describe(SMALL), 8192)


def test_a_file_that_is_not_a_model_is_named(tmp_path):
    (tmp_path / "notes.gguf").write_text("These are not weights.")
    with pytest.raises(local_model.LocalModelError, match=r"notes\.gguf is not a language model"):
        local_model.ensure(str(tmp_path / "notes.gguf"), print)
