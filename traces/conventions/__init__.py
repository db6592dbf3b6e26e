"""Gives the attributes of every tracing convention one meaning. Nothing here knows Django."""

from traces.conventions.contents import Content, Document, RaisedException, content
from traces.conventions.meanings import Meaning, meaning
from traces.conventions.messages import Message, ToolCall

__all__ = ["Content", "Document", "Meaning", "Message", "RaisedException", "ToolCall", "content", "meaning"]
