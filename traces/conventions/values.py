"""Reads attribute values, which may be text, JSON within text, or lists spread over many keys."""

import json
from typing import Any

import orjson

from traces.formats import scalars
from traces.formats.record import Attributes

_DEEPEST_KEY = 12  # parts; no convention nests further


def parsed(value: Any) -> Any:
    """What a string holds, if that is a JSON array, object or string; else the value itself."""
    if not isinstance(value, str) or not value[:40].lstrip().startswith(("{", "[", '"')):
        return value
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError:
        pass
    try:
        return json.loads(value)  # takes the NaN that Python programs write
    except (ValueError, RecursionError):
        return value


def as_text(value: Any) -> str:
    try:
        return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()
    except TypeError:
        return scalars.text(value)


def first(mapping: Attributes, *keys: str) -> Any:
    return next((mapping[key] for key in keys if mapping.get(key) not in (None, "", [], {})), None)


def indexed(attributes: Attributes, prefixes: tuple[str, ...]) -> list[Any]:
    """Gathers `prefix.0.a.b` and its like back into a list, for the first prefix that has any."""
    keys = [key for key in attributes if key.startswith(prefixes)]
    for prefix in prefixes if keys else ():
        tree: Attributes = {}
        for key in keys:
            if key.startswith(prefix + ".") and key[len(prefix) + 1 :][:1].isdecimal():
                _plant(tree, key[len(prefix) + 1 :].split(".", _DEEPEST_KEY), attributes[key])
        found = _with_lists(tree) if tree else parsed(attributes.get(prefix))
        if found and isinstance(found, list):
            return found
    return []


class _Branch(dict[str, Any]):
    """Made from dotted keys, as against a dict that was itself sent as a value."""


def _plant(tree: Attributes, path: list[str], value: Any) -> None:
    for part in path[:-1]:
        if not isinstance(tree.get(part), _Branch):
            tree[part] = _Branch()
        tree = tree[part]
    tree.setdefault(path[-1], value)


def _with_lists(tree: Attributes) -> Any:
    members = {key: _with_lists(value) if type(value) is _Branch else value for key, value in tree.items()}
    if all(key.isdecimal() for key in members):
        return [members[key] for key in sorted(members, key=lambda key: (len(key), key))]
    return members
