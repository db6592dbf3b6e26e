"""Restores the flat, dotted attribute keys that data frames and databases nest."""

import re
from typing import Any

from traces.formats import otlp_json
from traces.formats.families.fields import is_blank
from traces.formats.literals import structure
from traces.formats.record import Attributes, BadRecord
from traces.formats.spool import LongList

_DEEPEST = 12
# Values that the conventions define as one piece of JSON.
_IS_WHOLE = re.compile(
    r"\.(value|messages|arguments|args|result|(invocation_)?parameters|variables|json_schema|usage_details"
    r"|span(In|Out)puts|tokenUsage|(entity|observation|tool|trace)\.(in|out)put)$"
).search
# Lists that the conventions spread over one attribute for each field of each element.
_IS_SPREAD = re.compile(r"(llm|retrieval|reranker|embedding)\.|gen_ai\.(prompt|completion)\b").match
# Those among them whose elements Arize exports as JSON text.
_LISTS_OBJECTS = re.compile(
    r"(llm|retrieval|reranker|embedding)\.\w*(_messages|documents|embeddings|tools)"
).fullmatch


def attributes(value: Any) -> Attributes:
    """From a dict, nested or flat, from OTLP's list of pairs, or from text that spells either."""
    value = structure(value)
    if not isinstance(value, dict):
        return otlp_json.attributes(value)
    flat: Attributes = {}
    for key, each in value.items():
        add(flat, str(key), each)
    return flat


def add(flat: Attributes, key: str, value: Any, depth: int = 0) -> None:
    if isinstance(value, LongList):
        raise BadRecord(f"its field {key[:40]} is an array too long to keep")
    if isinstance(value, list) and _LISTS_OBJECTS(key):
        value = [structure(each) for each in value]
    if not isinstance(value, dict | list) or depth > _DEEPEST or _IS_WHOLE(key):
        if value is not None:
            flat.setdefault(key, value)
    elif isinstance(value, dict):
        for member, each in value.items():
            add(flat, f"{key}.{member}", each, depth + 1)
    elif value and _IS_SPREAD(key) and all(isinstance(each, dict) for each in value):
        for index, each in enumerate(value):
            add(flat, f"{key}.{index}", each, depth + 1)
    else:
        flat.setdefault(key, value)


def add_column(flat: Attributes, key: str, cell: Any) -> None:
    """A data frame's cell, which CSV holds as Python printed it."""
    is_printed = isinstance(cell, str) and cell.startswith(("{'", "['", "[{'"))
    is_list = isinstance(cell, str) and cell.startswith("[{") and _IS_SPREAD(key)
    if (is_printed or is_list) and not _IS_WHOLE(key):
        cell = structure(cell)
    if not is_blank(cell):
        add(flat, key, cell)
