"""Traces as trees, and traces and sessions as rows."""

from tests.support.records import numbers, record, trace_id
from traces import ingest, query


def test_a_tree_keeps_orphans_cycles_and_skewed_spans_and_notes_them(project):
    records = [
        record(1, at=5),
        record(2, 1, at=7, dropped={"events": 2}),
        record(3, 1, at=4),
        record(4, 2, at=8, status="error"),
        record(5, 99, at=0),
        record(6, 7, at=9),
        record(7, 6, at=9),
    ]
    ingest.store(project.pk, records)
    tree = query.trace(project.pk, trace_id(1))
    assert numbers(node.row for node in tree.nodes) == [1, 3, 2, 4, 5, 6, 7]
    assert [(node.depth, node.descendants, node.has_error_below, node.notes) for node in tree.nodes] == [
        (0, 3, True, ()),
        (1, 0, False, ("skew",)),
        (1, 1, True, ("dropped",)),
        (2, 0, False, ()),
        (0, 0, False, ("orphan",)),
        (0, 1, False, ("cycle",)),
        (1, 0, False, ()),
    ]
    assert (tree.summary.name, tree.summary.latency_ms) == ("span-1", 9100)


def test_a_trace_without_a_root_is_named_after_its_earliest_span(project):
    ingest.store(project.pk, [record(2, 1, at=3), record(3, 1, at=1, input="first")])
    [row] = query.traces(project.pk).items
    assert (row.rootless, row.name, row.input_preview) == (True, "span-3", "first")


def test_a_childs_error_shows_on_its_trace_and_session(project):
    ingest.store(
        project.pk,
        [
            record(1, status="ok", session="a", input="hello"),
            record(2, 1, status="error"),
            record(3, None, "llm", (5, 1), trace=2, at=60, session="a", output="bye"),
            record(4, trace=3, session="b"),
            record(5, trace=4, status="error"),
        ],
    )
    assert query.trace(project.pk, trace_id(1)).summary.status == "error"
    [row] = query.sessions(project.pk, "status = error").items
    assert (row.session, row.status, row.traces, row.spans, row.tokens) == ("a", "error", 2, 3, 6)
    assert (row.input_preview, row.output_preview) == ("hello", "bye")
    assert query.sessions(project.pk).total == 2


def test_a_trace_that_is_not_there_is_none(project):
    assert [query.trace(project.pk, id) for id in (trace_id(1), "no\x00", "")] == [None] * 3
