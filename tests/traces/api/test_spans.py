"""The REST routes for projects, spans, traces and sessions."""

import pytest
from django.contrib.auth.models import User

from tests.support.records import record, span_id, trace_id
from traces import ingest
from traces.models import Membership, Project

BIG = 2**63 - 1


@pytest.fixture
def url(client, user, project):
    client.force_login(user)
    ingest.store(
        project.pk,
        [
            record(1, None, "agent", (9, 1), input="hi", session="s", attributes={"big": BIG}),
            record(2, 1, "llm", (9, 1), at=1, model="gpt-4o", status="error"),
        ],
    )
    return f"/api/v1/projects/{project.slug}"


def test_a_project_is_listed_and_gives_its_totals(client, project, url):
    assert [each["slug"] for each in client.get("/api/v1/projects").json()["items"]] == [project.slug]
    expected = {"spans": 2, "traces": 1, "errors": 1, "prompt_tokens": 9, "completion_tokens": 1}
    assert client.get(url).json().items() >= expected.items()


def test_spans_page_by_cursor_and_blank_parameters_mean_their_defaults(client, url):
    first = client.get(f"{url}/spans?limit=1").json()
    second = client.get(
        f"{url}/spans?filter=&sort=&limit=&columns=attributes.big&cursor={first['next_cursor']}"
    )
    [item] = second.json()["items"]
    assert (first["total"], first["items"][0]["span_id"], second.json()["next_cursor"]) == (
        2,
        span_id(2),
        None,
    )
    assert (item["span_id"], item["start"]) == (span_id(1), "2026-03-01T12:00:00Z")
    assert item["columns"] == {"attributes.big": BIG}


def test_a_span_comes_whole(client, url):
    span = client.get(f"{url}/spans/{span_id(1)}?trace_id={trace_id(1)}").json()
    assert (span["input"], span["output"], span["attributes"]["big"]) == ("hi", None, BIG)


def test_a_trace_comes_with_its_totals_and_its_spans_without_payloads(client, url):
    trace = client.get(f"{url}/traces/{trace_id(1)}").json()
    assert (trace["status"], trace["errors"], trace["prompt_tokens"], trace["span_count"]) == (
        "error",
        1,
        9,
        2,
    )
    assert [(span["depth"], span["tokens"]) for span in trace["spans"]] == [(0, None), (1, 10)]
    assert "attributes" not in trace["spans"][0]


def test_traces_sessions_aggregates_and_fields_are_served(client, url):
    assert client.get(f"{url}/traces", {"filter": "kind = llm"}).json()["items"][0]["spans"] == 2
    assert client.get(f"{url}/sessions").json()["items"][0]["session"] == "s"
    rows = client.get(f"{url}/aggregate", {"group_by": "kind", "metrics": "sum(tokens)"}).json()["rows"]
    assert rows == [{"kind": "llm", "sum(tokens)": 10}, {"kind": "agent", "sum(tokens)": None}]
    assert "attributes.big" in client.get(f"{url}/fields").json()["items"]


@pytest.mark.parametrize(
    ("path", "status", "advice"),
    [
        ("/spans?filter=latncy>1", 400, "Did you mean latency"),
        ("/spans?sort=%00", 400, "no field"),
        ("/spans?cursor=x", 400, "cursor"),
        ("/spans?limit=99999999999999999999", 400, "from 1 to"),
        ("/sessions?sort=model", 400, "Cannot sort"),
        ("/spans/%00", 404, "no span"),
        (f"/traces/{trace_id(9)}", 404, "no trace"),
    ],
)
def test_a_bad_request_is_answered_in_words(client, url, path, status, advice):
    response = client.get(url + path)
    assert response.status_code == status
    assert advice in response.json()["detail"]


def test_only_an_owner_deletes(client, user, project, url):
    member = Membership.objects.create(project=project, user=User.objects.create(username="reader")).user
    paths = [f"{url}/traces/{trace_id(1)}", url]
    client.force_login(member)
    assert [client.delete(path).status_code for path in paths] == [403, 403]
    client.force_login(user)
    assert [client.delete(path).status_code for path in (paths[0], *paths)] == [204, 404, 204]
    assert not Project.objects.filter(pk=project.pk).exists()
