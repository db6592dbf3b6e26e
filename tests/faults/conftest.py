"""A stack with a single worker slot, whose processes these tests kill, freeze and restart."""

import subprocess

import pytest

from tests.support.conversations import Talk, send
from tests.support.records import record
from tests.support.scripts import UnreliableModel
from tests.support.stack import Stack, model_settings, wait_for


@pytest.fixture(scope="package")
def _server():
    with UnreliableModel(window=32_000) as server:
        yield server


@pytest.fixture
def unreliable(_server):
    _server.requests.clear()
    yield _server
    assert not _server.refusals


@pytest.fixture(scope="package")
def _stack(_server, tmp_path_factory):
    env = model_settings(_server, 32_000) | {"ALYXLITE_CHAT_SLOTS": "1"}
    with Stack(tmp_path_factory.mktemp("faults"), env=env) as running:
        running.slug = send(running, [record(n, at=n, input=f"text {n}") for n in range(1, 201)])
        yield running


@pytest.fixture
def fragile(_stack):
    wait_for(_stack.is_healthy)
    return _stack


@pytest.fixture
def talk(fragile):
    return Talk(fragile, fragile.slug)


@pytest.fixture
def second_worker(fragile):
    """Call it to start a worker in a process of its own."""
    started = []

    def start():
        command = [*fragile.command, "worker", "--queue", "chat", "--slots", "1"]
        started.append(subprocess.Popen(command, env=fragile.env, cwd=fragile.folder))

    yield start
    for worker in started:
        worker.terminate()
        worker.wait(60)
