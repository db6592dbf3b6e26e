"""One value of a span, of any size: read in parts, searched or downloaded."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from traces import conventions
from traces.access import project_view
from traces.display import values
from traces.models import Project
from traces.views import span as span_page
from traces.views.addresses import number_parameter, text_parameter, value_address


@project_view
def page(request: HttpRequest, project: Project, span_id: str) -> HttpResponse:
    context = _part(request, project, span_id)
    if words := text_parameter(request, "q"):
        start = number_parameter(request, "from")
        count, matches = values.search(context["whole_text"], words, start)
        is_full = len(matches) == values.MAX_MATCHES
        later = matches[-1].offset + len(words) if is_full and count > len(matches) else None
        context |= {"words": words, "count": count, "matches": matches, "later": later}
    return render(request, "traces/span/value_page.html", context)


@project_view
def part(request: HttpRequest, project: Project, span_id: str) -> HttpResponse:
    return render(request, "traces/span/value_part.html", _part(request, project, span_id))


@project_view
def download(request: HttpRequest, project: Project, span_id: str) -> HttpResponse:
    context = _part(request, project, span_id)
    name = f"span-{context['row'].span_id}.{'txt' if context['path'] else 'json'}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return HttpResponse(context["whole_text"], content_type="text/plain; charset=utf-8", headers=headers)


def _part(request: HttpRequest, project: Project, span_id: str) -> dict[str, Any]:
    """`at` is repeated, once for each step of the path. With none, the value is the whole span."""
    span, path = span_page.find(request, project, span_id), request.GET.getlist("at")
    document = span.as_json()
    if path and path[0] not in document:
        document = span_page.document(span, conventions.content(span.record))
    try:
        text = values.as_text(values.resolve(document, path))
    except LookupError:
        raise Http404("This span has no such value. Open the span and pick one there.") from None
    offset = min(number_parameter(request, "offset"), len(text))
    end = min(offset + values.PART_CHARS, len(text))
    return {
        "project": project,
        "row": span.row,
        "path": path,
        "whole_text": text,
        "text": text[offset:end],
        "offset": offset,
        "left": len(text) - end,
        "earlier": max(0, offset - values.PART_CHARS),
        "last": max(0, len(text) - values.PART_CHARS),
        "more": value_address("value-part", project, span.row, path, offset=end),
        "download": value_address("value-download", project, span.row, path),
        "looking_at": {"trace_id": span.row.trace_id, "span_id": span.row.span_id},
    }
