"""The process that fetches llama.cpp and a model, reports how far it is, and then becomes the server."""

import json
import os
import secrets
import sys
import traceback
from dataclasses import asdict
from functools import partial
from pathlib import Path

import gguf

from alyxlite import environment, folders
from alyxlite.embedded import conda, ports, weights
from alyxlite.embedded.conversion import FAMILIES
from alyxlite.embedded.local_model import DEFAULTS, LocalModel, LocalModelError, short_name

SPECS = ("llama.cpp >=8000",)  # the solver takes a GPU build where it finds a driver for one
WINDOW = 8192  # a CPU reads tens of tokens a second, so a fuller window would mean minutes for a step


def programs(say: weights.Say) -> Path:
    """The folder that holds llama-server: the user's own build, or else conda-forge's."""
    own = environment.text("ALYXLITE_LLAMA_DIR")
    if not own:
        return conda.programs(folders.cache_dir(), "llama", SPECS, say)
    folder = Path(own).expanduser().absolute()
    if not (folder / "llama-server").is_file():
        raise LocalModelError(f"ALYXLITE_LLAMA_DIR is {own}, which holds no llama-server. Mend or unset it.")
    return folder


def choose(spec: str, tools: Path, say: weights.Say) -> tuple[str, Path, str]:
    """The model's name, its file, and a note if it is not the one that was wanted."""
    refusals: list[str] = []
    for source in [spec] if spec else DEFAULTS:
        note = f"{' '.join(refusals)} Using the smaller {short_name(source)} instead." if refusals else ""
        try:
            return source, weights.obtain(source, tools, partial(_say_after, note, say)), note
        except weights.HubError as error:
            refusals.append(str(error))
    raise weights.HubError(" ".join(refusals))


def _say_after(note: str, say: weights.Say, text: str) -> None:
    say(f"{note} {text}".strip())


def window_and_template(file: Path) -> tuple[int, str]:
    """The window that the model was trained on, and a chat template if its own cannot call tools."""
    try:
        fields = gguf.GGUFReader(file).fields
        architecture = fields["general.architecture"].contents()
        window = int(fields[f"{architecture}.context_length"].contents())
    except (ValueError, KeyError, IndexError):
        raise LocalModelError(f"{file} is not a language model in GGUF. Name a .gguf file.") from None
    pre_tokenizer, own_template = (
        fields[name].contents() if name in fields else ""
        for name in ("tokenizer.ggml.pre", "tokenizer.chat_template")
    )
    for family in FAMILIES:
        if (family.architecture, family.pre_tokenizer) == (architecture, pre_tokenizer):
            return window, family.chat_template(own_template)
    return window, ""


def serve(spec: str, status: Path) -> None:
    def say(text: str) -> None:
        folders.write_whole(status, json.dumps({"progress": text}))

    tools = programs(say)
    source, file, note = choose(spec, tools, say)
    say(f"Loading {short_name(source)}")
    trained_window, template = window_and_template(file)
    window = min(trained_window, environment.context_window() or WINDOW)
    # A secret path keeps out other local users, and web pages, which the server's CORS would admit.
    port, prefix = ports.unused(), f"/{secrets.token_hex(16)}"
    model = LocalModel(f"http://127.0.0.1:{port}{prefix}/v1", short_name(source), window, note)
    folders.write_whole(status, json.dumps({"model": asdict(model)}))
    command = [str(tools / "llama-server"), "--model", str(file), "--alias", model.name, "--jinja"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", str(window), "--parallel", "1"]
    command += ["--cache-ram", "2048", "--no-webui", "--no-slots"]
    if template:
        folders.write_whole(status.with_suffix(".jinja"), template)
        command += ["--chat-template-file", str(status.with_suffix(".jinja"))]
    # On a CPU, flash attention writes several times more slowly as the context fills.
    defaults = {"LLAMA_ARG_FLASH_ATTN": "off"}
    os.execve(command[0], command, defaults | dict(os.environ) | {"LLAMA_ARG_API_PREFIX": prefix})


def main(spec: str, status: Path) -> None:
    try:
        serve(spec, status)
    except Exception as error:
        traceback.print_exc()
        folders.write_whole(status, json.dumps({"error": f"The local model could not start. {error}"}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
