"""Finds spans and traces by their ids, whole or begun."""

import re
from collections.abc import Iterable
from typing import Any

from traces.query.sql import PROJECT, run


def as_id(text: str, digits: int) -> str:
    """The stored spelling of an id, or "", which nothing has."""
    found = _hex(text)
    return found and found.zfill(digits)


def find_span_ids(project_id: int, hex_prefix: str, limit: int = 5) -> list[tuple[str, str]]:
    """Pairs of trace id and span id."""
    return _begun(project_id, "trace_id, span_id", "traces_span", "span_id", hex_prefix, limit)


def find_trace_ids(project_id: int, hex_prefix: str, limit: int = 5) -> list[str]:
    return [id for (id,) in _begun(project_id, "trace_id", "traces_trace", "trace_id", hex_prefix, limit)]


def existing_span_ids(project_id: int, ids: Iterable[str]) -> set[str]:
    found = run(
        project_id,
        f"""
        SELECT wanted FROM unnest(%(ids)s::text[]) wanted,
        LATERAL (SELECT FROM traces_span WHERE project_id = {PROJECT} AND span_id = wanted OFFSET 0) s
        """,
        {"ids": [_hex(id) for id in ids]},
    )
    return {id for (id,) in found}


def _begun(
    project_id: int, columns: str, table: str, by: str, prefix: str, limit: int
) -> list[tuple[Any, ...]]:
    if not (prefix := _hex(prefix)):
        return []
    return run(
        project_id,
        f"""
        SELECT {columns} FROM {table} WHERE project_id = {PROJECT} AND {by} >= %(prefix)s
        AND {by} < %(beyond)s ORDER BY {by} LIMIT %(limit)s
        """,
        {"prefix": prefix, "beyond": f"{prefix}g", "limit": limit},
    )


def _hex(text: str) -> str:
    digits = text.strip().lower().removeprefix("0x").replace("-", "")
    return digits if re.fullmatch("[0-9a-f]{1,32}", digits) else ""
