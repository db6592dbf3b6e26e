"""One made-up trace, written in each format that can be imported.

An agent calls a model (40 tokens in, 4 out) and then a tool, which fails.
"""

import base64
import csv
import io
import json
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from traces import formats

TRACE = "0af7651916cd43dd8448eb211c80319c"
START = 1_790_000_000  # seconds; each span lasts two


class Step(NamedTuple):
    id: str
    parent: str | None
    name: str
    kind: str
    input: str
    error: str = ""

    @property
    def attributes(self):
        usage = {"llm.token_count.prompt": 40, "llm.token_count.completion": 4} if self.kind == "llm" else {}
        return {"openinference.span.kind": self.kind.upper(), "input.value": self.input, **usage}

    @property
    def status(self):
        return "ERROR" if self.error else "OK"


ROOT = "00f067aa0ba902b7"
STEPS = [
    Step(ROOT, None, "support", "agent", "Where is my café order?"),
    Step("b7ad6b7169203331", ROOT, "chat", "llm", 'Answer, "briefly"'),
    Step("53995c3f42cd8ad8", ROOT, "lookup", "tool", "A123456", "timed out"),
]


def iso(offset=0):
    return datetime.fromtimestamp(START + offset, UTC).isoformat().replace("+00:00", "Z")


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_base64(hex_id):
    return base64.b64encode(bytes.fromhex(hex_id)).decode()


def as_uuid(hex_id):
    """They differ only in their second half, as those made in one millisecond do."""
    return hex_id and f"019c5e97-dbf1-7013-{hex_id[:4]}-{hex_id[4:]}"


def otlp_span(step, spell=str):
    values = {str: "stringValue", int: "intValue"}
    return {
        "traceId": spell(TRACE),
        "spanId": spell(step.id),
        "parentSpanId": spell(step.parent or ""),
        "name": step.name,
        "startTimeUnixNano": str(START * 10**9),
        "endTimeUnixNano": str((START + 2) * 10**9),
        "attributes": [{"key": k, "value": {values[type(v)]: str(v)}} for k, v in step.attributes.items()],
        "status": {"code": 2 if step.error else 1, "message": step.error},
    }


def otlp_request(spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}]}
    return {
        "resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "sdk"}, "spans": spans}]}]
    }


def protobuf(steps=STEPS):
    request = otlp_request([otlp_span(step, as_base64) for step in steps])
    return ParseDict(request, ExportTraceServiceRequest()).SerializeToString()


def tempo():
    spans = [otlp_span(step, as_base64) for step in STEPS]
    return {"batches": [{"instrumentationLibrarySpans": [{"spans": spans}]}]}


def jaeger_span(step):
    tags = step.attributes | ({"error": True, "otel.status_description": step.error} if step.error else {})
    return {
        "traceID": TRACE.lstrip("0"),
        "spanID": step.id,
        "operationName": step.name,
        "references": [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": step.parent}]
        if step.parent
        else [],
        "startTime": START * 10**6,
        "duration": 2 * 10**6,
        "tags": [{"key": key, "value": value} for key, value in tags.items()],
        "processID": "p1",
    }


def jaeger(spans):
    return {"data": [{"traceID": TRACE, "spans": spans, "processes": {"p1": {"serviceName": "shop"}}}]}


def zipkin(step, version=2):
    tags = {k: str(v) for k, v in step.attributes.items()} | ({"error": step.error} if step.error else {})
    span = {"traceId": TRACE, "id": step.id, "parentId": step.parent, "name": step.name}
    if version == 2:
        return span | {"timestamp": START * 10**6, "duration": 2 * 10**6, "localEndpoint": {}, "tags": tags}
    marks = [
        {"timestamp": (START + offset) * 10**6, "value": mark} for offset, mark in ((0, "sr"), (2, "ss"))
    ]
    return span | {
        "annotations": marks,
        "binaryAnnotations": [{"key": k, "value": v} for k, v in tags.items()],
    }


def console(step):
    return {
        "name": step.name,
        "context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{step.id}", "trace_state": "[]"},
        "kind": "SpanKind.INTERNAL",
        "parent_id": step.parent and f"0x{step.parent}",
        "start_time": iso(),
        "end_time": iso(2),
        "status": {"status_code": step.status, "description": step.error},
        "attributes": step.attributes,
    }


