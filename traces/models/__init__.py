"""The tables of the traces app."""

from traces.models.annotations import Annotation
from traces.models.projects import Membership, Project

__all__ = ["Annotation", "Membership", "Project"]
