"""alyxlite installed outside the checkout, and run as separate processes the way docker-compose.yml does."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import yaml

from alyxlite import folders
from alyxlite.embedded import conda
from tests.support.conversations import Talk
from tests.support.stack import Stack, model_settings, wait_for
from tests.support.traffic import count_spans, send_span, upload_span

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).resolve().parents[2]


def does_the_main_job(stack, model):
    model.respond = lambda request: (
        "Two." if request["messages"][-1]["role"] == "tool" else [("query_spans", {})]
    )
    send_span(stack, "shop").raise_for_status()
    assert upload_span(stack, "shop")["status"] == "done"
    assert count_spans(stack, "shop") == 2
    assert Talk(stack, "shop").ask("How many spans are there?")["answer"] == "Two."
    assert "lookup_order" in model.requests[-1]["messages"][-1]["content"]
    browser = requests.Session()
    browser.get(stack.login_link())
    assert "lookup_order" in browser.get(f"{stack.url}/p/shop/spans/").text
    assert browser.get(f"{stack.url}/static/chat.js").ok


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_does_the_main_job(source, tmp_path, model):
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT], check=True)
        (package,) = tmp_path.glob("*.whl")
    tools = tmp_path / "venv" / "bin"
    subprocess.run([sys.executable, "-m", "venv", tools.parent], check=True)
    subprocess.run([tools / "pip", "install", "-q", "-c", CHECKOUT / "constraints.txt", package], check=True)
    with Stack(tmp_path, env=model_settings(model), command=[tools / "alyxlite"]) as stack:
        does_the_main_job(stack, model)


def test_the_compose_file_is_valid():
    tools = conda.programs(folders.cache_dir(), "compose", ["docker-compose"], print)
    program = next(path for path in tools.parent.rglob("docker-compose") if path.is_file())
    subprocess.run([program, "config", "--quiet"], cwd=CHECKOUT, env={"POSTGRES_PASSWORD": "x"}, check=True)


def test_the_compose_commands_work_together_against_separate_servers(tmp_path, model, servers, settings):
    services = yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"]
    addresses = {"ALYXLITE_DATABASE_URL": settings.DATABASE_URL, "ALYXLITE_REDIS_URL": settings.REDIS_URL}
    first, second = (Stack(tmp_path, env=addresses | model_settings(model)) for _ in range(2))
    second.key = first.key
    # A later option wins, which keeps these two off the network and apart.
    webs = [
        [*services["web"]["command"], "--host", "127.0.0.1", "--port", str(s.port)] for s in (first, second)
    ]
    others = [services[name]["command"] for name in ("chat", "chat", "imports", "sweeper")]
    with ExitStack() as cleanup:
        for command in webs + others:
            process = cleanup.enter_context(subprocess.Popen([*first.command, *command], env=first.env))
            cleanup.callback(process.terminate)
        wait_for(lambda: first.is_healthy() and second.is_healthy(), 180)
        does_the_main_job(first, model)
        assert upload_span(second, "shop")["status"] == "done"
        assert Talk(second, "shop").ask("And now?")["status"] == "done"
        for name in ("chat", "imports", "sweeper"):
            check = services[name]["healthcheck"]["test"][2:]
            subprocess.run([sys.executable, *check], env=first.env, check=True)
    assert not (first.data / "postgres").exists()
