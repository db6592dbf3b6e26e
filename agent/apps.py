"""Loads other packages' managers, and gives a new database the preset templates."""

from importlib.metadata import entry_points
from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate


class AgentConfig(AppConfig):
    name = "agent"
    verbose_name = "Assistant"

    def ready(self) -> None:
        from agent.context.managers import register

        for entry_point in entry_points(group="alyxlite.managers"):
            register(entry_point.load())
        post_migrate.connect(add_presets, sender=self)


def add_presets(**_: Any) -> None:
    from agent.context.templates import PRESETS
    from agent.models import ContextTemplate

    presets = [ContextTemplate(name=name, **body) for name, body in PRESETS.items()]
    ContextTemplate.objects.bulk_create(presets, ignore_conflicts=True)
