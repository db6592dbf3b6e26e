"""Keeps the processes of `up` running. Each is a fork, so the code is loaded once and its memory shared."""

import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType

from setproctitle import setproctitle

from alyxlite.embedded import processes, servers
from alyxlite.environment import SetupError

PREFIX = "role-"
RESTART_SECONDS = 2  # the least time between two starts of one process
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True)
class Role:
    name: str
    title: str  # what `ps` shows: the command that would run it alone
    run: Callable[[], None]


def stop_roles() -> None:
    """Also those that a killed supervisor left behind."""
    processes.stop(processes.names(PREFIX))


class Supervisor:
    def __init__(self, roles: Iterable[Role], embedded: Iterable[ModuleType], say: Callable[[str], None]):
        self.roles, self.embedded, self.say = list(roles), list(embedded), say
        self.pids: dict[str, int] = {}
        self.started: dict[str, float] = {server.NAME: 0 for server in self.embedded}

    def tend(self) -> None:
        """Start whatever is not running."""
        for server in self.embedded:
            if self._is_due(server.NAME):
                try:
                    servers.revive(server, self.say)
                except (SetupError, OSError) as error:
                    self.say(str(error))
        for role in self.roles:
            name = PREFIX + role.name
            if self._is_due(name):
                if name in self.pids:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(self.pids[name], signal.SIGKILL)  # a dead worker's slots
                self.pids[name] = _fork(role)
                processes.remember(name, self.pids[name])

    def _is_due(self, name: str) -> bool:
        if processes.find(name):
            return False
        if name in self.started:
            if time.monotonic() - self.started[name] < RESTART_SECONDS:
                return False
            self.say(f"{name.removeprefix(PREFIX)} stopped; starting it again")
        self.started[name] = time.monotonic()
        return True


def _fork(role: Role) -> int:
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        setproctitle(f"alyxlite {role.title}")
        role.run()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)  # never unwind into the supervisor's own clean-up
