"""Reads OTLP JSON, and its relatives from Tempo and Jaeger's v3 API."""

import itertools
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from traces.formats import bounds, ids, scalars, times
from traces.formats.record import Attributes, BadRecord, Item, Rejection, SpanRecord, Unreadable
from traces.formats.spool import LISTS

_RESOURCE_SPANS = ("resourceSpans", "resource_spans", "batches")
_SCOPE_SPANS = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans")
_SCOPES = ("scope", "instrumentationLibrary", "instrumentation_library")
_DROPPED = {
    "attributes": "droppedAttributesCount",
    "events": "droppedEventsCount",
    "links": "droppedLinksCount",
}


def claims(document: Attributes) -> bool:
    return not document.keys().isdisjoint(_RESOURCE_SPANS + _SCOPE_SPANS)


def read(document: Attributes, place: str = "", strict: bool = False) -> Iterator[Item]:
    """`strict` holds ids to their full length. Files are not held to it, since Tempo drops leading zeros."""
    numbers, prefix = itertools.count(1), f"{place}, " if place else ""
    is_entry = not document.keys().isdisjoint(_SCOPE_SPANS)
    for span, resource, scope in _spans([document] if is_entry else _first(document, _RESOURCE_SPANS)):
        number = next(numbers)
        try:
            yield _record(span, resource, scope, strict)
        except BadRecord as error:
            yield Rejection(f"{prefix}span {number}", str(error))


def has_request_shape(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(_first(document, _RESOURCE_SPANS) or [], LISTS)


def _spans(entries: Any) -> Iterator[tuple[Any, Attributes, Attributes]]:
    """Whatever stands where an envelope should is passed on as a span, to be refused with its place."""
    for entry in _elements(entries):
        if not isinstance(entry, dict):
            yield entry, {}, {}
            continue
        resource = attributes(scalars.mapping(entry.get("resource")).get("attributes"))
        for group in _elements(_first(entry, _SCOPE_SPANS)):
            if not isinstance(group, dict):
                yield group, {}, {}
                continue
            scope = read_scope(scalars.mapping(_first(group, _SCOPES)))
            for span in _elements(group.get("spans")):
                yield span, resource, scope


def _record(span: Any, resource: Attributes, scope: Attributes, strict: bool) -> SpanRecord:
    if not isinstance(span, dict):
        raise BadRecord(span.reason if isinstance(span, Unreadable) else "it is not a JSON object")
    if "spanId" not in span:
        span = _camel_keys(span)
    get = span.get
    trace_id = ids.exact(get("traceId"), ids.TRACE_DIGITS, None if strict else 16)
    span_id = ids.exact(get("spanId"), ids.SPAN_DIGITS, None if strict else 14)
    if trace_id is None:
        raise ids.refusal("trace id", get("traceId"), ids.TRACE_DIGITS)
    if span_id is None:
        raise ids.refusal("span id", get("spanId"), ids.SPAN_DIGITS)
    status, parent = scalars.mapping(get("status")), get("parentSpanId")
    record = SpanRecord(
        trace_id,
        span_id,
        ids.exact(parent, ids.SPAN_DIGITS, None if strict else 14),
        scalars.text(get("name")),
        scalars.integer(get("startTimeUnixNano")) or None,
        scalars.integer(get("endTimeUnixNano")) or None,
        scalars.status(status.get("code")),
        scalars.text(status.get("message")),
        scalars.otel_kind(get("kind")),
        attributes(get("attributes")),
        resource,
        scope,
        [_event(event) for event in scalars.objects(events)] if (events := get("events")) else [],
        [_link(link) for link in scalars.objects(links)] if (links := get("links")) else [],
        {what: n for what, key in _DROPPED.items() if key in span and (n := scalars.count(span[key]))},
    )
    if parent and record.parent_span_id is None and scalars.text(parent).strip("0A="):
        record.attributes["original.parent_span_id"] = parent
    if not (record.start_ns and record.end_ns):
        times.keep_unread(record, get("startTimeUnixNano"), get("endTimeUnixNano"))
    return record


def _event(event: Attributes) -> Attributes:
    time = scalars.integer(event.get("timeUnixNano") or event.get("time_unix_nano")) or None
    name = scalars.text(event.get("name"))
    return {"name": name, "time_ns": time, "attributes": attributes(event.get("attributes"))}


def _link(link: Attributes) -> Attributes:
    link = _camel_keys(link)
    return {
        "trace_id": ids.loose(link.get("traceId"), ids.TRACE_DIGITS)[0] or "",
        "span_id": ids.loose(link.get("spanId"), ids.SPAN_DIGITS)[0] or "",
        "attributes": attributes(link.get("attributes")),
    }


def read_scope(scope: Attributes) -> Attributes:
    parts = {
        "name": scalars.text(scope.get("name")),
        "version": scalars.text(scope.get("version")),
        "attributes": attributes(scope.get("attributes")),
    }
    return {key: value for key, value in parts.items() if value}


def attributes(pairs: Any, depth: int = 0) -> Attributes:
    """A list of OTLP's {key, value} pairs as a dict."""
    if not isinstance(pairs, LISTS):
        return dict(scalars.mapping(pairs))
    found = {}
    for pair in pairs:
        if type(pair) is dict and type(key := pair.get("key")) is str:
            value: Any = pair.get("value")
            is_text = type(value) is dict and "stringValue" in value
            found[key] = value["stringValue"] if is_text else _value(value, depth)
    return found


def _value(value: Any, depth: int) -> Any:
    if depth > bounds.VALUE_DEPTH:
        return bounds.TOO_DEEP
    if not isinstance(value, dict):
        return value
    for key, inner in value.items():
        if inner is None:
            continue
        match _camel(key):
            case "stringValue" | "boolValue" | "bytesValue":
                return inner
            case "intValue":
                return inner if (number := scalars.integer(inner)) is None else number
            case "doubleValue":
                return inner if (real := scalars.real(inner)) is None else real
            case "arrayValue":
                return [_value(each, depth + 1) for each in _elements(scalars.mapping(inner).get("values"))]
            case "kvlistValue":
                return attributes(scalars.mapping(inner).get("values"), depth + 1)
            case "value":  # Go's own JSON encoder wraps each value once more
                return _value(inner, depth + 1)
    return {key: inner for key, inner in value.items() if inner is not None} or None


def _first(document: Attributes, keys: tuple[str, ...]) -> Any:
    return next((document[key] for key in keys if document.get(key) is not None), None)


def _elements(value: Any) -> Iterable[Any]:
    return value if isinstance(value, LISTS) else [] if value is None else [value]


def _camel_keys(record: Attributes) -> Attributes:
    return {_camel(key[:40]): value for key, value in record.items()}


@lru_cache(maxsize=256)
def _camel(key: str) -> str:
    return key[:1].lower() + re.sub(r"_(\w)", lambda match: match[1].upper(), key[1:].replace("ID", "Id"))
