"""Prices that an admin sets in place of the published ones."""

from typing import Any

from django.core.validators import MinValueValidator
from django.db import models
from django.db.models.functions import Lower


def _rate(label: str, **options: Any) -> Any:
    return models.DecimalField(
        label, max_digits=12, decimal_places=6, validators=[MinValueValidator(0)], **options
    )


class Price(models.Model):
    model = models.CharField(
        max_length=200,
        help_text="The model's name as spans give it, in any letter case. * stands for any text, as in "
        "my-llama-*. Where several prices match, the longest name wins.",
    )
    input_mtok = _rate("input")
    output_mtok = _rate("output")
    cache_read_mtok = _rate("cached input", null=True, blank=True, help_text="Empty: the input price.")
    cache_write_mtok = _rate("cache writes", null=True, blank=True, help_text="Empty: the input price.")

    class Meta:
        ordering = ["model"]
        constraints = [
            models.UniqueConstraint(
                Lower("model"), name="one_price", violation_error_message="This model already has a price."
            )
        ]

    def __str__(self) -> str:
        return self.model
