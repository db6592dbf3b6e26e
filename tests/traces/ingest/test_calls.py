"""Each model call counts once, whatever reports it and in whatever order."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from django.db import connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.records import record, trace_id
from traces import ingest, query

SHAPES = {
    "three levels report one call": (
        [record(1, None, "agent", (100, 10)), record(2, 1, "llm", (100, 10)), record(3, 2, "llm", (100, 10))],
        100,
    ),
    "a span without usage lies between two reports": (
        [record(1, None, "llm", (100, 10)), record(2, 1), record(3, 2, "llm", (100, 10))],
        100,
    ),
    "a call below a tool is its own": (
        [record(1, None, "llm", (100, 10)), record(2, 1, "tool"), record(3, 2, "llm", (7, 1))],
        107,
    ),
    "an agent's running total is no call": (
        [record(1, None, "agent", (9000, 900)), record(2, 1, "tool"), record(3, 2, "llm", (7, 1))],
        7,
    ),
    "an agent's usage counts when nothing else reports any": (
        [record(1, None, "agent", (50, 5)), record(2, 1, "llm")],
        50,
    ),
    "equal siblings are two calls": ([record(2, 1, "llm", (30, 3)), record(3, 1, "llm", (30, 3))], 60),
    "a report of no tokens hides nothing": (
        [record(1, None, "llm", (40, 4)), record(2, 1, "llm", (0, 0))],
        40,
    ),
    "a cycle counts once": ([record(1, 3, "llm", (20, 2)), record(2, 1), record(3, 2, "llm", (20, 2))], 20),
    "a span is its own parent": ([record(1, 1, "llm", (20, 2))], 20),
}


@pytest.mark.parametrize(("records", "prompt_tokens"), SHAPES.values(), ids=SHAPES)
def test_every_order_of_arrival_gives_the_same_tokens(project, records, prompt_tokens):
    for number, order in enumerate(itertools.permutations(records), 1):
        for each in order:
            ingest.store(project.pk, [replace(each, trace_id=trace_id(number))])
    ingest.store(project.pk, [replace(each, trace_id=trace_id(99)) for each in records])

    by_spans = query.aggregate(project.pk, group_by="trace_id", metrics="sum(prompt_tokens)").rows
    assert {row["sum(prompt_tokens)"] for row in by_spans} == {prompt_tokens}
    assert {row.prompt_tokens for row in query.traces(project.pk).items} == {prompt_tokens}


def test_a_call_counts_again_when_a_resend_shows_a_tool_below_it(project):
    ingest.store(project.pk, [record(1, None, "llm", (100, 10)), record(2, 1), record(3, 2, "llm", (7, 1))])
    assert query.totals(project.pk).prompt_tokens == 7
    ingest.store(project.pk, [record(2, 1, "tool")])
    assert query.totals(project.pk).prompt_tokens == 107


def test_cost_is_unknown_again_when_the_call_that_counts_has_no_price(project):
    ingest.store(project.pk, [record(1, None, "llm", (100, 10), model="gpt-4o")])
    ingest.store(project.pk, [record(2, 1, "llm", (100, 10), model="home-made")])
    totals = query.totals(project.pk)
    assert (totals.cost, totals.unpriced_calls) == (None, 1)


@st.composite
def arrivals(draw):
    """Any graph of spans, and its batches: shuffled, with some spans also sent in an unfinished form."""
    size = draw(st.integers(1, 9))
    whole = [
        record(
            number,
            draw(st.none() | st.integers(1, size + 1)),
            draw(st.sampled_from(["llm", "llm", "tool", "agent", "chain"])),
            draw(st.none() | st.tuples(st.integers(0, 50), st.integers(0, 5))),
            at=draw(st.integers(0, 3)),
            status=draw(st.sampled_from(["unset", "ok", "error"])),
            model=draw(st.sampled_from(["gpt-4o", "home-made"])),
            session=draw(st.sampled_from(["", "chat-1"])),
        )
        for number in range(1, size + 1)
    ]
    lacks = [{"attributes": {}}, {"parent_span_id": None}, {"start_ns": None, "status": "unset"}, {}]
    parts = [replace(each, **draw(st.sampled_from(lacks))) for each in whole if draw(st.booleans())]
    batches = [[]]
    for each in draw(st.permutations(whole + parts)):
        batches[-1].append(each)
        if draw(st.booleans()):
            batches.append([])
    return whole, batches


_numbers = itertools.count(1)


def seen(project, trace):
    tree = query.trace(project.pk, trace)
    summary = replace(tree.summary, trace_id="", cost=tree.summary.cost and round(tree.summary.cost, 9))
    return summary, [replace(node, row=replace(node.row, trace_id="")) for node in tree.nodes]


@settings(max_examples=80, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(arrivals())
def test_a_trace_is_the_same_however_its_spans_arrive(project, arrival):
    whole, batches = arrival
    at_once, piecemeal = trace_id(next(_numbers)), trace_id(next(_numbers))
    ingest.store(project.pk, [replace(each, trace_id=at_once) for each in whole])
    for batch in batches:
        ingest.store(project.pk, [replace(each, trace_id=piecemeal) for each in batch])

    summary, nodes = seen(project, piecemeal)
    assert (summary, nodes) == seen(project, at_once)
    assert summary.spans == len(nodes) == len(whole)
    assert (summary.tokens or 0) == sum(node.row.tokens or 0 for node in nodes)


@pytest.mark.parametrize("order", ["parents first", "children first", "shuffled"])
def test_a_very_deep_chain_reports_one_call(project, order):
    chain = [
        record(n, n - 1 or None, "llm", (10, 1) if n in (1, 1500, 3000) else None) for n in range(1, 3001)
    ]
    if order == "children first":
        chain.reverse()
    if order == "shuffled":
        random.Random(1).shuffle(chain)
    for start in range(0, len(chain), 250):
        ingest.store(project.pk, chain[start : start + 250])

    tree = query.trace(project.pk, trace_id(1))
    assert (tree.summary.prompt_tokens, tree.nodes[-1].depth, tree.nodes[0].descendants) == (10, 2999, 2999)


def test_concurrent_batches_of_the_same_traces_keep_the_totals_right(transactional_db, project):
    records = [
        record(
            number, number - 1 or None, "llm", (100, 10), trace=trace, status="error" if number == 4 else "ok"
        )
        for trace in range(1, 61)
        for number in range(1, 5)
    ]
    sent = records * 2
    random.Random(2).shuffle(sent)

    def store(batch):
        try:
            return ingest.store(project.pk, batch).spans
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        new = sum(pool.map(store, [sent[start::24] for start in range(24)]))

    totals = query.totals(project.pk)
    assert (new, totals.spans, totals.traces, totals.errors, totals.prompt_tokens) == (240, 240, 60, 60, 6000)
    assert query.aggregate(project.pk, metrics="sum(prompt_tokens)").rows == [{"sum(prompt_tokens)": 6000}]
