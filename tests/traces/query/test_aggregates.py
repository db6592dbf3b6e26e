"""Figures over groups of spans."""

import pytest

from tests.support.records import record, span_id, trace_id
from traces import ingest, query
from traces.models import Annotation


@pytest.fixture
def rows(project):
    ingest.store(
        project.pk,
        [
            record(1, None, "llm", (10, 1), name="chat", ms=100, attributes={"n": 1}, resource={"v": "a"}),
            record(2, None, "llm", (20, 2), name="chat", ms=300, attributes={"n": "2.5"}, at=86400),
            record(
                3, None, "tool", name="look", ms=50, status="error", trace=2, attributes={"n": "x"}, at=86400
            ),
        ],
    )
    Annotation.objects.create(
        project=project, trace_id=trace_id(1), span_id=span_id(2), name="topic", label="t"
    )
    return lambda **asked: query.aggregate(project.pk, **asked).rows


def test_rows_are_keyed_by_the_names_asked_for(rows):
    assert rows(group_by="Name", metrics="count, error_rate,p95(duration), SUM(tokens)") == [
        {"Name": "chat", "count": 2, "error_rate": 0, "p95(duration)": 290, "SUM(tokens)": 33},
        {"Name": "look", "count": 1, "error_rate": 1, "p95(duration)": 50, "SUM(tokens)": None},
    ]


def test_every_metric_is_exact(rows):
    expected = {
        "errors": 1,
        "avg(latency)": 150,
        "median(latency)": 100,
        "min(latency)": 50,
        "max(start)": "2026-03-02T12:00:00Z",
        "distinct(trace_id)": 2,
        "count(distinct name)": 2,
        "sum(attributes.n)": 3.5,
        "sum(cost)": None,
    }
    assert rows(metrics=", ".join(expected)) == [expected]


def test_no_matching_span_counts_zero_and_sums_to_unknown(rows):
    assert rows(filter="name = nobody", metrics="count, error_rate, sum(tokens)") == [
        {"count": 0, "error_rate": None, "sum(tokens)": None}
    ]


@pytest.mark.parametrize(
    ("field", "groups"),
    [
        ("day", [("2026-03-01T00:00:00Z", 1), ("2026-03-02T00:00:00Z", 2)]),
        ("resource.v", [(None, 2), ("a", 1)]),
        ("annotation.topic", [(None, 2), ("t", 1)]),
        ("attributes.llm.token_count.prompt", [(10, 1), (20, 1), (None, 1)]),
    ],
)
def test_spans_group_by_any_field(rows, field, groups):
    assert [(row[field], row["count"]) for row in rows(group_by=field)] == groups


def test_the_number_of_groups_is_stated_beyond_the_limit(project, rows):
    found = query.aggregate(project.pk, group_by="name, day", limit=1)
    assert (len(found.rows), found.total_groups) == (1, 3)


@pytest.mark.parametrize(
    ("asked", "advice"),
    [
        ({"metrics": "cuont"}, "Did you mean count"),
        ({"metrics": "sum(name)"}, "needs a number"),
        ({"metrics": "pg_sleep(latency)"}, "not a metric"),
        ({"group_by": "modle"}, "Did you mean model"),
        ({"limit": 0}, "from 1 to"),
    ],
)
def test_a_mistake_says_how_to_mend_it(rows, asked, advice):
    with pytest.raises(query.QueryError, match=advice):
        rows(**asked)
