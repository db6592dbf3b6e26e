"""The database and Redis that a command uses: the user's own, or embedded ones shared by every command."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from types import ModuleType

from alyxlite import environment, folders
from alyxlite.embedded import locks, ports, postgres, processes, valkey
from alyxlite.environment import SetupError

SERVERS: dict[str, ModuleType] = {"ALYXLITE_DATABASE_URL": postgres, "ALYXLITE_REDIS_URL": valkey}
START_SECONDS = 600  # replaying the log after a crash during a large import takes minutes


def port_of(server: ModuleType) -> int:
    """The same port from one start to the next, so that running clients find a restarted server."""
    record = folders.private("run") / f"{server.NAME}.port"
    if not record.exists():
        folders.write_whole(record, str(ports.unused()))
    return int(record.read_text())


def address_of(server: ModuleType) -> str:
    return str(server.url(port_of(server)))


def embedded() -> dict[str, ModuleType]:
    """The servers that the user has not replaced with their own, by their variable."""
    return {variable: server for variable, server in SERVERS.items() if not environment.text(variable)}


def revive(server: ModuleType, say: Callable[[str], None]) -> None:
    with locks.exclusive(folders.private("run") / "start.lock"):
        if not processes.find(server.NAME):
            server.start(port_of(server), say)


def _start(server: ModuleType, say: Callable[[str], None]) -> None:
    if not processes.find(server.NAME):
        if not ports.is_free(port_of(server)):
            (folders.private("run") / f"{server.NAME}.port").unlink()
        server.start(port_of(server), say)


def _await(server: ModuleType) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not server.answers(address_of(server)):
        if not processes.find(server.NAME) or time.monotonic() > deadline:
            raise SetupError(
                f"The embedded {server.NAME} did not start:\n{processes.last_words(server.NAME)}"
            )
        time.sleep(0.03)


def stop_everything() -> None:
    processes.stop([name for name in processes.names() if name not in (postgres.NAME, valkey.NAME)])
    valkey.stop()
    postgres.stop()


@contextmanager
def running(
    wanted: dict[str, ModuleType], say: Callable[[str], None], *, as_owner: bool = False
) -> Iterator[None]:
    """Start or join the servers and export their addresses. Their owner, or the last to leave, stops them."""
    run = folders.private("run")
    with ExitStack() as cleanup:
        with locks.exclusive(run / "start.lock"):
            users = cleanup.enter_context(closing(locks.Claim(run / "users.lock")))
            # A second Postgres on one cluster would destroy it, and another container's cannot be seen.
            if not users.take() and postgres in wanted.values() and not processes.find(postgres.NAME):
                raise SetupError(
                    f"Another alyxlite command is using {folders.data_dir()}, but its database is not "
                    "running here. Try again when it has ended, or run this command in the same container."
                )
            users.share()
            cleanup.callback(_leave, users, as_owner)
            for server in wanted.values():
                _start(server, say)
            for variable, server in wanted.items():
                _await(server)
                os.environ[variable] = address_of(server)
        yield


def _leave(users: locks.Claim, as_owner: bool) -> None:
    with locks.exclusive(folders.private("run") / "start.lock"):
        if as_owner or users.take():
            stop_everything()
        users.close()
