"""What a benchmark reports, and how one thing is timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def holds(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        return not too_low and (self.at_most is None or self.value <= self.at_most)

    def as_markdown(self) -> str:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        target = ", ".join(f"{word} {_rounded(bound)}" for word, bound in bounds.items() if bound is not None)
        verdict = target and ("met" if self.holds else "**missed**")
        return f"| {self.name} | {_rounded(self.value)} {self.unit} | {target} | {verdict} |"


def median_ms(action: Callable[[], object], times: int = 9) -> float:
    """After one run that warms the caches."""
    action()
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken) * 1000


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
