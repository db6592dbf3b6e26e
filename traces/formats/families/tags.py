"""Takes back the span fields that Jaeger and Zipkin have no place for, and keep among their tags."""

from traces.formats import scalars
from traces.formats.record import SpanRecord


def lift(record: SpanRecord) -> SpanRecord:
    tags = record.attributes
    record.otel_kind = scalars.otel_kind(tags.pop("span.kind", None)) or record.otel_kind
    record.status = scalars.status(tags.pop("otel.status_code", None))
    record.status_message = scalars.text(tags.pop("otel.status_description", None))
    if "error" in tags and (error := scalars.text(tags.pop("error"))).lower() != "false":
        record.status = "error"
        record.status_message = record.status_message or ("" if error.lower() == "true" else error)
    for part in ("name", "version"):
        older = tags.pop(f"otel.library.{part}", None)
        if value := tags.pop(f"otel.scope.{part}", older):
            record.scope[part] = scalars.text(value)
    for what in ("attributes", "events", "links"):
        if count := scalars.count(tags.pop(f"otel.dropped_{what}_count", None)):
            record.dropped[what] = count
    return record
