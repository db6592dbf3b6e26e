"""The geometry of the timeline: the axis that bars share, and a whole conversation as one chart."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil
from typing import TypeVar

from agent.models import ModelCall
from agent.views.bars import parts

T = TypeVar("T")

MOST_COLUMNS = 200
FEWEST_SLOTS = 24  # so that a short conversation's columns are not stretched across the page
SLOT = 10  # the chart's own units for one column
MOST_TURN_LABELS = 12
LABEL_GAP = 9  # percent of the axis that one label needs
SPARSE = 8  # requests under an eighth of their window would be slivers


@dataclass(frozen=True, slots=True)
class Tick:
    name: str
    tokens: int
    percent: float

    @property
    def from_top(self) -> float:
        return round(100 - self.percent, 2)


@dataclass(frozen=True, slots=True)
class Axis:
    top: int
    ticks: list[Tick]
    is_zoomed: bool


@dataclass(frozen=True, slots=True)
class Column:
    call: ModelCall
    turn: int
    has_edit: bool
    has_failure: bool


@dataclass(frozen=True, slots=True)
class Chart:
    width: int
    layers: dict[str, str]  # the path of each kind of item
    marks: dict[str, str]  # the path of each mark, which steps where a limit changed
    slots: list[tuple[int, float, Column]]  # x in the chart's units, and its middle in percent
    turns: list[tuple[int, float]]
    axis: Axis


def marks(call: ModelCall) -> dict[str, int]:
    return {"window": call.window, "room": call.room, "high": call.high_mark, "low": call.low_mark}


def axis(last: ModelCall, window: int, peak: int, fit: str = "") -> Axis:
    """`fit` is "window" or "requests". Without one, it is the window unless that leaves nothing to see."""
    is_zoomed = fit == "requests" or (fit != "window" and peak * SPARSE < window)
    return axis_to(max(1, peak * 21 // 20 if is_zoomed else max(window, peak)), last, is_zoomed)


def axis_to(top: int, last: ModelCall, is_zoomed: bool = False) -> Axis:
    ticks = [Tick("", top, 100)] if last.window > top else []
    named = marks(last)
    for name in ("window", "high", "low", "room"):
        percent = round(100 * named[name] / top, 2)
        if percent <= 100 and all(abs(percent - tick.percent) >= LABEL_GAP for tick in ticks):
            ticks.append(Tick(name, named[name], percent))
    return Axis(top, ticks, is_zoomed)


def buckets(every: Sequence[T]) -> list[Sequence[T]]:
    """A long conversation has more calls than a chart has pixels, so neighbours share a column."""
    size = max(1, ceil(len(every) / MOST_COLUMNS))
    return [every[at : at + size] for at in range(0, len(every), size)]


def chart(columns: Sequence[Column], scale: Axis) -> Chart:
    width, gap = SLOT * max(len(columns), FEWEST_SLOTS), 1 if len(columns) <= 100 else 0
    layers: dict[str, str] = defaultdict(str)
    lines: dict[str, str] = defaultdict(str)
    slots = []
    for index, column in enumerate(columns):
        x, across = index * SLOT, SLOT - 2 * gap
        slots.append((x, round(100 * (x + SLOT / 2) / width, 2), column))
        for part in parts(column.call.items):
            layers[part.kind] += (
                f"M{x + gap} {scale.top - part.before}v{-part.tokens}h{across}v{part.tokens}z"
            )
        for name, tokens in marks(column.call).items():
            lines[name] += f"V{scale.top - tokens}H{x + SLOT}" if index else f"M0 {scale.top - tokens}H{SLOT}"
    paths = {name: f"{path}H{width}" for name, path in lines.items()}
    return Chart(width, dict(layers), paths, slots, _turn_labels(columns, width), scale)


def _turn_labels(columns: Sequence[Column], width: int) -> list[tuple[int, float]]:
    labels: list[tuple[int, float]] = []
    for turn, group in groupby(enumerate(columns), lambda each: each[1].turn):
        percent = round(100 * next(group)[0] * SLOT / width, 2)
        if not labels or (percent - labels[-1][1] >= 100 / MOST_TURN_LABELS / 2 and percent < 97):
            labels.append((turn, percent))
    return labels
