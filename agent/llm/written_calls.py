"""Makes the call that a small model wrote out in its text, where its server saw none."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from agent.context.events import Call
from agent.llm.exchange import Reply, Request, new_call_id

WRITTEN_CALL = re.compile(r'\{\s*"name":\s*"(\w+)",\s*"arguments":\s*(?=\{)')


def with_written_call(reply: Reply, request: Request) -> Reply:
    """The text is kept. A reply that ran to its limit is going round in circles, and is left to end."""
    if reply.calls or reply.cut_off or request.must_answer:
        return reply
    offered = {tool["name"] for tool in request.tools}
    made = {call.signature for item in request.items for call in item.calls}
    for written in WRITTEN_CALL.finditer(reply.text):
        if written[1] in offered:
            with suppress(ValueError, RecursionError):
                _, end = json.JSONDecoder().raw_decode(reply.text, written.end())
                call = Call(new_call_id(), written[1], reply.text[written.end() : end])
                if call.signature not in made:  # or else it only tells what it did
                    return replace(reply, calls=(call,), native="")
    return reply
