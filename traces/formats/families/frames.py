"""A span data frame that pandas wrote as JSON by column, which is its default, or split."""

from collections.abc import Iterator

from traces.formats import scalars
from traces.formats.families.fields import Around, Fields, Step, Within
from traces.formats.spool import LISTS

_ID = "context.span_id"


def claims(fields: Fields) -> bool:
    names, rows = fields.raw.get("columns"), fields.raw.get("data")
    is_split = isinstance(names, list) and _ID in names and isinstance(rows, LISTS)
    return is_split or isinstance(fields.raw.get(_ID), dict)


def read(fields: Fields, around: Around) -> Iterator[Step]:
    frame = fields.raw
    if isinstance(frame.get(_ID), dict):
        rows = (
            {name: scalars.mapping(cells).get(index) for name, cells in frame.items()} for index in frame[_ID]
        )
    else:
        names = [scalars.text(name) for name in frame["columns"]]
        rows = (
            dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in frame["data"]
        )
    return (Within(f"row {number}", row, around) for number, row in enumerate(rows, 1))
