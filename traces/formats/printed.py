"""Reads two kinds of text that are not JSON: the JavaScript console exporter's, and LangSmith's multipart."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from traces.formats import bounds, literals, scalars
from traces.formats.record import FormatError, Unreadable

is_javascript_log = re.compile(r"^ +traceId: \S*'[0-9a-f]{16,32}'", re.MULTILINE).search
is_multipart = re.compile(
    r'\s*--\S+\s+(.+\n)*?content-disposition:.*name="(post|patch)\.', re.IGNORECASE
).match

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PART = re.compile(r'name="((?:post|patch)\.[^."]+)(?:\.(\w+))?"').search


def javascript_objects(text: IO[str]) -> Iterator[tuple[str, Any]]:
    """Each printed object that has a trace id. Whatever else the program printed is passed over."""
    for number, block in _blocks(text, "{"):
        body = _COLOUR.sub("", block.partition("\n}")[0]) + "\n}"
        if body.startswith("{") and is_javascript_log(body) and "\n  duration: " in body:
            found = literals.javascript(re.sub(r"(?<! ) ++\n", "\n", body))
            yield f"line {number}", found or Unreadable("it is not an object as Node prints one")


def multipart_runs(text: IO[str]) -> Iterator[tuple[str, Any]]:
    """A run is one part, followed by parts of its own for its larger fields."""
    name = place = ""
    run: dict[str, Any] = {}
    for number, block in _blocks(text, "--"):
        headers, _, body = block.partition("\n\n")
        if not (part := _PART(headers)):
            continue
        if part[1] != name:
            yield from [(place, run)] if run else []
            name, place, run = part[1], f"line {number}", {"operation": part[1].partition(".")[0]}
        try:
            value = json.loads(body)
        except (ValueError, RecursionError):
            value = body.strip()
        run |= {part[2]: value} if part[2] else scalars.mapping(value)
    yield from [(place, run)] if run else []


def _blocks(text: IO[str], opener: str) -> Iterator[tuple[int, str]]:
    """The text, cut before each line that starts with `opener`, with the number of each first line."""
    lines: list[str] = []
    first, size = 1, 0
    for number, line in enumerate(iter(lambda: text.readline(bounds.RECORD_SIZE), ""), 1):
        if line.startswith(opener):
            yield first, "".join(lines)
            lines, first, size = [], number, 0
        lines.append(line)
        size += len(line) + 64  # what Python spends on a string
        if size > bounds.RECORD_SIZE:
            raise FormatError(f"Reading stopped at line {number}: {bounds.TOO_LARGE}.")
    yield first, "".join(lines)
