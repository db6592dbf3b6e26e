"""Made-up traces for the explorer's tests, as OTLP JSON: a shop's agent, and awkward shapes."""

import json

from tests.support.records import span_id, trace_id

START_NS = 1_740_830_400 * 10**9  # 2025-03-01 12:00 UTC
MARKUP = '<img src=x onerror="window.ran=1"></script><script>window.ran=1</script>'
SESSION = "chat/7 &?"


def pairs(values):
    kinds = {str: "stringValue", int: "intValue", float: "doubleValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in values.items()]


def span(trace, number, name, parent=None, kind="CHAIN", at=0, ms=100, attributes=(), **fields):
    start = START_NS + trace * 60 * 10**9 + at * 10**6
    return {
        "traceId": trace_id(trace),
        "spanId": span_id(number),
        "parentSpanId": span_id(parent) if parent else "",
        "name": name,
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + ms * 10**6),
        "attributes": pairs({"openinference.span.kind": kind, **dict(attributes)}),
        **fields,
    }


def said(question, answer):
    return {"input.value": question, "output.value": answer}


def as_otlp(spans):
    scope = {"scope": {"name": "shop.tracer"}, "spans": spans}
    resource = {"attributes": pairs({"service.name": "shop"})}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}).encode()


def model_call(trace, number):
    call = "llm.output_messages.0.message.tool_calls.0.tool_call"
    attributes = {
        "llm.model_name": "gpt-4o",
        "llm.token_count.prompt": 1200,
        "llm.token_count.completion": 34,
        "llm.input_messages.0.message.role": "system",
        "llm.input_messages.0.message.content": "You help with orders.",
        "llm.input_messages.1.message.role": "user",
        "llm.input_messages.1.message.content": "Where is my kettle?",
        "llm.output_messages.0.message.role": "assistant",
        f"{call}.id": "call-1",
        f"{call}.function.name": "lookup_order",
        f"{call}.function.arguments": '{"order": "A1"}',
    }
    return span(trace, number, "plan", number - 1, "LLM", 10, 300, attributes)


def shop():
    """Two turns of one session. In the second the tool fails, and documents are looked up."""
    session = {"session.id": SESSION, "user.id": "user-5", "shop.region": "north"}
    document = "retrieval.documents.0.document"
    found = {
        f"{document}.id": "returns.md",
        f"{document}.content": "Thirty days.",
        f"{document}.score": 0.875,
    }
    raised = {"exception.type": "TimeoutError", "exception.stacktrace": "File orders.py, line 9"}
    failure = {
        "status": {"code": 2, "message": "warehouse timed out"},
        "events": [{"name": "exception", "timeUnixNano": str(START_NS), "attributes": pairs(raised)}],
        "links": [{"traceId": trace_id(1), "spanId": span_id(0x13)}],
    }
    return [
        span(1, 0x11, "support", None, "AGENT", 0, 900, session | said("Where is my kettle?", "In Leeds.")),
        model_call(1, 0x12),
        span(1, 0x13, "lookup_order", 0x11, "TOOL", 320, 80, said("A1", "parcel is in Leeds")),
        span(
            2, 0x21, "support", None, "AGENT", 0, 7000, session | said("Can I return it?", "I cannot tell.")
        ),
        model_call(2, 0x22),
        span(2, 0x23, "search_policy", 0x21, "RETRIEVER", 315, 4, found),
        span(2, 0x24, "lookup_order", 0x21, "TOOL", 320, 6000, {"input.value": "A2"}, **failure),
    ]


def marked_up():
    """Markup wherever a span can hold text."""
    attributes = said(MARKUP, json.dumps({MARKUP: MARKUP})) | {MARKUP: MARKUP, "llm.token_count.prompt": 5}
    attributes |= dict.fromkeys(("session.id", "user.id", "llm.model_name"), MARKUP)
    return [span(3, 0x31, MARKUP, None, "LLM", attributes=attributes, status={"code": 2, "message": MARKUP})]


def damaged():
    """An orphan, a cycle, a child that starts long before its parent, and dropped attributes."""
    return [
        span(4, 0x41, "root", droppedAttributesCount=3),
        span(4, 0x42, "early", 0x41, at=-5000),
        span(4, 0x43, "lost", 0xFF),
        span(4, 0x44, "hen", 0x45),
        span(4, 0x45, "egg", 0x44),
    ]


def chain(length):
    """Each span is the child of the one before."""
    first = 0x100000
    return [
        span(5, first + n, f"step {n}", n and first + n - 1, at=n, ms=2 * (length - n)) for n in range(length)
    ]


def long_output(chars):
    half = "row of hay, " * (chars // 24)
    return [span(6, 0x61, "export", kind="TOOL", attributes=said("all", f"{half}the NEEDLE is here{half}"))]