def javascript_console(step):
    parent = f"{{ traceId: '{TRACE}', spanId: '{step.parent}' }}" if step.parent else "undefined"
    return f"""Listening on port 3000
{{
  resource: {{ attributes: {{ 'process.command_args': [Array] }} }},
  traceId: '{TRACE}',
  parentSpanContext: {parent},
  name: '{step.name}',
  id: '{step.id}',
  kind: 0,
  timestamp: {START * 10**6},
  duration: 2000000.25,
  attributes: {step.attributes!r},
  status: {{ code: {2 if step.error else 1}, message: `{step.error}` }},
  events: []
}}
"""


def frame_row(step):
    return {
        "name": step.name,
        "span_kind": step.kind.upper(),
        "parent_id": step.parent,
        "start_time": iso().replace("T", " "),
        "end_time": iso(2).replace("T", " "),
        "status_code": step.status,
        "status_message": step.error,
        "events": [{"name": "retry", "timestamp": iso(1)}],
        "context.span_id": step.id,
        "context.trace_id": TRACE,
        "attributes.input.value": step.input,
        "attributes.llm.token_count.prompt": 40.0 if step.kind == "llm" else None,
        "attributes.llm.token_count.completion": 4.0 if step.kind == "llm" else None,
        "attributes.llm.input_messages": [{"message.role": "user", "message.content": step.input}],
    }


