"""Who may work on an upload. Postgres decides, so a message can be lost or repeated and a worker killed."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Greatest, Now

from traces.models import Upload

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=20)
RENEW_SECONDS = 4
MOST_TRIES = 3

GAVE_UP = (
    f"The import stopped {MOST_TRIES} times at the same place, perhaps for lack of memory."
    " The spans before it are stored. Split the file and upload it again."
)
INTERRUPTED = "The import was interrupted. Run it again: spans that are already stored are not counted twice."


class Lost(Exception):
    """Another worker holds the upload now, or it has been deleted."""


def next_due() -> Any:
    """By the database's clock, which all machines share."""
    return Now() + LEASE


@transaction.atomic
def claim(upload_id: int) -> Upload | None:
    upload = Upload.objects.filter(pk=upload_id)
    claimed = upload.filter(status=Upload.Status.QUEUED).update(
        status=Upload.Status.RUNNING, epoch=F("epoch") + 1, tries=F("tries") + 1, due=next_due()
    )
    return upload.get() if claimed else None


def write(upload: Upload, **values: Any) -> None:
    """Raises Lost unless the lease is still held, which rolls the caller's transaction back."""
    if not _held(upload).update(**values):
        raise Lost
    for name, value in values.items():
        setattr(upload, name, value)


def finish(upload: Upload, status: Upload.Status, message: str) -> None:
    progress = 1 if status == Upload.Status.DONE else upload.progress
    with transaction.atomic():
        upload.remove_file()
        write(upload, status=status, message=message, progress=progress, due=None, file="")


@contextmanager
def renewed(upload: Upload, progress: Callable[[], float]) -> Iterator[None]:
    """From a thread, since one step of reading a large file can outlast a lease."""
    stop = threading.Event()
    thread = threading.Thread(target=_renew, args=(upload, progress, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@transaction.atomic
def requeue_overdue() -> list[int]:
    """The uploads whose worker or message has gone missing, less those that are given up."""
    again = []
    for upload in Upload.objects.filter(due__lt=Now()).order_by("pk").select_for_update(skip_locked=True):
        if upload.status == Upload.Status.RUNNING and (not upload.file or upload.tries >= MOST_TRIES):
            finish(upload, Upload.Status.FAILED, GAVE_UP if upload.file else INTERRUPTED)
        else:
            Upload.objects.filter(pk=upload.pk).update(status=Upload.Status.QUEUED, due=next_due())
            again.append(upload.pk)
    return again


def _held(upload: Upload) -> QuerySet[Upload]:
    return Upload.objects.filter(pk=upload.pk, epoch=upload.epoch, status=Upload.Status.RUNNING)


def _renew(upload: Upload, progress: Callable[[], float], stop: threading.Event) -> None:
    while not stop.wait(RENEW_SECONDS):
        try:
            _held(upload).update(due=next_due(), progress=Greatest("progress", progress()))
        except Error as error:
            logger.warning("The lease of upload %s was not renewed: %s", upload.pk, error)
        finally:
            connection.close()
