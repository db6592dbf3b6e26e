"""Whole spans, their texts, and finding them by id."""

from dataclasses import replace

from tests.support.records import numbers, record, span_id, trace_id
from traces import ingest, query
from traces.models import Project


def test_a_stream_gives_every_matching_span_oldest_first(project):
    big = "x" * 3_000_000
    ingest.store(project.pk, [record(n, at=-n, output=big if n % 2 else "small") for n in range(1, 8)])
    spans = list(query.whole_spans(project.pk, "name != span-4"))
    assert numbers(span.row for span in spans) == [7, 6, 5, 3, 2, 1]
    assert spans[0].output == spans[0].record.attributes["output.value"] == big


def test_texts_give_a_short_value_whole_and_a_long_ones_ends(project):
    ingest.store(project.pk, [record(1, input="héllo", output="0123456789ab"), record(2)])
    first, second = keys = query.span_keys(project.pk)
    assert query.texts(project.pk, keys, 5) == {
        first: (query.Text("héllo", "", 5), query.Text("01234", "789ab", 12)),
        second: (None, None),
    }
    assert numbers(query.rows(project.pk, [second, ("\x00", "\ud800"), first])) == [2, 1]


def test_a_trace_id_tells_apart_spans_with_one_id(project):
    ingest.store(project.pk, [record(1, trace=1, name="one"), record(1, trace=2, name="two")])
    assert query.span(project.pk, span_id(1), trace_id(2)).row.name == "two"
    assert query.span(project.pk, span_id(1), "not hex") is None


def test_ids_are_found_by_their_beginning_and_only_in_their_project(project):
    other = Project.objects.create(name="other", slug="other")
    ours = replace(record(1), trace_id="ab" * 16, span_id="cd" * 8)
    ingest.store(project.pk, [ours])
    ingest.store(other.pk, [replace(ours, trace_id="ab" * 15 + "00", span_id="cd" * 7 + "00")])
    assert query.find_span_ids(project.pk, "CDCD") == [("ab" * 16, "cd" * 8)]
    assert query.find_trace_ids(project.pk, "0xabab") == ["ab" * 16]
    assert query.find_span_ids(project.pk, "%") == []
    assert query.existing_span_ids(project.pk, ["cd" * 8, "cd" * 7 + "00", "\x00"]) == {"cd" * 8}
