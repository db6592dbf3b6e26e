"""Admin pages for the limits on ingest and queries."""

from django.contrib import admin

from traces.models import IngestLimit

_EXPLAINED = (
    "A change applies from the next request, with no restart. An empty limit takes the value set for every "
    "project, or else the default."
)


@admin.register(IngestLimit)
class IngestLimitAdmin(admin.ModelAdmin):
    list_display = ["__str__", "request_mib", "span_mib", "upload_mib", "depth", "query_seconds"]
    list_select_related = ["project"]
    empty_value_display = "inherited"
    fieldsets = [
        (None, {"fields": ["project"], "description": _EXPLAINED}),
        ("Taking spans in", {"fields": ["request_mib", "span_mib", "upload_mib", "depth"]}),
        ("Reading them", {"fields": ["query_seconds"]}),
    ]
