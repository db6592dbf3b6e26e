"""Items and Edits as a ModelCall stores them, and as the API and the timeline show them."""

from typing import Any

from agent.context.events import Edit, Item
from agent.context.tokens import Scale


def describe(item: Item, scale: Scale) -> dict[str, Any]:
    described = {"seq": item.seq, "kind": item.kind, "state": item.state, "tokens": scale.estimate(item.size)}
    return described | {"size": [item.size.tokens, item.size.bytes]}


def describe_edit(edit: Edit) -> dict[str, Any]:
    return {
        "seq": edit.seq,
        "manager": edit.manager,
        "rule": edit.rule,
        "tokens_saved": edit.saved,
        "shortened": [item.seq for item in edit.rewrites],
        "removed": list(edit.removed),
    }
