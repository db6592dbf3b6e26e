"""Shows a query's refusal, such as a timeout, on any page that did not expect it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from traces.query import QueryError


class QueryErrorMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, QueryError):
            return None
        template = (
            "traces/refusal_fragment.html" if "HX-Request" in request.headers else "traces/refusal.html"
        )
        return render(request, template, {"error": error}, status=400)
