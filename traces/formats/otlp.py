"""Decodes the body of one OTLP export request."""

import io
import itertools
from collections.abc import Iterator

from traces.formats import bounds, otlp_json, otlp_protobuf
from traces.formats.json_stream import JsonStream
from traces.formats.record import FormatError, Item, Unreadable
from traces.formats.spool import Spool

_PARSED_WHOLE = 3 * bounds.MIB  # twice an SDK's usual batch; parsed, it can take eighty times the memory


def read_protobuf(data: bytes) -> list[Item]:
    whole = otlp_protobuf.read_whole(data) if len(data) <= _PARSED_WHOLE else None
    return whole or _bounded(otlp_protobuf.read(io.BytesIO(data)))


def read_json(data: bytes) -> list[Item]:
    if not data or data.isspace():
        return []
    spool = Spool()
    try:
        document = JsonStream(io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace"), spool).document()
        if isinstance(document, Unreadable):
            raise FormatError(f"The body cannot be read: {document.reason}.")
        if not otlp_json.has_request_shape(document):
            raise FormatError('The body is not an OTLP request: send an object with a "resourceSpans" array.')
        return _bounded(otlp_json.read(document, strict=True))
    finally:
        spool.clear()


def _bounded(items: Iterator[Item]) -> list[Item]:
    listed = list(itertools.islice(items, bounds.REQUEST_SPANS + 1))
    if len(listed) > bounds.REQUEST_SPANS:
        raise FormatError(f"The request holds over {bounds.REQUEST_SPANS:,} spans; send smaller batches.")
    return listed
