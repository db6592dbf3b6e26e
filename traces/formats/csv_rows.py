"""Reads a CSV file's rows, once its header is found."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from traces.formats import bounds
from traces.formats.families import spellings
from traces.formats.families.fields import spelling
from traces.formats.record import FormatError, Unreadable

_ID_COLUMNS = {*spellings.SPAN_ID, *spellings.TRACE_ID, "id", "requestid"}
_LINES_ABOVE_HEADER = 20
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?", re.ASCII).fullmatch
_IS_TEXT = re.compile(r"(value|content|name|[._]id|version)$", re.IGNORECASE).search
_WHOLE_FLOAT = re.compile(r"\d+\.0", re.ASCII).fullmatch
_BOOLEANS = {"true": True, "false": False}

csv.field_size_limit(bounds.RECORD_SIZE)


@dataclass(frozen=True, slots=True)
class Header:
    lines_above: int
    delimiter: str


def find_header(head: str) -> Header | None:
    """The first line that names an id column among others."""
    for number, line in enumerate(head.split("\n")[:_LINES_ABOVE_HEADER]):
        if line.lstrip().startswith(("{", "[")):
            return None
        for delimiter in ",;\t|":
            names = {spelling(name[:200]) for name in line.split(delimiter)}
            if len(names) > 2 and names & _ID_COLUMNS:
                return Header(number, delimiter)
    return None


def rows(text: IO[str], header: Header) -> Iterator[tuple[str, Any]]:
    lines = _Lines(text)
    for _ in range(header.lines_above):
        next(lines)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    titles = [title.strip() for title in next(reader)]
    names = [_column_name(title) for title in titles]
    while True:
        place, lines.row_size = f"line {lines.count + 1}", 0
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield place, Unreadable(f"it is not valid CSV ({error})")
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            yield place, Unreadable(f"it has {len(cells)} cells, but the header names {len(names)}")
        elif any(cell.strip(" \t`") for cell in cells) and [cell.strip() for cell in cells] != titles:
            row = {name: _typed(name, cell, header) for name, cell in zip(names, cells, strict=False)}
            yield place, dict.fromkeys(names) | row


class _Lines:
    """Counts lines, and keeps one endless row from filling memory."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self.count = self.row_size = 0

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        line = self._text.readline(bounds.RECORD_SIZE + 1)
        if not line:
            raise StopIteration
        self.count += 1
        self.row_size += len(line)
        if self.row_size > bounds.RECORD_SIZE:
            raise FormatError(f"Reading stopped at line {self.count}: {bounds.TOO_LARGE}.")
        return line


def _column_name(title: str) -> str:
    """Attribute keys are case-sensitive, so a title is changed only where a person has restyled it."""
    is_restyled = title.lower().startswith("attributes.") and (title[0] == "A" or " " in title)
    return title.lower().replace(" ", "_") if is_restyled else title


def _typed(column: str, cell: str, header: Header) -> Any:
    """CSV has only text. An attribute that spells a number was one, unless it is a name, an id or content."""
    if column.endswith((".id", "_id")) and _WHOLE_FLOAT(cell):
        return cell.removesuffix(".0")  # a data frame holds a column of integers with gaps as floats
    if not column.startswith("attributes.") or _IS_TEXT(column):
        return cell
    # Where semicolons part the cells, it is because the comma is the decimal mark.
    number = (cell.replace(",", ".") if header.delimiter == ";" else cell).strip().removesuffix(".0")
    if _NUMBER(number):
        return float(number) if "." in number else int(number)
    return _BOOLEANS.get(cell[:6].lower(), cell)
