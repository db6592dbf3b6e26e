"""A span that arrives again fills in what the first lacks, and overwrites nothing."""

import orjson

from traces.formats.record import Attributes, SpanRecord


def merge(first: SpanRecord, later: SpanRecord) -> SpanRecord:
    """Both must be clean. The result equals `first` when `later` brings nothing new."""
    status = later.status if first.status == "unset" else first.status
    return SpanRecord(
        trace_id=first.trace_id,
        span_id=first.span_id,
        parent_span_id=first.parent_span_id or later.parent_span_id,
        name=first.name or later.name,
        start_ns=first.start_ns or later.start_ns,
        end_ns=first.end_ns or later.end_ns,
        status=status,
        status_message=first.status_message or (later.status_message if later.status == status else ""),
        otel_kind=first.otel_kind or later.otel_kind,
        attributes=_filled(first.attributes, later.attributes),
        resource=_filled(first.resource, later.resource),
        scope=first.scope or later.scope,
        events=_joined(first.events, later.events),
        links=_joined(first.links, later.links),
        dropped=later.dropped | first.dropped,
    )


def _filled(first: Attributes, later: Attributes) -> Attributes:
    return first | {key: value for key, value in later.items() if first.get(key) is None}


def _joined(first: list[Attributes], later: list[Attributes]) -> list[Attributes]:
    known = set(map(_fingerprint, first))
    return first + [item for item in later if _fingerprint(item) not in known]


def _fingerprint(item: Attributes) -> bytes:
    return orjson.dumps(item, option=orjson.OPT_SORT_KEYS)
