"""The product's main jobs, done through a stack's HTTP API."""

import json
import secrets

from tests.support.stack import wait_for


def one_span():
    span = {
        "traceId": secrets.token_hex(16),
        "spanId": secrets.token_hex(8),
        "name": "lookup_order",
        "startTimeUnixNano": "1700000000000000000",
        "endTimeUnixNano": "1700000001000000000",
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def send_span(stack, project):
    return stack.post("/v1/traces", json=one_span(), headers={"x-project": project})


def count_spans(stack, project):
    return stack.get(f"/api/v1/projects/{project}").json()["spans"]


def outcome(stack, path, seconds=60):
    def ended():
        state = stack.get(path).json()
        return state if state["status"] in ("done", "failed") else None

    return wait_for(ended, seconds)


def upload_span(stack, project):
    files = {"file": ("spans.json", json.dumps(one_span()))}
    upload = stack.post(f"/api/v1/projects/{project}/uploads", files=files).json()
    return outcome(stack, f"/api/v1/uploads/{upload['id']}")


def ask(stack, project, question, seconds=60):
    conversation = stack.post(f"/api/v1/projects/{project}/conversations", json={}).json()
    turn = stack.post(f"/api/v1/conversations/{conversation['id']}/turns", json={"question": question}).json()
    return outcome(stack, f"/api/v1/turns/{turn['id']}", seconds)
