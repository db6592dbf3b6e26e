"""What every manager is: its configuration, its activation rules, and one function."""

from abc import abstractmethod

from pydantic import BaseModel, ConfigDict, Field

from agent.context.events import Event, Item
from agent.context.host import Host, request_tokens
from agent.context.view import View, groups


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Activation(Config):
    tokens_exceed: int | None = Field(None, ge=0)
    message_count_exceed: int | None = Field(None, ge=0)

    def fired(self, view: View, host: Host) -> list[str] | None:
        """The rules in words if all of them hold, else None. With no rules a manager always runs."""
        if self.tokens_exceed is None and self.message_count_exceed is None:
            return []
        rules = [
            ("tokens_exceed", self.tokens_exceed, request_tokens(view, host)),
            ("message_count_exceed", self.message_count_exceed, len(view.messages)),
        ]
        if any(limit is not None and value <= limit for _, limit, value in rules):
            return None
        return [f"{name}: {value:,} > {limit:,}" for name, limit, value in rules if limit is not None]


class Manager(Config):
    """A subclass's fields are its `config` in a template."""

    activation: Activation = Activation.model_validate({})

    @abstractmethod
    def propose(self, view: View, host: Host) -> Event | None:
        """An Edit, a note to add, or None to change nothing."""


def older_than(view: View, keep: int, *, at_least: bool) -> list[Item]:
    """What precedes the newest `keep` messages, except the question being answered.

    A cut between a call and its results moves back if `at_least` that many must stay, else forward.
    The newest call and its results stay either way, or the model would never see them.
    """
    units, messages, kept = groups(view.items), {item.seq for item in view.messages}, 0
    while units:
        count = sum(item.seq in messages for item in units[-1])
        if kept and (kept >= keep if at_least else kept + count > keep or kept == keep):
            break
        kept += count
        units.pop()
    question = view.question
    return [item for unit in units for item in unit if item != question]
