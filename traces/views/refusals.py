"""Shows a query's refusal, such as a timeout, on any page that did not expect it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from traces.query import QueryError


class QueryErrorMiddleware(MiddlewareMixin):
    # As the innermost middleware, this puts those above it in one thread with the view. Otherwise each
    # of them changes threads twice a request.
    async_capable = False

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, QueryError):
            return None
        template = (
            "traces/refusal_fragment.html" if "HX-Request" in request.headers else "traces/refusal.html"
        )
        return render(request, template, {"error": error}, status=400)
