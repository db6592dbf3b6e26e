"""What is particular to each tool's export."""

import json

import pytest

from tests.support import trace_files as files
from tests.support.trace_files import FILES, START, STEPS, TRACE, read
from traces.conventions import content, meaning


def only(record):
    (found,), rejections = read(record)
    assert rejections == []
    return found


def span(**fields):
    return {"trace_id": TRACE, "span_id": "1", "name": "step", **fields}


@pytest.mark.parametrize(
    ("sent", "stored"),
    [
        ("8D2DE1581A113CA", "08d2de1581a113ca"),
        (255, "00000000000000ff"),
        (str(2**64 - 1), "f" * 16),
        (-1, "f" * 16),
    ],
)
def test_an_id_that_fits_is_kept(sent, stored):
    assert only(span(span_id=sent)).span_id == stored


def test_an_id_that_does_not_fit_is_mapped_the_same_way_everywhere_and_kept_as_an_attribute():
    parent, child = only(span(span_id="step one")), only(span(parent_id="step one"))

    assert parent.span_id == child.parent_span_id == "dfd35c6a89dd07d5"
    assert parent.attributes == {"original.span_id": "step one"}


@pytest.mark.parametrize(
    "sent",
    [
        *(START, float(START), START * 1000, str(START * 10**6), START * 10**9, [START, 0]),
        *(
            "2026-09-21T14:13:20Z",
            "2026-09-21 16:13:20+02:00",
            "2026-09-21 14:13:20 UTC",
            "21/09/2026 14:13:20",
        ),
        "Sep 21, 2026, 2:13:20 PM",
    ],
)
def test_a_time_may_be_spelt_in_many_ways(sent):
    assert only(span(start_time=sent)).start_ns == START * 10**9


def test_a_written_time_keeps_its_nanoseconds():
    assert only(span(start_time="2026-09-21T14:13:20.123456789Z")).start_ns == START * 10**9 + 123456789


def test_a_date_that_could_be_read_two_ways_is_not_guessed():
    _, (rejection,) = read([span(), span(start_time="01/02/2026 10:00")])

    assert "day first or month first" in rejection.reason


def test_an_unreadable_time_is_kept_as_text_and_costs_no_span():
    record = only(span(start_time="soon"))

    assert (record.start_ns, record.attributes) == (None, {"original.start_time": "soon"})


def test_nested_attributes_get_their_flat_keys_back_and_unknown_fields_are_kept():
    attributes = {"llm": {"token_count": {"prompt": 5}}, "input": {"value": {"q": 1}}}

    record = only(span(attributes=attributes, reviewer="model"))

    assert record.attributes == {"llm.token_count.prompt": 5, "input.value": {"q": 1}, "reviewer": "model"}


def test_cells_that_python_printed_are_read_but_never_run():
    events = (
        "[{'name': 'exception', 'timestamp': datetime.datetime(2026, 9, 21, 14, 13, 20)}\n {'name': 'b'}]"
    )
    row = files.frame_row(STEPS[1]) | {"events": events, "attributes.x": "['a', exit()]"}

    record = only(files.table([row]))

    assert [(event["name"], event["time_ns"]) for event in record.events] == [
        ("exception", START * 10**9),
        ("b", None),
    ]
    assert record.attributes["x"] == "['a', exit()]"
    assert record.attributes["llm.input_messages.0.message.role"] == "user"
    assert content(record).input_messages[0].text == STEPS[1].input


def test_a_record_with_no_id_is_reported_with_its_place():
    records, (rejection,) = read({"spans": [span(), span(span_id=None), span(span_id="2")]})

    assert len(records) == 2
    assert (rejection.place, rejection.reason) == ("line 1, spans[1]", "it has no span id")


def test_the_server_half_of_a_shared_zipkin_span_keeps_what_a_merge_would_drop():
    half = files.zipkin(STEPS[0]) | {
        "shared": True,
        "localEndpoint": {"serviceName": "stock"},
        "tags": {"a": "b"},
    }

    attributes = only(half).attributes

    assert (attributes["zipkin.server.service"], attributes["zipkin.server.a"]) == ("stock", "b")


def test_jaeger_logs_become_events_and_other_references_links():
    sent = files.jaeger_span(STEPS[1])
    sent["references"].insert(0, {"refType": "FOLLOWS_FROM", "traceID": TRACE, "spanID": "abc"})
    sent["logs"] = [{"timestamp": START * 10**6, "fields": [{"key": "event", "value": "retry"}]}]

    record = only(files.jaeger([sent]))

    assert (record.parent_span_id, record.resource) == (files.ROOT, {"service.name": "shop"})
    assert record.events == [{"name": "retry", "time_ns": START * 10**9, "attributes": {}}]
    assert [link["span_id"] for link in record.links] == ["0000000000000abc"]


def test_a_langfuse_trace_gives_its_session_to_every_observation():
    records, _ = read(FILES["langfuse.json"])

    assert {meaning(record).session for record in records} == {"s-1"}


def test_a_langfuse_trace_with_no_observations_is_one_span():
    row = {
        "id": TRACE,
        "timestamp": files.iso(),
        "name": "chat",
        "bookmarked": False,
        "input": "hi",
        "userId": "u",
    }

    record = only(row | {"observations": ["a", "b"]})

    assert (record.trace_id, meaning(record).input, meaning(record).user) == (TRACE, "hi", "u")


def test_a_langsmith_patch_finds_the_trace_of_its_post():
    patch = {"operation": "patch", "id": files.as_uuid(STEPS[1].id), "end_time": files.iso(5)}

    (root, post, patched), _ = read([files.run(STEPS[0]), files.run(STEPS[1]), patch])

    assert (patched.trace_id, patched.span_id, patched.status) == (root.trace_id, post.span_id, "ok")


def test_a_langsmith_project_is_not_taken_for_a_session_nor_a_tools_total_for_a_call():
    sent = files.run(STEPS[2]) | {"session_id": "project", "prompt_tokens": 9, "completion_tokens": 1}
    threaded = sent | {"extra": {"metadata": {"thread_id": "t-1"}}}

    assert (meaning(only(sent)).session, meaning(only(sent)).prompt_tokens) == (None, None)
    assert meaning(only(threaded)).session == "t-1"


def test_an_mlflow_traces_session_reaches_its_spans():
    trace = json.loads(FILES["mlflow-3.json"])
    trace["info"]["trace_metadata"] = {"mlflow.trace.session": "s-2"}

    assert {meaning(record).session for record in read(trace)[0]} == {"s-2"}
