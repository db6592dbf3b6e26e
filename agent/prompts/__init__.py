"""The words that models are sent, kept in the text files beside this one."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8").strip()


def prompt(name: str, /, **values: object) -> str:
    text = _read(f"{name}.txt")
    return text.format(**values) if values else text


@cache
def tool_descriptions() -> dict[str, Any]:
    return tomllib.loads(_read("tools.toml"))
