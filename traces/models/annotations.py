"""Labels that a person or a model has put on spans."""

from django.conf import settings
from django.db import models

from traces.models.projects import Project


class Annotation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="annotations", db_index=False)
    trace_id = models.CharField(max_length=32, db_collation="C")
    span_id = models.CharField(max_length=16, db_collation="C")
    name = models.CharField(max_length=100)
    label = models.CharField(max_length=200)
    note = models.TextField(blank=True)
    model = models.CharField(max_length=200, blank=True, help_text="The model that labelled it, if one did.")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "trace_id", "span_id", "name"], name="one_annotation")
        ]
        indexes = [models.Index(fields=["project", "name", "label"], name="annotation_labels")]

    def __str__(self) -> str:
        return f"{self.name} = {self.label}"
