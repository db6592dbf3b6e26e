"""The messages that older GenAI instrumentation sends as span events."""

from typing import Any

from traces.conventions.values import first, parsed
from traces.formats import scalars
from traces.formats.record import Attributes, SpanRecord

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_BODIES = ("gen_ai.event.content", "body", "event.body")


def messages(record: SpanRecord) -> tuple[list[Attributes], list[Attributes]]:
    """The input messages and the output messages, each with a role."""
    inputs, outputs = [], []
    for name, attributes in _named(record):
        if name in _ROLES:
            inputs.append({"role": _ROLES[name], **_body(attributes)})
        elif name == "gen_ai.choice":
            outputs.append({"role": "assistant", **_choice(_body(attributes))})
        elif body := scalars.mapping(attributes.get("body")):  # as AWS's distribution logs a whole call
            inputs += scalars.objects(scalars.mapping(body.get("input")).get("messages"))
            outputs += scalars.objects(scalars.mapping(body.get("output")).get("messages"))
    return inputs, outputs


def _named(record: SpanRecord) -> list[tuple[Any, Attributes]]:
    events = [(event.get("name"), scalars.mapping(event.get("attributes"))) for event in record.events]
    # Logfire puts the same events in one attribute.
    listed = scalars.objects(parsed(record.attributes.get("events")))
    return events + [(scalars.text(event.get("event.name")), event) for event in listed]


def _body(attributes: Attributes) -> Attributes:
    body = parsed(first(attributes, *_BODIES))
    if isinstance(body, dict):
        return body
    fields = {key: value for key, value in attributes.items() if "." not in key}
    if body is not None:
        fields.setdefault("content", body)
    return {key: _structured(value) for key, value in fields.items()}


def _choice(body: Attributes) -> Attributes:
    message = body.get("message")
    if isinstance(message, dict) and ("content" in message or "tool_calls" in message):
        return message
    return {("content" if key == "message" else key): value for key, value in body.items()}


def _structured(value: Any) -> Any:
    inner = parsed(value)
    return inner if isinstance(inner, list | dict) else value
