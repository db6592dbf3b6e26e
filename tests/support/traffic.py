"""Spans sent, uploaded and counted through a stack's HTTP API."""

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


def upload_span(stack, project):
    files = {"file": ("spans.json", json.dumps(one_span()))}
    upload_id = stack.post(f"/api/v1/projects/{project}/uploads", files=files).json()["id"]

    def ended():
        upload = stack.get(f"/api/v1/uploads/{upload_id}").json()
        return upload["status"] in ("done", "failed") and upload

    return wait_for(ended)
