"""The Celery app. Its settings are the CELERY_ ones in settings.py."""

import os

from celery import Celery, signals

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "alyxlite.settings")

# Celery's own Django fixup is left out: it closes the whole connection pool around every task.
app = Celery("alyxlite", fixups=[], task_cls="celery.contrib.django.task:DjangoTask")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["agent", "traces"])
app.set_default()  # the current app is otherwise known only to the thread that made it


@signals.setup_logging.connect
def keep_django_logging(**details: object) -> None:
    """Celery leaves logging alone when this signal has a receiver."""


@signals.task_postrun.connect
def return_connections(task: object, **details: object) -> None:
    from django.db import connections

    if not task.request.is_eager:  # type: ignore[attr-defined]
        connections.close_all()
