"""Keeps one copy of a repeated call's result: the newest."""

import json

from agent.context.events import Call, Edit, Item
from agent.context.host import Host
from agent.context.managers.base import Manager
from agent.context.shrinking import Draft, stub
from agent.context.view import View


def signature(call: Call) -> str:
    """The same for calls that differ only in spacing and the order of their arguments."""
    try:
        return call.name + json.dumps(json.loads(call.arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return call.name + call.arguments


class DeduplicationManager(Manager):
    def propose(self, view: View, host: Host) -> Edit | None:
        draft = Draft(view, host)
        earlier: dict[str, Item] = {}
        for item in view.items:
            if item.call and item.state != "masked" and item.kind != "plan":
                key = signature(item.call)
                if key in earlier:
                    draft.make(stub(earlier[key], host.scale, "is repeated below"))
                earlier[key] = item
        return draft.edit("a call was repeated")
