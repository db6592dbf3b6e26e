"""One awkward value costs no span, and one bad span no request."""

import json
import math

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support import trace_files as files
from tests.support.trace_files import FILES, STEPS
from traces.formats import FormatError, Rejection, SpanRecord, bounds
from traces.formats.otlp import read_json, read_protobuf


def request_and_span():
    request = ExportTraceServiceRequest.FromString(FILES["otlp.pb"])
    return request, request.resource_spans[0].scope_spans[0].spans[0]


def with_value(text):
    span = files.otlp_span(STEPS[0]) | {"attributes": [{"key": "x", "value": "HERE"}]}
    request = files.otlp_request([span, files.otlp_span(STEPS[1])])
    return json.dumps(request).replace('"HERE"', text).encode()


def test_both_encodings_give_the_same_records():
    assert read_protobuf(FILES["otlp.pb"]) == read_json(FILES["otlp.json"])


def test_events_links_scope_and_dropped_counts_are_kept():
    request, span = request_and_span()
    span.events.add(name="retry", time_unix_nano=7).attributes.add(key="n").value.int_value = 0
    span.links.add(trace_id=b"a" * 16, span_id=b"b" * 8)
    span.attributes.add(key="list").value.array_value.values.add().bytes_value = b"\0"
    span.dropped_events_count = 3

    record = read_protobuf(request.SerializeToString())[0]

    assert record.events == [{"name": "retry", "time_ns": 7, "attributes": {"n": 0}}]
    assert record.links == [{"trace_id": "61" * 16, "span_id": "62" * 8, "attributes": {}}]
    assert (record.attributes["list"], record.dropped, record.scope) == (
        ["AA=="],
        {"events": 3},
        {"name": "sdk"},
    )


def test_an_invalid_byte_in_a_protobuf_string_becomes_a_replacement_character():
    records = read_protobuf(FILES["otlp.pb"].replace(b"A123456", b"A12\xff456").replace(b"shop", b"sh\xffp"))

    assert records[2].attributes["input.value"] == "A12\ufffd456"
    assert records[2].resource == {"service.name": "sh\ufffdp"}
    assert records[2].status_message == "timed out"


def test_a_deep_protobuf_value_is_cut_and_its_span_kept():
    request, span = request_and_span()
    value = span.attributes.add(key="deep").value
    for _ in range(200):
        value = value.kvlist_value.values.add(key="k").value

    records = read_protobuf(request.SerializeToString())

    assert [record.name for record in records] == [step.name for step in STEPS]
    assert bounds.TOO_DEEP in str(records[0].attributes["deep"])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"stringValue": "cut \\ud83d"}', "cut \ud83d"),
        ('{"doubleValue": Infinity}', math.inf),
        (f'{{"intValue": {2**100}}}', 2**100),
        (f'{{"intValue": {"9" * 5000}}}', "9" * 5000),
        ('{"int_value": "9007199254740993"}', 9007199254740993),
        ("{}", None),
    ],
    ids=["surrogate", "infinity", "100 bits", "5000 digits", "snake case", "empty"],
)
def test_an_awkward_json_value_is_read_as_sent(text, value):
    assert read_json(with_value(text))[0].attributes == {"x": value}


@pytest.mark.parametrize("depth", [250, 20_000])
def test_a_deep_json_value_is_cut_and_its_span_kept(depth):
    records = read_json(with_value('{"arrayValue": {"values": [' * depth + "]}}" * depth))

    assert [record.name for record in records] == ["support", "chat"]
    assert bounds.TOO_DEEP in str(records[0].attributes["x"])


@pytest.mark.parametrize("span_id", ["", "00" * 8, "ab" * 7, "ab" * 9])
def test_a_bad_id_rejects_only_its_span(span_id):
    steps = [STEPS[0]._replace(id=span_id), STEPS[1]]
    as_json = json.dumps(files.otlp_request([files.otlp_span(step) for step in steps])).encode()

    for items in (read_protobuf(files.protobuf(steps)), read_json(as_json)):
        assert [type(item) for item in items] == [Rejection, SpanRecord]
        assert (items[0].place, "span id" in items[0].reason) == ("span 1", True)


def test_an_empty_request_holds_nothing():
    assert read_protobuf(b"") == read_json(b"") == read_json(b"{}") == []


@pytest.mark.parametrize("body", [b"hello there", b"[]", b'{"resourceSpans": 3}', b"{} {}", b'{"a": '])
def test_a_body_that_is_not_a_json_request_is_refused(body):
    with pytest.raises(FormatError):
        read_json(body)


@pytest.mark.parametrize("body", [b"\xff" * 20, b'{"resourceSpans": []}', FILES["otlp.pb"][:-9]], ids=len)
def test_a_body_that_is_not_a_protobuf_request_is_refused(body):
    with pytest.raises(FormatError):
        read_protobuf(body)
