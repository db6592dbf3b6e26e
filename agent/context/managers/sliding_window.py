"""Keeps only the newest messages."""

from pydantic import Field

from agent.context.events import Edit
from agent.context.host import Host
from agent.context.managers.base import Manager, older_than
from agent.context.view import View


class SlidingWindowManager(Manager):
    max_messages: int = Field(20, ge=1)

    def propose(self, view: View, host: Host) -> Edit | None:
        older = older_than(view, self.max_messages, at_least=False)
        if not set(older) & set(view.messages):
            return None
        return Edit(f"keeps the newest {self.max_messages} messages", removed=tuple(i.seq for i in older))
