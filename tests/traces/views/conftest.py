"""A project with the shop's traces, and a logged-in member to open its pages."""

import pytest

from tests.support import shop_traces
from traces import ingest
from traces.formats import otlp


@pytest.fixture
def load(project):
    return lambda spans: ingest.store(project.pk, otlp.read_json(shop_traces.as_otlp(spans)))


@pytest.fixture
def visit(client, user, project):
    client.force_login(user)
    return lambda path="", **parameters: client.get(f"/p/{project.slug}/{path}", parameters)


@pytest.fixture
def shop(load):
    load(shop_traces.shop())
