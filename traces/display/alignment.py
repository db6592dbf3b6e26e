"""Lining up two sequences, to compare traces step by step and texts word by word."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

# difflib is quadratic at best on a loop's repeated steps, so it sees this many items at a time.
WINDOW = 200
MARGIN = 120  # characters

Pair = tuple[int | None, int | None]


@dataclass(frozen=True)
class Piece:
    text: str
    differs: bool

    @property
    def shown(self) -> str:
        """Of a long stretch that both sides share, only the ends."""
        if self.differs or len(self.text) <= 3 * MARGIN:
            return self.text
        same = len(self.text) - 2 * MARGIN
        return f"{self.text[:MARGIN]}\n⋯ {same:,} characters the same ⋯\n{self.text[-MARGIN:]}"


def align(left: Sequence[Hashable], right: Sequence[Hashable]) -> Iterator[Pair]:
    """Every index of both sides once, in order; equal items share a pair."""
    i = j = 0
    while i < len(left) or j < len(right):
        a, b = left[i : i + WINDOW], right[j : j + WINDOW]
        *blocks, end = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
        left_start, right_start = i, j
        # What follows the last match is looked at again, with the next window.
        for block in blocks or [end]:
            yield from ((index, None) for index in range(i, left_start + block.a))
            yield from ((None, index) for index in range(j, right_start + block.b))
            i, j = left_start + block.a, right_start + block.b
            yield from ((i + step, j + step) for step in range(block.size))
            i, j = i + block.size, j + block.size


def compare_words(left: str, right: str) -> tuple[list[Piece], list[Piece]]:
    """Both texts in pieces, with those marked that the other lacks."""
    a, b = (re.findall(r"\w+\s*|\W\s*", text) for text in (left, right))
    pairs = list(align(a, b))
    return (
        _pieces([(a[i], j is None) for i, j in pairs if i is not None]),
        _pieces([(b[j], i is None) for i, j in pairs if j is not None]),
    )


def _pieces(words: list[tuple[str, bool]]) -> list[Piece]:
    runs = groupby(words, key=lambda word: word[1])
    return [Piece("".join(text for text, _ in run), differs) for differs, run in runs]
