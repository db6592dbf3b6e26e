"""Admin pages for price overrides."""

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from traces.ingest import repricing
from traces.models import Price
from traces.pricing import RATES, covers

_EXPLAINED = (
    "US dollars for a million tokens. A price here replaces the published one, and gives a cost to a model "
    "that has none. It applies to spans as they arrive. Stored spans keep their cost until you select the "
    "price in the list and choose “Apply to stored spans”."
)


@admin.register(Price)
class PriceAdmin(admin.ModelAdmin):
    list_display = ["model", *RATES]
    search_fields = ["model"]
    actions = ["apply", "withdraw"]
    fieldsets = [
        (None, {"fields": ["model"]}),
        ("Prices", {"fields": RATES, "description": _EXPLAINED}),
    ]

    @admin.action(description="Apply to stored spans", permissions=["change"])
    def apply(self, request: HttpRequest, prices: QuerySet[Price]) -> None:
        self._reprice(request, _covered(prices))

    @admin.action(description="Delete, and return stored spans to published prices", permissions=["delete"])
    def withdraw(self, request: HttpRequest, prices: QuerySet[Price]) -> None:
        models = _covered(prices)
        self.log_deletions(request, prices)
        prices.delete()
        self._reprice(request, models)

    def _reprice(self, request: HttpRequest, models: list[str]) -> None:
        self.message_user(request, f"The cost of {repricing.reprice(models):,} stored calls changed.")


def _covered(prices: QuerySet[Price]) -> list[str]:
    return [model for model in repricing.priced_models() if any(covers(price, model) for price in prices)]
