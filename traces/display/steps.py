"""Two traces as one list of steps, with what differs at each."""

from collections.abc import Sequence
from dataclasses import dataclass

from traces.display import figures
from traces.display.alignment import align
from traces.query import Node

# A change in latency is worth a mark once it is past both.
NOTABLE_RATIO = 1.5
NOTABLE_MS = 50


@dataclass(frozen=True)
class Step:
    a: Node | None
    b: Node | None

    @property
    def changes(self) -> list[str]:
        """Texts are compared by their length and preview; opening the step compares them whole."""
        if not (self.a and self.b):
            return []
        a, b = self.a.row, self.b.row
        compared = {
            "status": (a.status == "error", b.status == "error"),
            "model": (a.model, b.model),
            "input": ((a.input_chars, a.input_preview), (b.input_chars, b.input_preview)),
            "output": ((a.output_chars, a.output_preview), (b.output_chars, b.output_preview)),
        }
        return [name for name, (ours, theirs) in compared.items() if ours != theirs]

    @property
    def latency_change(self) -> str:
        if not (self.a and self.b) or self.a.row.latency_ms is None or self.b.row.latency_ms is None:
            return ""
        before, after = self.a.row.latency_ms, self.b.row.latency_ms
        if abs(after - before) < NOTABLE_MS or max(before, after) < NOTABLE_RATIO * min(before, after):
            return ""
        return ("+" if after > before else "") + figures.duration(after - before)

    @property
    def differs(self) -> bool:
        return not (self.a and self.b) or bool(self.changes or self.latency_change)


def steps(a: Sequence[Node], b: Sequence[Node]) -> list[Step]:
    pairs = align([_identity(node) for node in a], [_identity(node) for node in b])
    return [Step(None if i is None else a[i], None if j is None else b[j]) for i, j in pairs]


def _identity(node: Node) -> tuple[int, str]:
    """A model call is often named after its model, which may be the very thing that was changed."""
    return node.depth, "" if node.row.kind == "llm" or node.depth == 0 else node.row.name
