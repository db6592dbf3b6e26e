"""The default way to make room: rare, deep and lossless, with the user's words the last to leave."""

from dataclasses import replace

from pydantic import Field

from agent.context import shrinking
from agent.context.events import Edit
from agent.context.host import Host
from agent.context.managers.base import Manager
from agent.context.view import View


class PruningManager(Manager):
    """Past the high mark, cuts to the low mark. Both are percentages, and default to the admin's."""

    high_mark: int | None = Field(None, ge=10, le=100)
    low_mark: int | None = Field(None, ge=5, le=95)

    def propose(self, view: View, host: Host) -> Edit | None:
        limits = replace(host.limits, **self.model_dump(include={"high_mark", "low_mark"}, exclude_none=True))
        high, low, draft = limits.high_tokens, limits.low_tokens, shrinking.Draft(view, host)
        if draft.tokens <= high:
            return None
        rule = f"{draft.tokens:,} tokens passed the high mark of {high:,}"
        draft.shrink([shrinking.remove_old_notes, shrinking.mask_old_results], lambda: draft.tokens <= low)

        # What follows costs the model more, so each part starts only if the next Edit would come soon.
        soon = (low + high) // 2
        if draft.tokens > soon:
            ways = [shrinking.remove_old_calls, shrinking.mask_old_answers]
            draft.shrink(ways, lambda: draft.tokens <= low)
        draft.shrink([shrinking.mask_used_results], lambda: draft.tokens <= soon)
        if draft.tokens > soon:
            draft.shrink(
                [shrinking.reduce_old_answers_to_citations, shrinking.remove_old_turns],
                lambda: draft.tokens <= low or shrinking.old_turns_are_few(draft),
            )
        return draft.edit(rule)
