"""A project's volume, errors, latency, tokens and cost over time."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from traces.query.sql import run

MOST_INTERVALS = 60
FEWEST_INTERVALS = 12  # so that a lone trace is a bar and not a block
ORIGIN = datetime(2001, 1, 1, tzinfo=UTC)  # a Monday, for weeks
STEPS = [
    *(timedelta(seconds=seconds) for seconds in (1, 2, 5, 15, 30)),
    *(timedelta(minutes=minutes) for minutes in (1, 2, 5, 15, 30)),
    *(timedelta(hours=hours) for hours in (1, 2, 3, 6, 12)),
    *(timedelta(days=days) for days in (1, 2, 7, 14, 28, 91, 364, 3640, 36400)),
]

BETWEEN = "project_id = %(project)s AND start_time >= %(since)s AND start_time < %(until)s"
INTERVAL = "date_bin(%(step)s, start_time, %(origin)s)"
# LIMIT ALL hides where `start` comes from. Otherwise the planner expects a group for each distinct start
# time, and adds them up on one core.
USAGE = f"""
    SELECT start, model, count(*), count(*) FILTER (WHERE status = 'error'),
           sum(prompt_tokens::float8), sum(completion_tokens::float8), sum(cost),
           count(*) FILTER (WHERE cost IS NULL AND coalesce(prompt_tokens, completion_tokens) IS NOT NULL)
    FROM (SELECT {INTERVAL} AS start, model, status, prompt_tokens, completion_tokens, cost
          FROM traces_span WHERE {BETWEEN} LIMIT ALL) s
    GROUP BY 1, 2
"""
LATENCY = f"""
    SELECT GROUPING(start) = 1, start, count(*),
           percentile_cont(ARRAY[0.5, 0.95, 0.99]) WITHIN GROUP (ORDER BY ms)
    FROM (SELECT {INTERVAL} AS start, date_part('epoch', end_time - start_time) * 1000 AS ms
          FROM traces_trace WHERE {BETWEEN}) t
    GROUP BY ROLLUP (start)
"""


@dataclass(frozen=True)
class Usage:
    """None is unknown: no span gave the figure."""

    model: str | None = None
    spans: int = 0
    errors: int = 0
    prompt_tokens: float | None = None
    completion_tokens: float | None = None
    cost: float | None = None
    unpriced: int = 0  # calls with tokens but no known price

    @property
    def tokens(self) -> float | None:
        return _known_sum([self.prompt_tokens, self.completion_tokens])


@dataclass(frozen=True)
class Latency:
    """Of whole traces, in milliseconds."""

    traces: int = 0
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime
    by_model: list[Usage]
    latency: Latency

    @property
    def usage(self) -> Usage:
        return total(self.by_model)


@dataclass(frozen=True)
class Overview:
    whole: Period
    intervals: list[Period]


def overview(project_id: int, since: datetime, until: datetime) -> Overview:
    """Spans and traces that start at or after `since` and before `until`."""
    step = next(step for step in STEPS if (until - since) / step <= MOST_INTERVALS)
    parameters = {"since": since, "until": until, "step": step, "origin": ORIGIN}
    usage: dict[datetime, list[Usage]] = defaultdict(list)
    for start, *figures in run(project_id, USAGE, parameters):
        usage[start].append(Usage(*figures))
    latency = {
        None if is_whole else start: Latency(traces, *(percentiles or ()))
        for is_whole, start, traces, percentiles in run(project_id, LATENCY, parameters)
    }
    first = since - (since - ORIGIN) % step
    starts = [first + step * n for n in range(max(math.ceil((until - first) / step), FEWEST_INTERVALS))]
    return Overview(
        Period(since, until, [each for models in usage.values() for each in models], latency[None]),
        [Period(start, start + step, usage[start], latency.get(start, Latency())) for start in starts],
    )


def total(parts: list[Usage]) -> Usage:
    return Usage(
        spans=sum(part.spans for part in parts),
        errors=sum(part.errors for part in parts),
        prompt_tokens=_known_sum(part.prompt_tokens for part in parts),
        completion_tokens=_known_sum(part.completion_tokens for part in parts),
        cost=_known_sum(part.cost for part in parts),
        unpriced=sum(part.unpriced for part in parts),
    )


def _known_sum(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None
