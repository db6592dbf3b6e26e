"""Exports hold whole spans, come back the same, and are safe to open in a spreadsheet."""

import csv
import io

import pytest

from tests.support.trace_files import FILES, read
from traces import export, ingest, query
from traces.formats.record import SpanRecord
from traces.models import Project

AWKWARD = SpanRecord(
    "a" * 32,
    "b" * 16,
    name="=1+1",
    start_ns=1_790_000_000_123_456_789,
    status_message="\t@SUM(1)",
    otel_kind="client",
    attributes={
        "input.value": " -2;=3\n4",
        "a": {"b": [1, None]},
        "a.b": 2**53 + 1,
        "blank": "",
        "user.id": "+1",
    },
    resource={"service.name": "café"},
    scope={"name": "sdk"},
    events=[{"name": "retry", "time_ns": 5, "attributes": {"n": 1}}],
    links=[{"trace_id": "c" * 32, "span_id": "d" * 16, "attributes": {}}],
    dropped={"events": 2},
)


@pytest.fixture
def filled(project):
    endless = SpanRecord("a" * 32, "c" * 16, start_ns=2**64 - 1, end_ns=2**70)
    ingest.store(project.pk, [*read(FILES["otlp.json"])[0], AWKWARD, endless])
    return project


def exported(project, format, filter=""):
    return b"".join(export.stream(project.pk, filter, format))


def everything(project):
    return sorted(
        (span.as_json() for span in query.whole_spans(project.pk)), key=lambda span: span["span_id"]
    )


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
def test_an_export_imports_to_the_same_spans(filled, format):
    copy = Project.objects.create(name="copy", slug="copy")

    records, rejections = read(exported(filled, format))
    ingest.store(copy.pk, records)

    assert (len(records), rejections) == (5, [])
    assert everything(copy) == everything(filled)


def test_only_the_spans_that_match_are_exported(filled):
    assert [record.name for record in read(exported(filled, "parquet", "status = error"))[0]] == ["lookup"]


def test_no_csv_cell_starts_a_formula(filled):
    (row,) = csv.DictReader(
        io.StringIO(exported(filled, "csv", f"span_id = {AWKWARD.span_id}").decode(), newline="")
    )

    assert [row[key] for key in ("name", "status_message", "input", "user")] == [
        "'=1+1",
        "'\t@SUM(1)",
        "' -2;=3\n4",
        "'+1",
    ]


@pytest.mark.parametrize(("filter", "format"), [("colour = red", "csv"), ("", "xlsx")])
def test_a_bad_filter_or_format_is_refused_before_any_byte(project, filter, format):
    with pytest.raises(query.QueryError):
        export.stream(project.pk, filter, format)
