"""The tables of the assistant."""

from agent.models.classifications import Batch, Classification
from agent.models.configuration import Assistant, ContextTemplate, LanguageModel, LearnedWindow
from agent.models.conversations import Conversation, Cursor, Entry, Handle, Memory
from agent.models.limits import LimitSet
from agent.models.runs import ModelCall, Run

__all__ = [
    "Assistant",
    "Batch",
    "Classification",
    "ContextTemplate",
    "Conversation",
    "Cursor",
    "Entry",
    "Handle",
    "LanguageModel",
    "LearnedWindow",
    "LimitSet",
    "Memory",
    "ModelCall",
    "Run",
]
