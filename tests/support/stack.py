"""A real `alyxlite up` in a folder of its own, and the means to drive it."""

import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from functools import partialmethod
from pathlib import Path

import psutil
import requests

from alyxlite.embedded import ports, processes

COMMAND = [sys.executable, "-m", "alyxlite"]


def model_settings(model, window=8192):
    return {
        "ALYXLITE_MODEL": "openai:scripted",
        "ALYXLITE_MODEL_BASE_URL": model.url,
        "ALYXLITE_CONTEXT_WINDOW": str(window),
    }


def wait_for(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s for {condition}"
        time.sleep(0.1)
    return value


class Stack:
    def __init__(self, folder, env=None, args=(), *, demo=False, command=COMMAND):
        self.folder, self.command = Path(folder), command
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data, self.log = self.folder / "data", self.folder / "up.log"
        self.port, self.key = ports.unused(), secrets.token_urlsafe(32)
        self.url = f"http://127.0.0.1:{self.port}"
        self.args = ["--port", str(self.port), *([] if demo else ["--no-demo"]), *args]
        self.env = {
            **{k: v for k, v in os.environ.items() if not re.match("ALYXLITE_(?!CACHE)|DJANGO_", k)},
            "ALYXLITE_DATA_DIR": str(self.data),
            "ALYXLITE_ADMIN_KEY": self.key,
            "ALYXLITE_TOKENIZER": "gpt2",
            **(env or {}),
        }
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()

    def start(self):
        with self.log.open("w") as log:
            command = [*self.command, "up", *self.args]
            self.process = subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=log, stderr=log)
        try:
            wait_for(lambda: "Ctrl-C" in self.log.read_text() or self.process.poll() is not None, 600)
            assert self.process.poll() is None, self.log.read_text()
            wait_for(self.is_healthy)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(90)

    def kill(self):
        """kill -9 of every process in the stack."""
        adopted = [psutil.Process(pid) for name in ("postgres", "valkey") for pid in self.pids(name)]
        processes.kill([*self.processes(), *adopted])
        self.process.wait()

    def processes(self):
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def is_healthy(self):
        try:
            return self.get("/healthz").ok
        except requests.ConnectionError:
            return False

    def request(self, method, path, *, headers=None, timeout=60, **options):
        headers = {"Authorization": f"Bearer {self.key}", **(headers or {})}
        return requests.request(method, self.url + path, headers=headers, timeout=timeout, **options)

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")
    delete = partialmethod(request, "DELETE")

    def pids(self, role):
        """Of web, chat, imports, sweeper, grpc, postgres, valkey or model: each, then its children."""
        run, found = self.data / "run", []
        for record in sorted([*run.glob(f"role-{role}*.pid"), *run.glob(f"{role}*.pid")]):
            pid = int(record.read_text().split()[0])
            with suppress(psutil.NoSuchProcess):
                found += [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
        return found

    def run(self, *arguments, timeout=300, **options):
        options = {"env": self.env, "cwd": self.folder, "capture_output": True, "text": True, **options}
        return subprocess.run([*self.command, *map(str, arguments)], timeout=timeout, **options)

    def login_link(self):
        return self.url + re.search(r"https?://[^/]+(/\S+)", self.run("login-link").stdout)[1]

    @property
    def database_url(self):
        own = self.env.get("ALYXLITE_DATABASE_URL")
        return own or "postgres://alyxlite:{}@127.0.0.1:{}/postgres".format(*self._server("postgres"))

    @property
    def redis_url(self):
        return self.env.get("ALYXLITE_REDIS_URL") or "redis://:{}@127.0.0.1:{}/0".format(
            *self._server("valkey")
        )

    def _server(self, name):
        return [(self.data / path).read_text() for path in (f"secrets/{name}-password", f"run/{name}.port")]
