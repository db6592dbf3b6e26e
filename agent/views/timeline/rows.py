"""Model calls as the timeline's rows, grouped by turn, with a lane for each sub-agent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID

from django.db.models import Count, F, OuterRef, QuerySet, Subquery, Window
from django.db.models.functions import Left, RowNumber

from agent import log
from agent.models import Conversation, Entry, ModelCall, Run
from agent.views.bars import Part, parts
from agent.views.timeline.changes import Marker, Prefix, Record, marker, shared_prefix

LANE_CALLS = 6  # a sub-agent's further calls are on its own page
TITLE_CHARS = 300
STEP = ModelCall.Purpose.STEP


@dataclass(slots=True)
class Row:
    call: ModelCall
    number: int  # among the calls of its turn or sub-agent
    parts: list[Part]
    prefix: Prefix
    markers: list[Marker]
    did: str = ""
    lanes: list["Lane"] = field(default_factory=list)

    @property
    def milliseconds(self) -> float | None:
        return None if self.call.seconds is None else self.call.seconds * 1000

    @property
    def guesses(self) -> list[Part]:
        """In a replay, how much of each part is an estimate."""
        guessed = {part.kind: part.tokens for part in parts(i for i in self.call.items if "is_estimate" in i)}
        return [replace(part, tokens=guessed[part.kind]) for part in self.parts if part.kind in guessed]


@dataclass(frozen=True, slots=True)
class Lane:
    """A turn or a sub-agent."""

    run: Run
    rows: list[Row]
    more: int = 0

    def every_row(self) -> Iterator[Row]:
        for each in self.rows:
            yield each
            for lane in each.lanes:
                yield from lane.every_row()


def calls_of(conversation: Conversation) -> QuerySet[ModelCall]:
    return ModelCall.objects.filter(run__conversation=conversation).defer("request").order_by("id")


def runs_of(conversation: Conversation) -> QuerySet[Run]:
    """With a title in place of the question, which can be megabytes long."""
    runs = conversation.runs.defer("question", "answer", "draft", "citations", "progress")
    return runs.annotate(title=Left("question", TITLE_CHARS)).order_by("created", "number")


def step_before(call: ModelCall) -> ModelCall | None:
    """Only a step continues the request before it. A summary or a batch of labels starts afresh."""
    earlier = ModelCall.objects.filter(log=call.log, purpose=STEP, id__lt=call.id)
    return earlier.defer("request").order_by("id").last() if call.purpose == STEP else None


def row(call: ModelCall, number: int, before: Sequence[Record]) -> Row:
    markers = [marker(edit, before, call.items) for edit in call.edits]
    return Row(call, number, parts(call.items), shared_prefix(before, call.items), markers)


def rows(calls: QuerySet[ModelCall], first_number: int = 1) -> list[Row]:
    """Of calls that are consecutive in each of their logs."""
    entries = Entry.objects.filter(log=OuterRef("log"), seq__gt=OuterRef("last_seq"), is_edit=False)
    replied = calls.annotate(next_entry=Subquery(entries.order_by("seq").values("data")[:1]))
    found: list[Row] = []
    numbers: Counter[UUID] = Counter()
    latest: dict[UUID, Row] = {}
    for call in replied:
        previous = latest.get(call.log) if call.purpose == STEP else None
        is_first = previous is None and (call.log != call.run_id or first_number > 1)
        before = previous.call if previous else step_before(call) if is_first else None
        found.append(row(call, first_number + numbers[call.run_id], before.items if before else []))
        found[-1].did = _did(call, call.next_entry)
        numbers[call.run_id] += 1
        if previous and previous.call.outcome == "ok" and previous.call.last_seq == call.last_seq:
            previous.did = "empty reply"
        if call.purpose == STEP:
            latest[call.log] = found[-1]
    return found


def turns(conversation: Conversation, shown: Sequence[Run]) -> list[Lane]:
    ids = [turn.id for turn in shown]
    children = list(runs_of(conversation).filter(turn_id__in=ids, depth__gt=0))
    below = ModelCall.objects.filter(run__in=children)
    counts = dict(below.values_list("run_id").annotate(Count("id")))
    placed = below.annotate(place=Window(RowNumber(), partition_by=F("run_id"), order_by="id"))
    wanted = [*ModelCall.objects.filter(run__in=ids).values_list("id", flat=True)]
    wanted += placed.filter(place__lte=LANE_CALLS).values_list("id", flat=True)
    by_run = defaultdict(list)
    for each in rows(calls_of(conversation).filter(id__in=wanted)):
        by_run[each.call.run_id].append(each)
    for child in children:
        own = by_run[child.id]
        earlier = [each for each in by_run[child.parent_id or child.id] if each.call.started <= child.created]
        if earlier:
            earlier[-1].lanes.append(Lane(child, own, max(0, counts.get(child.id, 0) - len(own))))
    return [Lane(turn, by_run[turn.id]) for turn in shown]


def _did(call: ModelCall, next_entry: str | None) -> str:
    if call.outcome != ModelCall.Outcome.OK:
        return "failed" if call.outcome == ModelCall.Outcome.FAILED else "no reply yet"
    if call.purpose != STEP:
        return call.purpose
    reply = log.ITEM.validate_json(next_entry) if next_entry else None
    if reply is None or reply.role != "reply":
        return "empty reply"
    names = Counter(made.name for made in reply.calls)
    return ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in names.items()) or "answer"
