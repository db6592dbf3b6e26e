"""The overview shows the data there is, and its charts lead to exactly their spans."""

from tests.support import shop_traces


def test_an_empty_project_shows_how_to_send_traces(visit, project):
    for path in ("", "findings/", "spans/", "traces/", "sessions/"):
        assert f"x-project={project.slug}" in visit(path).text


def test_the_default_range_is_where_the_data_is(visit, shop):
    whole = visit().context["whole"]
    usage = whole.usage
    assert (usage.spans, usage.errors, usage.prompt_tokens, usage.completion_tokens) == (7, 1, 2400, 68)
    assert (whole.latency.traces, whole.latency.p50) == (2, (900 + 7000) / 2)


def test_each_bar_links_to_as_many_spans_as_it_counts(visit, shop, client):
    context = visit().context
    totals = {
        chart: [client.get(column.interval.url).context["total"] for column in context[chart].columns]
        for chart in ("spans_chart", "errors_chart", "cost_chart")
    }
    assert totals == {"spans_chart": [3, 4], "errors_chart": [1], "cost_chart": [1, 1]}


def test_a_range_narrows_the_figures(visit, shop):
    assert visit(**{"from": "2025-03-01T13:01:30+01:00"}).context["usage"].spans == 4
    assert "No spans start in this range" in visit(last="1h").text


def test_a_bad_range_says_what_is_wrong(visit, shop):
    assert "is not a time" in visit(to="soon").text
    assert "in the year 9999" in visit(to="9999-12-31").text
    assert "before it starts" in visit(**{"from": "2025-03-02", "to": "2025-03-01"}).text


def test_usage_that_no_span_reports_is_unknown(visit, load):
    load(shop_traces.chain(2))
    response = visit()
    assert (response.context["usage"].tokens, response.context["usage"].cost) == (None, None)
    assert "Unknown: no span reports tokens" in response.text


def test_the_breakdown_by_model_counts_only_model_calls(visit, shop):
    [group] = visit("by-model/").context["groups"]
    assert (group["name"], group["count"], group["tokens"]) == ("gpt-4o", 2, 2468)


def test_a_finding_links_to_its_spans_and_can_be_asked_about(visit, shop):
    response = visit("findings/")
    finding = response.context["findings"][0]
    assert "warehouse timed out" in finding.title
    assert response.text.count("Ask about this") == len(response.context["findings"])
    assert visit("spans/", filter=finding.filter).context["total"] == 1
