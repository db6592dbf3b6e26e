"""Small span records for tests of ingest and queries."""

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from traces.formats.record import SpanRecord

START_NS = 1_772_366_400 * 10**9  # 2026-03-01 12:00 UTC


def span_id(number):
    return f"{number:016x}"


def trace_id(number):
    return f"{number:032x}"


def record(number, parent=None, kind=None, usage=None, *, trace=1, at=0, ms=100, attributes=(), **fields):
    """`at` is seconds after START_NS. Where `at` or `ms` is None, the start or end is unknown."""
    attributes = dict(attributes)
    if kind:
        attributes["openinference.span.kind"] = kind.upper()
    if usage:
        attributes["llm.token_count.prompt"], attributes["llm.token_count.completion"] = usage
    for name, key in {
        "input": "input.value",
        "output": "output.value",
        "model": "llm.model_name",
        "session": "session.id",
        "user": "user.id",
    }.items():
        if name in fields:
            attributes[key] = fields.pop(name)
    start = None if at is None else START_NS + int(at * 10**9)
    end = None if start is None or ms is None else start + int(ms * 10**6)
    fields = {"name": f"span-{number}", "start_ns": start, "end_ns": end} | fields
    return SpanRecord(
        trace_id(trace), span_id(number), parent and span_id(parent), attributes=attributes, **fields
    )


def numbers(rows):
    return [int(row.span_id, 16) for row in rows]


def sdk_spans(service):
    """A finished agent span and its model call, as the OpenTelemetry SDK hands them to an exporter."""
    tracer = TracerProvider(resource=Resource({"service.name": service})).get_tracer("tests")
    usage = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 12}
    with tracer.start_as_current_span("agent") as agent, tracer.start_span("chat", attributes=usage) as chat:
        pass
    return [chat, agent]
