"""What model calls cost, and what an admin's price does."""

from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from tests.support.records import record
from traces import ingest, query
from traces.models import Price
from traces.pricing import PriceList

WHEN = datetime(2026, 3, 1, 12, tzinfo=UTC)


def cost(model, provider=None, prompt=1000, completion=100, read=0, written=0, overrides=()):
    return PriceList(overrides).cost(model, provider, WHEN.timestamp(), prompt, completion, read, written)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "deepseek", "perplexity"])
@pytest.mark.parametrize("prompt", [1000, 200_000, 300_000])
def test_our_arithmetic_agrees_with_genai_prices(provider, prompt):
    usage = genai_prices.Usage(
        input_tokens=prompt, output_tokens=70, cache_read_tokens=300, cache_write_tokens=50
    )
    models = [
        model.id
        for model in get_snapshot().find_provider(None, provider, None).models
        if model.is_match(model.id)
    ]
    assert models
    for model in models:
        theirs = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=WHEN)
        assert cost(model, provider, prompt, 70, 300, 50) == pytest.approx(float(theirs.total_price)), model


@pytest.mark.parametrize(("name", "provider"), [("GPT-4o", "langchain"), ("openai/gpt-4o", None)])
def test_a_model_is_priced_however_its_provider_is_given(name, provider):
    assert cost(name, provider) == cost("gpt-4o") == pytest.approx(0.0035)


@pytest.mark.parametrize("name", ["text-embedding-3-small", "us.anthropic.claude-sonnet-4-20250514-v1:0"])
def test_a_well_known_model_is_priced_without_its_provider(name):
    assert cost(name, "some-framework") > 0


@pytest.mark.parametrize(("name", "provider"), [("home-made", None), ("mistral-7b", "ollama")])
def test_an_unknown_or_self_hosted_model_has_no_cost(name, provider):
    assert cost(name, provider) is None


def test_the_longest_matching_override_wins():
    overrides = [
        Price(model="*", input_mtok=1, output_mtok=0),
        Price(model="GPT-*", input_mtok=5, output_mtok=0),
    ]
    assert cost("gpt-4o", read=500, overrides=overrides) == pytest.approx(0.005)
    assert cost("home-made", overrides=overrides) == pytest.approx(0.001)


def test_stored_spans_keep_their_cost_until_an_admin_applies_the_price(project, admin_client):
    ingest.store(project.pk, [record(1, None, "llm", (10**6, 0), model="gpt-4o")])
    price = Price.objects.create(model="gpt-4o", input_mtok=10, output_mtok=0)
    ingest.store(project.pk, [record(2, None, "llm", (10**6, 0), model="gpt-4o")])

    def costs():
        return query.totals(project.pk).cost, query.aggregate(project.pk, metrics="sum(cost)").rows[0][
            "sum(cost)"
        ]

    assert costs() == (12.5, 12.5)
    admin_client.post("/admin/traces/price/", {"action": "apply", "_selected_action": price.pk})
    assert costs() == (20, 20)
    admin_client.post("/admin/traces/price/", {"action": "withdraw", "_selected_action": price.pk})
    assert costs() == (5, 5)
