"""The process that fetches llama.cpp and a model, reports how far it is, and then becomes the server."""

import json
import os
import secrets
import sys
import traceback
from dataclasses import asdict
from pathlib import Path

import gguf

from alyxlite import environment, folders
from alyxlite.embedded import conda, ports, weights
from alyxlite.embedded.local_model import DEFAULT, FALLBACK, LocalModel, LocalModelError, short_name

SPECS = ("llama.cpp >=8000",)  # the solver takes a GPU build where it finds a driver for one
WINDOW = 8192  # a CPU reads tens of tokens a second, so a fuller window would mean minutes for a step


def choose(spec: str, tools: Path, say: weights.Say) -> tuple[str, Path, str]:
    """The model's name, its file, and a note if it is not the one that was wanted."""
    try:
        return spec or DEFAULT, weights.obtain(spec or DEFAULT, tools, say), ""
    except weights.HubError as error:
        if spec:
            raise
        note = f"{error} Using the smaller {short_name(FALLBACK)} instead."
        return FALLBACK, weights.obtain(FALLBACK, tools, lambda text: say(f"{note} {text}")), note


def trained_window(file: Path) -> int:
    try:
        fields = gguf.GGUFReader(file).fields
        return int(fields[f"{fields['general.architecture'].contents()}.context_length"].contents())
    except (ValueError, KeyError, IndexError):
        raise LocalModelError(f"{file} is not a language model in GGUF. Name a .gguf file.") from None


def serve(spec: str, status: Path) -> None:
    def say(text: str) -> None:
        folders.write_whole(status, json.dumps({"progress": text}))

    tools = conda.programs(folders.cache_dir(), "llama", SPECS, say)
    source, file, note = choose(spec, tools, say)
    say(f"Loading {short_name(source)}")
    window = min(trained_window(file), environment.context_window() or WINDOW)
    # A secret path keeps out other local users, and web pages, which the server's CORS would admit.
    port, prefix = ports.unused(), f"/{secrets.token_hex(16)}"
    model = LocalModel(f"http://127.0.0.1:{port}{prefix}/v1", short_name(source), window, note)
    folders.write_whole(status, json.dumps({"model": asdict(model)}))
    command = [str(tools / "llama-server"), "--model", str(file), "--alias", model.name, "--jinja"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", str(window), "--parallel", "1"]
    command += ["--cache-ram", "2048", "--no-webui", "--no-slots"]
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
