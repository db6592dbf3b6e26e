"""The traces app's Celery task, and the sweep that makes up for lost messages and workers."""

from celery import shared_task

from traces import uploads
from traces.uploads import intake, leases


@shared_task
def import_upload(upload_id: int) -> None:
    uploads.import_queued(upload_id)


def sweep_uploads() -> None:
    for upload_id in leases.requeue_overdue():
        intake.wake_worker(upload_id)
