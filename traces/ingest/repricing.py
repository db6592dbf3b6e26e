"""Works out stored spans' costs again, after a price has changed."""

import time
from collections.abc import Collection

from django.db.models import QuerySet

from traces.ingest.tables import writing
from traces.models import Span
from traces.pricing import PriceList

_TRACES_AT_ONCE = 500


def priced_models() -> list[str]:
    """Every model that a stored call names."""
    calls = Span.objects.exclude(prompt_tokens=None, completion_tokens=None)
    return [model for model in calls.values_list("model", flat=True).distinct() if model]


def reprice(models: Collection[str]) -> int:
    """In every project, at today's overrides. Returns how many calls changed."""
    prices, changed = PriceList.load(), 0
    calls = Span.objects.filter(model__in=models).exclude(prompt_tokens=None, completion_tokens=None)
    for project_id in calls.values_list("project_id", flat=True).distinct():
        ours = calls.filter(project_id=project_id)
        trace_ids = list(ours.values_list("trace_id", flat=True).distinct())
        for start in range(0, len(trace_ids), _TRACES_AT_ONCE):
            some = trace_ids[start : start + _TRACES_AT_ONCE]
            changed += _reprice_traces(project_id, some, ours.filter(trace_id__in=some), prices)
    return changed


def _reprice_traces(project_id: int, trace_ids: list[str], calls: QuerySet[Span], prices: PriceList) -> int:
    with writing(project_id) as tables:
        rollups = {rollup.trace_id: rollup for rollup in tables.lock(trace_ids)}
        named = calls.only("trace_id", "span_id", "model", "provider", "start_time")
        spans = {(span.trace_id, span.span_id): span for span in named}
        changed = []
        for node in tables.nodes(spans):
            span, usage = spans[node.trace_id, node.span_id], node.usage
            assert usage is not None  # `calls` holds only spans with usage, and their traces are locked
            at_s = span.start_time.timestamp() if span.start_time else time.time()
            cost = prices.cost(span.model, span.provider, at_s, *(tokens or 0 for tokens in usage[:4]))
            if cost != usage.cost:
                rollups[node.trace_id].count([node], sign=-1)
                node.usage = usage._replace(cost=cost)
                rollups[node.trace_id].count([node])
                changed.append(node)
        tables.amend_nodes(changed)
        tables.amend_traces(rollups.values())
    return len(changed)
