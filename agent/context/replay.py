"""What if: a log's questions, replies and results under another template or limits, with no model called."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import count, islice
from math import log

from agent.context import engine
from agent.context.cutting import fit
from agent.context.events import Edit, Event, Item, as_text
from agent.context.guard import CannotFit
from agent.context.host import request_tokens
from agent.context.limits import Limits
from agent.context.managers.recall import importance
from agent.context.managers.summaries import summary_tokens
from agent.context.shrinking import shortened
from agent.context.templates import Template
from agent.context.tokens import Scale, Size
from agent.context.view import View, total_size

# The limits that a replay can show the effect of. The others change what a tool or the model would have said.
REPLAYED_LIMITS = (
    "high_mark",
    "low_mark",
    "reply_tokens",
    "result_tokens",
    "preview_tokens",
    "handle_threshold",
    "recall_tokens",
)
UNWRITTEN = "This stands for a summary that no model wrote. "
SUMMARY_SHARE = 5  # an unwritten summary is taken to be a fifth of what it replaces, up to its budget
PLAN = re.compile(r"^Plan:\n.*", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Moment:
    """When a request was made, and how text was weighed then."""

    last_seq: int
    scale: Scale


@dataclass(frozen=True, slots=True)
class Replayed:
    """The request that would have been sent at one Moment."""

    items: tuple[Item, ...]
    edits: tuple[Edit, ...]
    estimates: frozenset[int]  # the items whose size is a guess: cut results and unwritten summaries
    summarised: int  # tokens that a summariser would have read first
    problem: str = ""


def replay(
    events: Sequence[Event], moments: Sequence[Moment], template: Template, limits: Limits, frame: Size
) -> Iterator[Replayed]:
    """The model is taken to say what it did say, whatever it would have been shown."""
    host = _Host(events, limits, frame)
    waiting = [event for event in reversed(events) if isinstance(event, Item)]
    for moment in moments:
        host.scale = moment.scale
        while waiting and waiting[-1].seq <= moment.last_seq:
            host.hear(waiting.pop())
        yield host.request(template)


class _Host:
    def __init__(self, events: Sequence[Event], limits: Limits, frame: Size) -> None:
        self.limits, self.frame, self.scale, self.view = limits, frame, Scale(), View()
        self._seqs = count(events[-1].seq + 1 if events else 1)  # logged items keep theirs
        self._written = {
            frozenset(edit.removed): edit.summary.text.partition("\n")[2]
            for edit in events
            if isinstance(edit, Edit) and edit.summary
        }
        self._archive: dict[int, Item] = {}
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._recalled: list[int] = []
        self._edits: list[Edit] = []
        self._estimates: set[int] = set()
        self._turn = self._sent = self._summarised = 0
        self._plan = ""

    def hear(self, item: Item) -> None:
        if item.turn != self._turn:
            self._turn, self._plan, self._recalled = item.turn, "", []
        if item.kind == "plan" and (plan := PLAN.search(item.text)) and item.role == "result":
            self._plan = plan[0]
        # Recalls and restated plans were the old template's doing. The new one makes its own.
        if item.role == "note" and (item.kind == "recall" or PLAN.match(item.text)):
            self._recalled += item.sources
            return
        item = replace(item, reported=self._sent) if item.role == "reply" else self._bounded(item)
        self.view = self.view.then(item)
        if item.role != "note":
            self._archive[item.seq] = item
            for word in _words(as_text(item)):
                self._holders[word].append(item.seq)

    def request(self, template: Template) -> Replayed:
        self._edits, self._summarised, problem = [], 0, ""
        try:
            engine.prepare(self, template, self._plan)
        except CannotFit as error:
            problem = str(error)
        self._sent = request_tokens(self.view, self)
        estimates = frozenset(
            item.seq for item in self.view.items if item.seq in self._estimates and item.state != "masked"
        )
        return Replayed(self.view.items, tuple(self._edits), estimates, self._summarised, problem)

    def append(self, event: Event) -> None:
        event = replace(event, seq=next(self._seqs), turn=self._turn)
        self.view = self.view.then(event)
        if isinstance(event, Edit):
            self._edits.append(event)
            if event.summary and UNWRITTEN in event.summary.text:
                self._estimates.add(event.seq)

    def summarise(self, items: Sequence[Item], instructions: str, model: str) -> str:
        read = self.scale.estimate(total_size(items))
        self._summarised += read
        seqs = {item.seq for item in items}
        for removed, text in self._written.items():
            if removed & self._archive.keys() == seqs & self._archive.keys():
                return text
        tokens = max(30, min(summary_tokens(self.limits), read // SUMMARY_SHARE))
        return fit(UNWRITTEN * (tokens // 8 + 2), tokens, self.scale)

    def nearest(self, query: str, count: int, without: set[int]) -> list[Item]:
        """What the real archive found in this turn comes first, as the replay cannot search by meaning."""
        scores: dict[int, int] = defaultdict(int)
        for word in _words(query) & self._holders.keys():
            rarity = round(100 * log(1 + len(self._archive) / len(self._holders[word])) ** 2)
            for seq in self._holders[word]:
                scores[seq] += rarity
        best = nlargest(count, scores.keys() - without, key=lambda seq: (scores[seq], seq))
        ranked = dict.fromkeys([*self._recalled, *best])
        return [self._archive[seq] for seq in ranked if seq not in without and seq in self._archive][:count]

    def important(self, above: float, count: int, without: set[int]) -> list[Item]:
        gone = (item for item in reversed(self._archive.values()) if item.seq not in without)
        return list(islice((item for item in gone if importance(item) > above), count))

    def _bounded(self, item: Item) -> Item:
        """A tool would have shown fewer rows or a shorter outline. A cut to the same budget stands in."""
        if item.role == "note":
            return item
        is_table = item.call and item.call.name == "query_spans"
        is_value = item.role == "question" or (item.call and item.call.name in ("get_span", "jq"))
        budget = self.limits.preview_tokens if is_table else self.limits.result_tokens
        budget = self.limits.handle_threshold if is_value else budget
        if self.scale.ceiling(item.size) <= budget or self.scale.fits(item.text, budget):
            return item
        self._estimates.add(item.seq)
        return shortened(item, budget, self.scale)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w{3,}", text.lower()))
