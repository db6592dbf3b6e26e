"""The REST route that downloads spans."""

from collections.abc import AsyncIterator, Iterator
from typing import Literal

from asgiref.sync import sync_to_async
from django.db import connection
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from ninja import Router

from traces import access, export
from traces.api.auth import ApiRequest
from traces.api.schemas import REFUSALS

router = Router(tags=["spans"])

_FILE = {"schema": {"type": "string", "format": "binary"}}
_DOWNLOAD = {"description": "The file", "content": dict.fromkeys(export.MEDIA_TYPES.values(), _FILE)}


@router.get(
    "/projects/{slug}/export", response={200: None, **REFUSALS}, openapi_extra={"responses": {200: _DOWNLOAD}}
)
def export_spans(
    request: ApiRequest, slug: str, format: Literal["parquet", "jsonl", "csv"] = "jsonl", filter: str = ""
) -> StreamingHttpResponse:
    """Every span that matches, whole, oldest first. Parquet and JSON Lines can be imported again."""
    project = access.get_project(request.auth, slug)
    chunks = export.stream(project.pk, filter, format)
    first = next(chunks, b"")  # while a query that fails can still be answered with its reason
    disposition = content_disposition_header(True, f"{project.slug}.{format}")
    return StreamingHttpResponse(
        _sent(first, chunks), export.MEDIA_TYPES[format], headers={"Content-Disposition": disposition}
    )


async def _sent(first: bytes, rest: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Under ASGI, Django reads a plain iterator to its end before it sends anything."""
    chunk: bytes | None = first
    while chunk is not None:
        following = await _next_chunk(rest)  # before each send, so that no connection is held during one
        yield chunk
        chunk = following


@sync_to_async
def _next_chunk(chunks: Iterator[bytes]) -> bytes | None:
    try:
        return next(chunks, None)
    finally:
        connection.close()  # back to the pool, however slowly the client reads
