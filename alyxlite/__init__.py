"""The project: settings, routes, the command line and the embedded services."""

# Every `shared_task` binds to this app, so it must exist before any of them is sent.
from alyxlite.celery import app as celery_app

__all__ = ["celery_app"]
