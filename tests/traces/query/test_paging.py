"""Sorting and paging."""

import pytest

from tests.support.records import numbers, record, span_id, trace_id
from traces import ingest, query
from traces.models import Annotation


def varied(number):
    """Many ties, and some unknown values, in every field."""
    return record(
        number,
        None,
        "llm",
        (number % 3, 1) if number % 4 else None,
        trace=number,
        at=None if number % 5 == 0 else number % 3,
        ms=number % 4 / 3,
        session=f"s{number % 7}",
        input="é" * 300 + str(number),
        attributes={"n": [number % 12, str(number % 12), "text", [1]][number % 4]} if number % 6 else {},
        resource={"zone": number % 2},
    )


SORTS = ["", "start", "latency", "-latency", "-tokens", "name desc", "input", "attributes.n", "-attributes.n"]


@pytest.mark.parametrize("sort", [*SORTS, "resource.zone", "-annotation.topic"])
def test_paging_repeats_and_misses_nothing_while_spans_arrive(project, sort):
    ingest.store(project.pk, [varied(number) for number in range(1, 25)])
    Annotation.objects.create(
        project=project, trace_id=trace_id(3), span_id=span_id(3), name="topic", label="a"
    )
    at_once = numbers(query.spans(project.pk, sort=sort).items)

    paged, cursor = [], None
    for late in range(100, 200):
        page = query.spans(project.pk, sort=sort, limit=5, cursor=cursor)
        paged += numbers(page.items)
        ingest.store(project.pk, [varied(late)])
        if not (cursor := page.next_cursor):
            break
    assert len(paged) == len(set(paged))
    assert [number for number in paged if number < 100] == at_once


def test_unknown_values_come_last_in_both_directions(project):
    ingest.store(project.pk, [record(1, ms=None), record(2, ms=5), record(3, ms=40)])
    assert numbers(query.spans(project.pk, sort="latency").items) == [2, 3, 1]
    assert numbers(query.spans(project.pk, sort="-latency").items) == [3, 2, 1]


def test_attributes_that_are_numbers_sort_as_numbers(project):
    ingest.store(
        project.pk, [record(n, attributes={"n": value}) for n, value in enumerate(["10", 9, 100.5], 1)]
    )
    assert numbers(query.spans(project.pk, sort="attributes.n").items) == [2, 1, 3]


def test_any_row_can_be_resumed_after_and_the_total_stays_whole(project):
    ingest.store(project.pk, [record(number, at=number, input="word") for number in range(1, 6)])
    first = query.spans(project.pk, "word")
    rest = query.spans(project.pk, "word", cursor=first.items[1].cursor)
    assert (numbers(rest.items), rest.total, rest.next_cursor) == ([3, 2, 1], 5, None)


def test_a_cursor_that_is_damaged_or_from_another_sort_is_refused(project):
    ingest.store(project.pk, [record(1), record(2)])
    of_latency = query.spans(project.pk, sort="latency", limit=1).next_cursor
    for cursor in (of_latency, "c1", "é\x00", "W10", "MQ"):
        with pytest.raises(query.QueryError, match="leave it out to start again"):
            query.spans(project.pk, cursor=cursor)


def test_asked_columns_keep_their_types_and_long_ones_their_ends(project):
    long = "<" + "x" * 50_000 + ">"
    ingest.store(project.pk, [record(1, output=long, attributes={"n": 2**63 - 1}, resource={"tags": ["a"]})])
    [row] = query.spans(project.pk, columns=["attributes.n", "resource.tags", "annotation.x", "output"]).items
    output = row.extra.pop("output")
    assert row.extra == {"attributes.n": 2**63 - 1, "resource.tags": ["a"], "annotation.x": None}
    assert (output[0], output[-1], len(output), "…" in output) == ("<", ">", 2000, True)


@pytest.mark.parametrize("listing", [query.traces, query.sessions])
@pytest.mark.parametrize("sort", ["", "latency", "-cost", "tokens", "-errors", "session"])
def test_traces_and_sessions_page_in_the_same_way(project, listing, sort):
    ingest.store(project.pk, [varied(number) for number in range(1, 12)])
    paged, cursor = [], None
    while (page := listing(project.pk, "kind = llm", sort, 3, cursor)).next_cursor:
        paged, cursor = paged + page.items, page.next_cursor
    assert paged + page.items == listing(project.pk, sort=sort).items
    assert len(paged + page.items) == page.total
