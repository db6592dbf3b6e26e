"""The traces that cost most or, where no price is known, used most tokens."""

from collections.abc import Iterator

from traces.display import figures
from traces.query.findings.finding import Finding, Scope, counted, in_traces, short

TIMES_MEDIAN = 2  # where all cost about the same, none is worth a look

COSTLIEST = """
    WITH spent AS (
        SELECT trace_id, root_span_id, name, ({amount})::float8 AS amount
        FROM traces_trace t WHERE {scope} AND {amount} > 0
    ), overall AS (
        SELECT sum(amount) AS total, percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) AS median FROM spent
    )
    SELECT * FROM (SELECT * FROM spent ORDER BY amount DESC, trace_id LIMIT %(examples)s) dearest, overall
    ORDER BY amount DESC, trace_id
"""
MEASURES = (
    ("cost", "known cost", figures.cost),
    (
        "coalesce(prompt_tokens, 0) + coalesce(completion_tokens, 0)",
        "tokens (no price is known)",
        lambda tokens: f"{figures.compact(tokens)} tokens",
    ),
)


def costliest(scope: Scope) -> Iterator[Finding]:
    for amount, whole, show in MEASURES:
        if rows := scope.rows(COSTLIEST.format(amount=amount, scope=scope.holds("t"))):
            trace_id, _, name, most, total, median = rows[0]
            if dear := [row for row in rows if row[3] >= TIMES_MEDIAN * median]:
                trace_ids, root_ids, _, amounts, *_ = zip(*dear, strict=True)
                yield Finding(
                    kind="cost",
                    title=f"The costliest trace took {show(most)}, {most / median:,.0f} times the median",
                    detail=f"It is {short(name)}, trace {trace_id}. The top {counted(len(dear), 'trace')} "
                    f"took {show(sum(amounts))}: {figures.percent(sum(amounts), total)} of all {whole}.",
                    filter=in_traces(list(trace_ids)),
                    span_ids=root_ids,
                    question=f"Trace {trace_id} is the costliest. Which of its calls cost most, and why?",
                )
            return