def table(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def parquet():
    frame = pa.Table.from_pylist([frame_row(step) for step in STEPS])
    frame = frame.set_column(3, "start_time", pa.array([START * 10**9] * 3, pa.timestamp("ns", "UTC")))
    pq.write_table(frame, file := io.BytesIO())
    return file.getvalue()


def observation(step):
    return {
        "id": as_uuid(step.id),
        "traceId": TRACE,
        "parentObservationId": as_uuid(step.parent),
        "type": step.kind.upper().replace("LLM", "GENERATION"),
        "name": step.name,
        "startTime": iso(),
        "endTime": iso(2),
        "level": "ERROR" if step.error else "DEFAULT",
        "statusMessage": step.error,
        "input": json.dumps(step.input),
        "usageDetails": json.dumps(
            {"input": 10, "input_cache_read": 30, "output": 4} if step.kind == "llm" else {}
        ),
    }


def run(step):
    return {
        "id": as_uuid(step.id),
        "parent_run_id": as_uuid(step.parent),
        "name": step.name,
        "run_type": step.kind,
        "start_time": iso().removesuffix("Z"),
        "end_time": iso(2).removesuffix("Z"),
        "inputs": step.input,
        "outputs": {"llm_output": {"token_usage": {"prompt_tokens": 40, "completion_tokens": 4}}},
        "error": step.error or None,
    }


def multipart():
    def part(name, value):
        return f'--cut\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{json.dumps(value)}\r\n'

    runs = [run(step) for step in STEPS]
    apart = [{key: each.pop(key) for key in ("inputs", "outputs")} for each in runs]
    parts = [
        part(f"post.{each['id']}", each)
        + "".join(part(f"post.{each['id']}.{k}", v) for k, v in fields.items())
        for each, fields in zip(runs, apart, strict=True)
    ]
    return "".join(parts) + "--cut--\r\n"


def mlflow_span(step, version=3):
    values = {"mlflow.spanType": step.kind.upper(), "mlflow.spanInputs": step.input}
    if version == 2:
        values["mlflow.spanOutputs"] = {"usage": {"prompt_tokens": 40, "completion_tokens": 4}}
        return console(step) | {"attributes": {key: json.dumps(value) for key, value in values.items()}}
    if step.kind == "llm":
        values["mlflow.chat.tokenUsage"] = {"input_tokens": 40, "output_tokens": 4}
    return {
        "trace_id": as_base64(TRACE),
        "span_id": as_base64(step.id),
        "parent_span_id": step.parent and as_base64(step.parent),
        "name": step.name,
        "start_time_unix_nano": START * 10**9,
        "end_time_unix_nano": (START + 2) * 10**9,
        "status": {"code": f"STATUS_CODE_{step.status}", "message": step.error},
        "attributes": {key: json.dumps(value) for key, value in values.items()},
    }


def nested(step):
    return {
        "span_id": int(step.id, 16),
        "span_name": step.name,
        "timestamp": iso(),
        "duration": "PT2S",
        "status_code": step.status.title(),
        "status_message": step.error,
        "span_attributes": step.attributes,
        "child_spans": [nested(child) for child in STEPS if child.parent == step.id],
    }


def _each(write, *args):
    return [write(step, *args) for step in STEPS]


_FILES = {
    "otlp.json": otlp_request(_each(otlp_span)),
    "otlp-array.json": [otlp_request([span]) for span in _each(otlp_span, as_base64)],
    "otlp.jsonl": lines(otlp_request([span]) for span in _each(otlp_span)),
    "otlp.pb": protobuf(),
    "collector.pb": b"".join(len(data := protobuf([step])).to_bytes(4) + data for step in STEPS),
    "tempo.json": tempo(),
    "tempo-v2.json": {"trace": otlp_request(_each(otlp_span, as_base64)), "metrics": {}},
    "jaeger.json": jaeger(_each(jaeger_span)),
    "jaeger-v3.json": {"result": otlp_request(_each(otlp_span))},
    "zipkin.json": [_each(zipkin)],
    "zipkin-v1.json": _each(zipkin, 1),
    "console.log": "".join(f"[INFO] working\n{json.dumps(span, indent=4)}\n" for span in _each(console)),
    "javascript-console.log": "".join(_each(javascript_console)),
    "phoenix.jsonl": lines(_each(frame_row)),
    "phoenix-columns.json": {name: {s.id: frame_row(s)[name] for s in STEPS} for name in frame_row(STEPS[0])},
    "phoenix-split.json": {
        "columns": [*frame_row(STEPS[0])],
        "data": [[*frame_row(s).values()] for s in STEPS],
    },
    "phoenix.csv": table(_each(frame_row)),
    "phoenix.parquet": parquet(),
    "phoenix-rest.json": {
        "data": [span | {"id": "U3Bhbjox"} for span in _each(console)],
        "next_cursor": None,
    },
    "langfuse.json": {"trace": {"id": TRACE, "sessionId": "s-1"}, "observations": _each(observation)},
    "langfuse.jsonl": lines(_each(observation)),
    "langfuse.csv": table(_each(observation)),
    "langsmith.jsonl": lines(_each(run)),
    "langsmith-nested.json": run(STEPS[0]) | {"child_runs": _each(run)[1:]},
    "langsmith.multipart": multipart(),
    "mlflow-2.json": {"info": {"request_id": "r-1"}, "data": {"spans": _each(mlflow_span, 2)}},
    "mlflow-3.json": {"info": {"trace_id": f"tr-{TRACE}"}, "data": {"spans": _each(mlflow_span)}},
    "mlflow-search.csv": table(
        [{"trace_id": f"tr-{TRACE}", "trace_metadata": {}, "spans": _each(mlflow_span)}]
    ),
    "nested.json": {"trace_id": TRACE, "spans": [nested(STEPS[0])]},
}


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content, indent=1)).encode()


FILES = {name: as_bytes(content) for name, content in _FILES.items()}


def numbered(count, padding=""):
    """OTLP spans, each a trace of its own."""
    for number in range(1, count + 1):
        span = otlp_span(STEPS[0]._replace(id=f"{number:016x}", input=padding))
        yield span | {"traceId": f"{number:032x}"}


def read(content, **limits):
    """The records and the rejections of a file."""
    items = list(formats.read(io.BytesIO(as_bytes(content)), "sample", **limits))
    records = [item for item in items if isinstance(item, formats.SpanRecord)]
    return records, [item for item in items if isinstance(item, formats.Rejection)]
