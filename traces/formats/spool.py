"""Keeps the elements of a JSON array that is too long for memory in a temporary file."""

import io
import itertools
import pickle
import tempfile
from collections.abc import Iterator
from typing import IO, Any

from traces.formats import bounds


class Spool:
    """The file has no name, so nothing else can write to it and a killed process leaves nothing behind."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self.written = self.consumed = 0

    def put(self, elements: list[Any]) -> int:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 - closed by clear()
        offset = self._file.seek(0, io.SEEK_END)
        try:
            _Pickler(self._file, pickle.HIGHEST_PROTOCOL).dump(elements)
        except RecursionError:  # the JSON parser goes twice as deep as pickle does
            return self.put([_cut(element, bounds.JSON_DEPTH) for element in elements])
        self.written = self._file.tell()
        return offset

    def get(self, offset: int) -> list[Any]:
        assert self._file is not None
        self._file.seek(offset)
        elements = _Unpickler(self._file, self).load()
        self.consumed += self._file.tell() - offset
        return elements

    def clear(self) -> None:
        if self._file:
            self._file.close()
        self._file, self.written, self.consumed = None, 0, 0


class LongList:
    """Stands where a list would, and can only be iterated."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._offsets: list[int] = []

    def extend(self, elements: list[Any]) -> None:
        self._offsets.append(self._spool.put(elements))

    def __iter__(self) -> Iterator[Any]:
        for offset in self._offsets:
            yield from self._spool.get(offset)


LISTS = (list, LongList)


def _cut(value: Any, depth: int) -> Any:
    if not isinstance(value, list | dict):
        return value
    if depth == 0:
        return bounds.TOO_DEEP
    cut = [*map(_cut, value.values() if isinstance(value, dict) else value, itertools.repeat(depth - 1))]
    return dict(zip(value, cut, strict=True)) if isinstance(value, dict) else cut


class _Pickler(pickle.Pickler):
    """Long lists nest, and an inner one must come back attached to the same spool."""

    def reducer_override(self, value: Any) -> Any:
        return (Spool, ()) if isinstance(value, Spool) else NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], spool: Spool) -> None:
        super().__init__(file)
        self._spool = spool

    def find_class(self, module: str, name: str) -> Any:
        return (lambda: self._spool) if name == "Spool" else super().find_class(module, name)
