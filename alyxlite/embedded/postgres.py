"""The embedded Postgres: creating its cluster, starting it, and recovering after a crash."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import psycopg

from alyxlite import folders
from alyxlite.embedded import conda, processes
from alyxlite.environment import SetupError

NAME = "postgres"
MAJOR = "18"  # a cluster's files belong to one major version
SPECS = (f"postgresql {MAJOR}.*", "pgvector >=0.8")
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",  # a socket's path is limited to about 100 bytes
    "max_connections": "200",
    "shared_buffers": "256MB",
    "work_mem": "32MB",
    "maintenance_work_mem": "256MB",
    "default_toast_compression": "lz4",
    "wal_level": "minimal",
    "max_wal_senders": "0",
    "wal_buffers": "16MB",
    "wal_init_zero": "off",
    "max_wal_size": "4GB",
    "checkpoint_timeout": "15min",
    "random_page_cost": "1.1",
    "jit": "off",
    "timezone": "UTC",
    "log_checkpoints": "off",
    "log_min_error_statement": "panic",  # statements hold users' traces
}


def url(port: int) -> str:
    return f"postgres://alyxlite:{folders.secret('postgres-password')}@127.0.0.1:{port}/postgres"


def programs(say: Callable[[str], None]) -> Path:
    cache = folders.cache_dir()
    if folders.is_root() and not all(p.stat().st_mode & 0o001 for p in (cache, *cache.parents) if p.exists()):
        cache = folders.SYSTEM_CACHE  # the user that Postgres runs as could not reach its programs
    return conda.programs(cache, NAME, SPECS, say)


def start(port: int, say: Callable[[str], None]) -> None:
    tools = programs(say)
    cluster = folders.private() / "postgres"
    if not cluster.exists():
        say("Creating the database")
        _create(tools, cluster)
    _check_major(cluster)
    _clear_remains(cluster)
    path, options = _entrance(cluster)
    # In the file that Postgres reads first, so that ALTER SYSTEM can override any of them.
    (cluster / "postgresql.conf").write_text(
        "".join(f"{key} = '{value}'\n" for key, value in SETTINGS.items())
    )
    processes.start(NAME, [tools / "postgres", "-D", path, "-p", str(port)], **options)


def answers(address: str) -> bool:
    try:
        psycopg.connect(address, connect_timeout=5).close()
    except psycopg.OperationalError as error:
        if "password authentication failed" in str(error):
            raise SetupError(
                f"The database refuses the password in {folders.private('secrets')}. "
                "Put back the postgres-password file that belongs to this data folder."
            ) from None
        return False
    return True


def stop() -> None:
    processes.stop([NAME], signal.SIGINT, patience=60)  # SIGTERM would wait for every client to leave


def _create(tools: Path, cluster: Path) -> None:
    """Made aside and then renamed, so that an interrupted first start leaves no half of a cluster."""
    draft = cluster.with_name("postgres.new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    path, options = _entrance(draft)
    password, writer = os.pipe()
    os.write(writer, folders.secret("postgres-password").encode())
    os.close(writer)
    os.fchown(password, options.get("user", -1), -1)
    command: list[str | Path] = [tools / "initdb", "-D", path, "-U", "alyxlite", "--auth=scram-sha-256"]
    command += [f"--pwfile=/dev/fd/{password}", "-E", "UTF8", "--locale=C"]
    command += ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    result = subprocess.run(command, capture_output=True, text=True, pass_fds=[password], **options)
    os.close(password)
    if result.returncode:
        raise SetupError(f"Could not create the database in {cluster}:\n{result.stderr.strip()}")
    draft.rename(cluster)


def _entrance(cluster: Path) -> tuple[str, dict[str, Any]]:
    """How a Postgres program names the cluster, and the subprocess options that it runs under."""
    options: dict[str, Any] = {"cwd": cluster, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    if not folders.is_root():
        return str(cluster), options
    if cluster.stat().st_uid == 0:
        nobody = pwd.getpwnam("nobody")
        for path in (*cluster.rglob("*"), cluster):
            os.lchown(path, nobody.pw_uid, nobody.pw_gid)
    owner = cluster.stat()
    options |= {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
    # It enters the cluster as root and then names it by where it stands, so the folders above,
    # with the secrets in them, stay closed to it.
    return "/proc/self/cwd" if psutil.LINUX else str(cluster), options


def _check_major(cluster: Path) -> None:
    found = (cluster / "PG_VERSION").read_text().strip()
    if found != MAJOR:
        raise SetupError(
            f"{cluster} was made by Postgres {found}, and this release runs Postgres {MAJOR}. Run "
            "`alyxlite backup` with the release that made it, then `alyxlite restore` into a new data folder."
        )


def _clear_remains(cluster: Path) -> None:
    """After kill -9, a busy backend or a lock file naming a reused process id would block the start."""
    lock = cluster / "postmaster.pid"
    if lock.exists():
        everything = psutil.process_iter(["name", "cwd"])
        processes.kill([p for p in everything if p.info["name"] == NAME and p.info["cwd"] == str(cluster)])
        lock.unlink(missing_ok=True)
