"""query_spans and aggregate_spans: the index of a project, and exact figures over it."""

import re
from typing import Any

from agent.context import table
from agent.context.cutting import cut_middle, largest, one_line
from agent.span_rows import figure, table_rows
from agent.tools import filters
from agent.tools.arguments import Strings
from agent.tools.workspace import CURSOR_ROOM, Output, ToolError, Workspace
from traces import query

MOST_GROUPS = 10_000
COMPACT_GROUPS = 20  # shown in a small window; the rest are behind a handle
BARE_STATISTIC = re.compile(r"(?<![^,])\s*(p\d\d|median|avg|mean|average)\s*(?=,|$)", re.IGNORECASE)
CONDITION = re.compile(r"^[\w.\s]+(?:[<>=]|!=)")  # a filter, where a metric or a field belongs
A_CURSOR = re.compile(r"c\d|^\s*[1-9]\d{0,5}\s*$", re.IGNORECASE)
ROW_TOKENS = 25  # no row is smaller, so there is no use in reading more than the budget over this
OWN_COLUMNS = {"span_id", "trace_id", "name", "kind", "status", "status_message", "start", "latency"}
OWN_COLUMNS |= {"model", "tokens", "cost", "session", "user", "service", "input", "output", "*"}


def query_spans(
    space: Workspace,
    filter: str = "",
    sort: str = "",
    columns: Strings = None,
    cursor: str = "",
    *,
    limit: int = 0,
) -> Output:
    extra = [column for column in columns or [] if column.lower() not in OWN_COLUMNS]
    place: dict[str, Any] = {"filter": filter, "sort": sort, "columns": extra, "after": None, "seen": 0}
    cursor = cursor if A_CURSOR.search(cursor) else ""  # a small model fills in every argument
    note = ""
    if cursor:
        place = space.place("query_spans", cursor)
        if filter not in ("", place["filter"]) or sort not in ("", place["sort"]):
            raise ToolError(
                "That cursor is of another filter or sort. Pass either the cursor alone, or no cursor."
            )
    else:
        place["filter"], note = filters.mended(space.project_id, filter)
    tokens = min(space.budget, space.limits.preview_tokens)
    most = min(space.limits.preview_rows, tokens // ROW_TOKENS, limit if limit > 0 else tokens)
    page = query.spans(
        space.project_id, place["filter"], place["sort"], most, place["after"], place["columns"]
    )
    matching = note + _matching(page.total, place["filter"])
    if not page.items:
        return Output(f"{matching}. " + ("No rows are left." if cursor else _nothing_found(space)))

    def has_more(count: int) -> bool:
        return count < len(page.items) or page.next_cursor is not None

    def around(body: str, count: int) -> str:
        shown = f"Rows {place['seen'] + 1}-{place['seen'] + count}, sorted by {place['sort'] or '-start'}"
        return f"{matching}. {shown}.\n{body}{CURSOR_ROOM if has_more(count) else ''}"

    rows = table_rows(space.project_id, page.items)
    preview = table.preview(rows, space.limits.cell_chars, tokens, space.scale, around)
    if not has_more(preview.rows):
        return Output(preview.text, kind="preview")
    onward = place | {"after": page.items[preview.rows - 1].cursor, "seen": place["seen"] + preview.rows}
    return Output(
        preview.text.removesuffix(CURSOR_ROOM) + space.cursor_line("query_spans", onward), kind="preview"
    )


def _matching(total: int, filter: str) -> str:
    spans = f"{total} span{'' if total == 1 else 's'}"
    if not filter.strip():
        return f"{spans} in the project"
    return f"{spans} {'matches' if total == 1 else 'match'} {cut_middle(one_line(filter), 200)}"


def _nothing_found(space: Workspace) -> str:
    totals = query.totals(space.project_id)
    if not totals.spans:
        return "No traces have been sent or uploaded yet."
    return f"The project has {totals.spans} spans, from {figure(totals.first)} to {figure(totals.last)}."


def aggregate_spans(space: Workspace, metrics: str = "count", filter: str = "", group_by: str = "") -> Output:
    """The figures over all the spans come first, so that nobody has to add groups up."""
    if CONDITION.search(metrics):
        metrics, filter = "count", _both(filter, metrics)
    if CONDITION.search(group_by):
        group_by, filter = "", _both(filter, group_by)
    filter, note = filters.mended(space.project_id, filter)
    metrics = BARE_STATISTIC.sub(r"\1(latency)", metrics)
    [overall] = query.aggregate(space.project_id, filter, "", metrics).rows
    over = f"spans that match {cut_middle(one_line(filter), 200)}" if filter.strip() else "all spans"
    units = " (latency in ms)" if any("latency" in name or "duration" in name for name in overall) else ""
    figures = [f"{name} = {_cell(value, space.limits.cell_chars)}" for name, value in overall.items()]
    heading = "\n".join([f"{note}Over {over}{units}:", *figures])
    if not group_by.strip():
        return Output(heading)
    try:
        return _grouped(
            space, heading, query.aggregate(space.project_id, filter, group_by, metrics, MOST_GROUPS)
        )
    except query.QueryError as error:
        return Output(f"{heading}\nThey could not be grouped. {error}")


def _both(filter: str, condition: str) -> str:
    return f"({filter}) and ({condition})" if filter.strip() else condition


def _grouped(space: Workspace, heading: str, found: query.Aggregate) -> Output:
    if not found.rows:
        return Output(heading)
    names, width = list(found.rows[0]), space.limits.cell_chars
    lines = [table.SEPARATOR.join(_cell(row[name], width) for name in names) for row in found.rows]
    head = [heading, f"By {names[0]}, in {found.total_groups} groups:", table.SEPARATOR.join(names)]
    most = min(len(lines), COMPACT_GROUPS if space.limits.compact else MOST_GROUPS)

    is_cut = any(len(figure(value)) > width for row in found.rows for value in row.values())
    if most == found.total_groups and not is_cut and space.fits(whole := "\n".join(head + lines)):
        return Output(whole)
    json_id = space.handles.put(found.rows, f"aggregate_spans by {names[0]}")
    held = "All" if len(lines) == found.total_groups else f"The first {len(lines)}"

    def text(count: int) -> str:
        footer = f"{count} of {found.total_groups} groups shown. {held} are whole in json_id={json_id}"
        return "\n".join([*head, *lines[:count], footer])

    return Output(text(largest(1, most, lambda count: space.fits(text(count)))), json_id)


def _cell(value: Any, width: int) -> str:
    return "unknown" if value is None else table.cell_text(figure(value), width)
