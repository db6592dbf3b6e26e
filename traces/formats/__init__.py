"""Turns bytes into span records, one reader for each family of formats. Nothing here knows Django."""

from traces.formats.record import FormatError, Rejection, SpanRecord

__all__ = ["FormatError", "Rejection", "SpanRecord"]
