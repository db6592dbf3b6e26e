"""One request drawn as a stacked bar: its items by kind, against the window."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

PARTS = {
    "system": "System prompt",
    "tools": "Tool definitions",
    "plan": "Plan",
    "question": "Questions",
    "answer": "Answers",
    "preview": "Previews",
    "result": "Other results",
    "stub": "Stubs",
    "summary": "Summaries",
    "recall": "Recalls",
}


@dataclass(frozen=True, slots=True)
class Part:
    kind: str
    label: str
    tokens: int
    before: int  # the tokens of the parts ahead of it


def parts(items: Iterable[Mapping[str, Any]]) -> list[Part]:
    tokens: Counter[str] = Counter()
    for item in items:
        tokens[item["kind"]] += item["tokens"]
    found, before = [], 0
    for kind, label in PARTS.items():
        if tokens[kind]:
            found.append(Part(kind, label, tokens[kind], before))
            before += tokens[kind]
    return found
