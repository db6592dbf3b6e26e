"""Tells whether spans' inputs and outputs are the same, without loading them."""

from collections.abc import Iterable

from traces.query.span_rows import BY_KEY, Key, as_keys
from traces.query.sql import run

Fingerprint = tuple[int | None, int | None]  # of the input and of the output


def fingerprints(project_id: int, keys: Iterable[Key]) -> dict[Key, Fingerprint]:
    found = run(
        project_id,
        f"""
        SELECT s.trace_id, s.span_id, hashes.* FROM {BY_KEY}, LATERAL (
            SELECT hashtextextended(p.input, 0), hashtextextended(p.output, 0)
            FROM traces_payload p WHERE p.id = s.id OFFSET 0
        ) hashes
        """,
        {"keys": as_keys(keys)},
    )
    return {(trace_id, span_id): (sent, received) for trace_id, span_id, sent, received in found}
