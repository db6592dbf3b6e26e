"""Sums scores and comparisons up, as the rows that both the tables and the JSON report hold."""

from collections.abc import Sequence
from statistics import mean
from typing import Any

from agent.evals.answers import Score
from agent.evals.comparison import Reach

Row = dict[str, Any]


def by_kind(scores: Sequence[Score]) -> list[Row]:
    groups = {kind: [s for s in scores if s.kind == kind] for kind in dict.fromkeys(s.kind for s in scores)}
    groups |= {"single-step": [score for score in scores if score.single_step], "all": list(scores)}
    return [
        {
            "kind": kind,
            "questions": len(group),
            "correct": sum(score.correct for score in group),
            "citations": sum(score.citations for score in group),
            "valid_citations": sum(score.valid_citations for score in group),
            "mean_tokens": round(mean(score.tokens for score in group)),
            "peak_context": max(score.peak_context for score in group),
            "mean_steps": round(mean(score.steps for score in group), 1),
        }
        for kind, group in groups.items()
        if group
    ]


def by_template(reaches: Sequence[Reach]) -> list[Row]:
    groups: dict[tuple[int, str], list[Reach]] = {}
    for reach in sorted(reaches, key=lambda reach: reach.turns_before):
        groups.setdefault((reach.turns_before, reach.template), []).append(reach)
    return [
        {
            "turns_before": turns,
            "template": template,
            "in_request": sum(reach.distance == "request" for reach in group),
            "one_call": sum(reach.distance == "call" for reach in group),
            "archive_call": sum(reach.distance == "archive" for reach in group),
            "further": sum(reach.distance == "further" for reach in group),
            "request_tokens": round(mean(reach.request_tokens for reach in group)),
            "all_tokens": round(mean(reach.tokens for reach in group)),
            "uncached_tokens": round(mean(reach.uncached_tokens for reach in group)),
        }
        for (turns, template), group in groups.items()
    ]
