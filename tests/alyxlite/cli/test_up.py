"""`alyxlite up` with real processes: what it prints, what it refuses and what it survives."""

import re
import signal
import socket

import psutil
import psycopg
import pytest
import redis
import requests

from alyxlite.embedded import ports, processes
from tests.support.stack import Stack, wait_for
from tests.support.traffic import count_spans, send_span, upload_span


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A stack that may be harmed, in a folder whose path is too long for a Unix socket."""
    folder = tmp_path_factory.mktemp("up") / ("Zoë's long folder " * 8)
    with Stack(folder, env={"ALYXLITE_GRPC_PORT": str(ports.unused())}) as running:
        yield running


def survivors(family):
    return [process for process in family if processes.is_alive(process)]


def test_it_prints_a_login_link_that_works_and_how_to_send_traces(own):
    output = own.log.read_text()
    assert f"{own.url}/v1/traces" in output
    session = requests.Session()
    session.get(re.search(r"http://\S+/login/\S+", output)[0])
    assert session.get(f"{own.url}/account/", allow_redirects=False).status_code == 200


def test_grpc_listens_when_it_is_given_a_port(own):
    wait_for(lambda: not ports.is_free(int(own.env["ALYXLITE_GRPC_PORT"])))


def test_the_embedded_servers_need_a_password(own):
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(re.sub(r":\w+@", ":guess@", own.database_url))
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(re.sub(r":\w+@", "", own.redis_url)).ping()
    assert own.data.stat().st_mode & 0o077 == 0


def test_a_commit_is_on_disk(own):
    with psycopg.connect(own.database_url) as connection:
        found = connection.execute("SELECT current_setting('fsync'), current_setting('synchronous_commit')")
        assert found.fetchone() == ("on", "on")


def test_a_second_up_on_one_folder_is_refused(own):
    second = own.run("up", "--port", ports.unused())
    assert second.returncode == 1
    assert "already running" in second.stderr
    assert own.is_healthy()


def test_a_taken_port_is_named_before_anything_starts(tmp_path):
    stack = Stack(tmp_path)
    with socket.create_server(("127.0.0.1", stack.port)):
        result = stack.run("up", *stack.args)
    assert result.returncode == 1
    assert f"Port {stack.port} is already in use" in result.stderr
    assert not (stack.data / "postgres").exists()


def test_workers_go_on_after_redis_is_flushed(own):
    redis.Redis.from_url(own.redis_url).flushall()
    assert upload_span(own, "flushed")["status"] == "done"
    wait_for(own.is_healthy)


def test_every_child_that_is_killed_is_started_again(own):
    send_span(own, "killed").raise_for_status()
    roles = ("web", "chat", "imports", "sweeper", "postgres", "valkey")
    before = {role: own.pids(role)[0] for role in roles}
    for pid in before.values():
        psutil.Process(pid).kill()
    wait_for(lambda: all(own.pids(role) and pid not in own.pids(role) for role, pid in before.items()))
    wait_for(own.is_healthy)
    assert upload_span(own, "killed")["status"] == "done"
    assert count_spans(own, "killed") == 2


@pytest.mark.slow
def test_a_start_after_the_supervisor_alone_was_killed_replaces_its_orphans(own):
    orphans = [psutil.Process(pid) for role in ("web", "chat", "sweeper") for pid in own.pids(role)]
    own.process.kill()
    own.process.wait()
    own.start()
    assert survivors(orphans) == []
    assert upload_span(own, "orphans")["status"] == "done"


def test_a_start_after_everything_was_killed_has_every_acknowledged_span(own):
    send_span(own, "crash").raise_for_status()
    own.kill()
    own.start()
    assert count_spans(own, "crash") == 1


def test_ctrl_c_stops_everything(own):
    family = own.processes()[1:]
    own.process.send_signal(signal.SIGINT)
    assert own.process.wait(90) == 0
    assert survivors(family) == []
    assert "Traceback" not in own.log.read_text()


@pytest.mark.slow
def test_the_demo_is_there_when_healthy_and_stays_deleted(tmp_path):
    with Stack(tmp_path, demo=True) as stack:
        assert count_spans(stack, "demo") > 2000
        stack.delete("/api/v1/projects/demo").raise_for_status()
    with stack:
        assert stack.get("/api/v1/projects/demo").status_code == 404
