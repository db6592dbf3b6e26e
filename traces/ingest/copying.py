"""Writes rows by binary COPY, with no staging table: their traces are locked, so nothing can conflict."""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

import orjson
from psycopg import Cursor

from traces.ingest.calls import Usage
from traces.ingest.rollups import Rollup
from traces.ingest.rows import MESSAGE_CHARS, Row, preview

# On the wire a timestamp is an int8 of microseconds since 2000, and jsonb is a version byte and text.
# Sending them as such spares building a datetime and a wrapper for each.
_Y2K_US = 946_684_800 * 10**6
_JSONB = b"\x01"
_NO_USAGE = Usage(None, None, None, None, None)

_SPAN = {
    "int8": "id project_id resource_digest start_time end_time "
    "prompt_tokens completion_tokens cached_tokens cache_write_tokens",
    "float8": "cost latency_ms",
    "int4": "size input_chars output_chars dropped",
    "int2": "calls_below",
    "bool": "closes_cycle awaited_parent",
    "text": "name kind status trace_id span_id parent_span_id model provider session end_user service "
    "status_message input_preview output_preview",
    "bytea": "repeated_usage",
}
_PAYLOAD = {
    "int8": "id project_id start_ns end_ns",
    "text": "otel_kind input_key output_key name status_message input output",
    "bytea": "attributes extras",
}


def write(cursor: Cursor[Any], project_id: int, rows: Sequence[Row], rollups: Mapping[str, Rollup]) -> None:
    """A row that has an id replaces the stored one."""
    if replaced := [row.id for row in rows if row.id is not None]:
        for table in ("traces_span", "traces_payload"):
            cursor.execute(f"DELETE FROM {table} WHERE id = ANY(%s::int8[])", [replaced])
    _number(cursor, [row for row in rows if row.id is None])
    _write_sources(cursor, project_id, rows)
    here = {(row.trace_id, row.span_id) for row in rows}
    spans = (
        _span(project_id, row, rollups[row.trace_id], (row.trace_id, row.parent_span_id) in here)
        for row in rows
    )
    _copy(cursor, "traces_span", _SPAN, spans)
    # In order of size they leave fewer gaps in pages, which saves a seventh of the disk.
    by_size = sorted(rows, key=attrgetter("size"))
    _copy(cursor, "traces_payload", _PAYLOAD, (_payload(project_id, row) for row in by_size))


def _number(cursor: Cursor[Any], rows: Sequence[Row]) -> None:
    cursor.execute(
        "SELECT json_agg(nextval('traces_span_id_seq'))::text FROM generate_series(1, %s)", [len(rows)]
    )
    for row, id in zip(rows, orjson.loads(cursor.fetchall()[0][0] or "[]"), strict=True):
        row.id = id


def _write_sources(cursor: Cursor[Any], project_id: int, rows: Sequence[Row]) -> None:
    sources = {row.source.digest: row.source for row in rows}
    cursor.execute(
        """
        INSERT INTO traces_resource (project_id, digest, attributes, scope)
        SELECT %s, (source->>0)::int8, source->1, source->2 FROM jsonb_array_elements(%s::jsonb) source
        ORDER BY 2 ON CONFLICT DO NOTHING
        """,
        [project_id, orjson.dumps([source[:3] for source in sources.values()]).decode()],
    )


def _copy(
    cursor: Cursor[Any], table: str, layout: Mapping[str, str], rows: Iterable[tuple[Any, ...]]
) -> None:
    types = {column: type for type, columns in layout.items() for column in columns.split()}
    with cursor.copy(f"COPY {table} ({', '.join(types)}) FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(list(types.values()))
        for row in rows:
            copy.write_row(row)


def _span(project_id: int, row: Row, trace: Rollup, parent_is_here: bool) -> tuple[Any, ...]:
    record, input, output = row.record, row.input, row.output
    counted = row.usage and row.counted()
    return (
        row.id,
        project_id,
        row.source.digest,
        None if row.start_us is None else row.start_us - _Y2K_US,
        None if row.end_us is None else row.end_us - _Y2K_US,
        *(counted or _NO_USAGE),
        (record.end_ns - record.start_ns) / 1e6 if record.start_ns and record.end_ns else None,
        row.size,
        None if input is None else len(input),
        None if output is None else len(output),
        sum(record.dropped.values()) if record.dropped else None,
        row.calls_below,
        row.closes_cycle,
        row.parent_span_id is not None and not parent_is_here,
        row.name,
        row.kind,
        row.status,
        row.trace_id,
        row.span_id,
        row.parent_span_id,
        row.model,
        row.provider,
        row.session or trace.session,
        row.end_user or trace.end_user,
        row.source.service,
        row.status_message and preview(row.status_message, MESSAGE_CHARS),
        input and preview(input),
        output and preview(output),
        _JSONB + orjson.dumps(list(row.usage)) if row.usage and not counted else None,
    )


def _payload(project_id: int, row: Row) -> tuple[Any, ...]:
    record = row.record
    return (
        row.id,
        project_id,
        record.start_ns,
        record.end_ns,
        record.otel_kind,
        row.input_key,
        row.output_key,
        record.name,
        row.status_message,
        row.input,
        row.output,
        _JSONB + row.attributes,
        row.extras and _JSONB + row.extras,
    )
