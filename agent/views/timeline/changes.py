"""What differs between one request and the one before it: item by item, Edit by Edit, and for the cache."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

Record = Mapping[str, Any]  # an item or an Edit, as agent.context.records describes it
Verb = Literal["kept", "entered", "shrank", "changed", "left"]

NOUNS = {"system": "note", "plan": "plan item", "": "new item"}


@dataclass(frozen=True, slots=True)
class Change:
    verb: Verb
    item: Record
    was: Record | None = None


@dataclass(frozen=True, slots=True)
class Prefix:
    """The start that a request shares with the one before it, which is all that a provider can cache."""

    items: int
    tokens: int
    is_broken: bool


@dataclass(frozen=True, slots=True)
class Marker:
    manager: str
    rule: str
    saved: int
    went: str
    prefix: Prefix  # what this Edit alone would have left of the cached prefix


def changes(before: Sequence[Record], after: Sequence[Record]) -> list[Change]:
    """Every item of `after` in order, with each item that left in the place where it stood."""
    places, staying = {_key(item): n for n, item in enumerate(before)}, {_key(item) for item in after}
    found: list[Change] = []
    passed = 0  # the items of `before` that are accounted for

    def leave(until: int) -> None:
        found.extend(Change("left", old) for old in before[passed:until] if _key(old) not in staying)

    for item in after:
        place = places.get(_key(item))
        upcoming = next((n for n in range(passed, len(before)) if _key(before[n]) in staying), len(before))
        leave(upcoming)
        passed = max(upcoming, -1 if place is None else place + 1)
        found.append(Change("entered", item) if place is None else _compared(before[place], item))
    leave(len(before))
    return found


def shared_prefix(before: Sequence[Record], after: Sequence[Record]) -> Prefix:
    pairs = takewhile(lambda pair: _is_same(*pair), zip(before, after, strict=False))
    shared = [item for _, item in pairs]
    return Prefix(len(shared), sum(item["tokens"] for item in shared), len(shared) < len(before))


def marker(edit: Record, before: Sequence[Record], after: Sequence[Record]) -> Marker:
    kinds = {item["seq"]: item["kind"] for item in before}
    states = {item["seq"]: item["state"] for item in after}
    masked = [seq for seq in edit["shortened"] if states.get(seq) == "masked"]
    fates = {
        "masked": masked,
        "shortened": [seq for seq in edit["shortened"] if seq not in masked],
        "summarised" if states.get(edit["seq"]) == "summary" else "removed": edit["removed"],
    }
    went = "; ".join(f"{verb} {_counted(seqs, kinds)}" for verb, seqs in fates.items() if seqs)
    touched = {*edit["shortened"], *edit["removed"]}
    untouched = list(takewhile(lambda item: not item["seq"] or item["seq"] not in touched, before))
    now = {_key(item): item for item in after}  # weighed as in this call, like the bar beside it
    weighed = [new if _is_same(old, new := now.get(_key(old), old)) else old for old in untouched]
    prefix = Prefix(len(untouched), sum(item["tokens"] for item in weighed), len(untouched) < len(before))
    return Marker(edit["manager"], edit["rule"], edit["tokens_saved"], went, prefix)


def _key(item: Record) -> int | str:
    """The system prompt, the tools and the lead-in are in no log, so they have no seq."""
    key: int | str = item["seq"] or item["kind"]
    return key


def _is_same(old: Record, new: Record) -> bool:
    """By size, not tokens: calibration moves the estimate of an item that has not changed."""
    return bool(old["size"] == new["size"] and old["seq"] == new["seq"] and old["state"] == new["state"])


def _compared(old: Record, new: Record) -> Change:
    if _is_same(old, new):
        return Change("kept", new)
    return Change("shrank" if new["size"][1] < old["size"][1] else "changed", new, old)


def _counted(seqs: Sequence[int], kinds: Mapping[int, str]) -> str:
    counts = Counter(NOUNS.get(kind, kind) for kind in (kinds.get(seq, "") for seq in seqs))
    return ", ".join(
        f"{count} {noun if count == 1 else 'summaries' if noun == 'summary' else noun + 's'}"
        for noun, count in counts.most_common()
    )
