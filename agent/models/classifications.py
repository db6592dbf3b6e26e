"""A question mapped over many spans, and the batches of it that are still to be read."""

from django.db import models

from agent.models.runs import Run


class Classification(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="classifications", db_index=False)
    call = models.CharField(max_length=30)
    filter = models.TextField(blank=True)
    name = models.CharField(max_length=100)
    question = models.TextField()
    labels = models.JSONField(default=list)
    estimated_tokens = models.BigIntegerField()
    confirmed = models.BooleanField()

    total = models.PositiveIntegerField()
    failed = models.PositiveIntegerField(default=0)
    counts = models.JSONField(default=dict, help_text="Spans labelled so far, by label.")
    examples = models.JSONField(default=dict, help_text="A few span ids for each label.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "call"], name="one_classification")]

    def __str__(self) -> str:
        return self.name

    @property
    def labelled(self) -> int:
        return sum(self.counts.values())

    @property
    def not_reached(self) -> int:
        return self.total - self.labelled - self.failed


class Batch(models.Model):
    """Deleted in the transaction that stores its labels, so that it is never paid for twice."""

    classification = models.ForeignKey(Classification, models.CASCADE, related_name="batches")
    spans = models.JSONField(help_text="Pairs of trace id and span id.")
    is_retry = models.BooleanField(default=False)
    labeller = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")

    class Meta:
        verbose_name_plural = "batches"

    def __str__(self) -> str:
        return f"{len(self.spans)} spans"
