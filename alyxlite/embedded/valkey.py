"""The embedded Valkey. It only wakes workers, so it keeps nothing on disk."""

from collections.abc import Callable

import redis

from alyxlite import folders
from alyxlite.embedded import conda, processes

NAME = "valkey"
SPECS = ("valkey-server >=8",)


def url(port: int) -> str:
    return f"redis://:{folders.secret('valkey-password')}@127.0.0.1:{port}/0"


def start(port: int, say: Callable[[str], None]) -> None:
    tools = conda.programs(folders.cache_dir(), NAME, SPECS, say)
    run = folders.private("run")
    # In a file, because other users can read a command line.
    settings = f'bind 127.0.0.1\nport {port}\nsave ""\nrequirepass {folders.secret("valkey-password")}\n'
    folders.write_whole(run / "valkey.conf", settings)
    processes.start(NAME, [tools / "valkey-server", "valkey.conf"], cwd=run)


def answers(address: str) -> bool:
    try:
        with redis.Redis.from_url(address, socket_connect_timeout=2, socket_timeout=2) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False


def stop() -> None:
    processes.stop([NAME])
