"""Mends a filter that has the right value under the wrong field, as in kind = issue_refund."""

from collections.abc import Iterator

from traces import query
from traces.query import fields, syntax

# Not user or session: user 42 and session 42 have nothing to do with each other.
CONFUSED = ("name", "kind", "model", "span_id", "trace_id")
MOST_CHECKED = 4


def mended(project_id: int, filter: str) -> tuple[str, str]:
    """The filter that was meant, and lines that say what was changed. One that matches a span is kept."""
    notes = ""
    # From the right, so that a change leaves the earlier positions as they are.
    for term in reversed([*_equalities(syntax.parse(filter))][:MOST_CHECKED]):
        value = query.quote(term.values[0].text)
        if _occurs(project_id, term.field, value):
            continue
        if meant := next((field for field in CONFUSED if _occurs(project_id, field, value)), None):
            filter = filter[: term.position] + meant + filter[term.position + len(term.field) :]
            notes = f"{value[:100]} is a {meant}, not a {term.field}, so the filter was changed.\n{notes}"
    return filter, notes


def _equalities(term: syntax.Term) -> Iterator[syntax.Comparison]:
    """Those that every match must meet: under `not` or `or`, a value that never occurs is no mistake."""
    if isinstance(term, syntax.Group) and term.joiner == "AND":
        for inner in term.terms:
            yield from _equalities(inner)
    elif isinstance(term, syntax.Comparison) and term.operator == "=" and len(term.values) == 1:
        field, value = fields.built_in(term.field), term.values[0]
        if field and field.name in CONFUSED and value.text.lower() not in ("null", "none"):
            yield term


def _occurs(project_id: int, field: str, value: str) -> bool:
    try:
        return query.exists(project_id, f"{field} = {value}")
    except query.FilterError:
        return False
