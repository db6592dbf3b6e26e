"""Finds the span or trace that a model means, given an id among other words or only its start."""

import re

from agent.tools.workspace import ToolError
from traces import query

HEX = re.compile(r"(?<![0-9a-z])(?:0x)?([0-9a-f]{4,32})(?![0-9a-z])")


def _digits(text: str, name: str, length: int) -> str:
    found = HEX.findall(text.lower())
    if not found:
        raise ToolError(
            f"{text[:60]!r} holds no {name}, which has {length} hex digits. query_spans lists them."
        )
    return max(found, key=lambda digits: (len(digits) == length, len(digits)))


def is_trace_id(text: str) -> bool:
    return {len(digits) for digits in HEX.findall(text.lower())} & {16, 32} == {32}


def span_key(project_id: int, span_id: str, trace_id: str = "") -> tuple[str, str]:
    """The trace id and the span id."""
    digits = _digits(span_id, "span id", 16)
    if len(digits) > 16:
        raise ToolError(
            f"{digits} is too long for a span id. If it is a trace id, use filter trace_id = {digits}."
        )
    keys = query.find_span_ids(project_id, digits, limit=50)
    if len(keys) > 1 and trace_id:
        within = _digits(trace_id, "trace id", 32)
        exact = len(digits) == 16 and len(within) == 32 and query.rows(project_id, [(within, digits)])
        keys = [(within, digits)] if exact else [key for key in keys if key[0].startswith(within)]
    if not keys:
        raise ToolError(f"This project has no span {digits}. query_spans lists the ones that it has.")
    if len(keys) > 1:
        choices = "; ".join(f"span_id {span} in trace_id {trace}" for trace, span in keys[:5])
        raise ToolError(f"More than one span fits {digits}. Name one: {choices}")
    return keys[0]


def trace_key(project_id: int, trace_id: str) -> str:
    """A span's id stands for its trace."""
    digits = _digits(trace_id, "trace id", 32)
    found = query.find_trace_ids(project_id, digits)
    if not found and len(digits) <= 16:
        found = sorted({trace for trace, _ in query.find_span_ids(project_id, digits)})
    if not found:
        raise ToolError(f"This project has no trace {digits}. query_spans shows each span's trace id.")
    if len(found) > 1:
        raise ToolError(f"More than one trace fits {digits}. Name one: {', '.join(found)}")
    return found[0]
