"""`alyxlite doctor`: checks each part of the set-up, and says what to do about one that fails."""

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from importlib.metadata import version

import click

from alyxlite import folders, health
from alyxlite.cli.setup import database, django_ready, open_data_folder
from alyxlite.embedded import valkey
from alyxlite.environment import SetupError

LEAST_FREE_BYTES = 10**9


def data_folder() -> str:
    open_data_folder()
    free = shutil.disk_usage(folders.data_dir()).free
    found = f"{folders.data_dir()}, {free / 1e9:,.1f} GB free"
    if free < LEAST_FREE_BYTES:
        raise SetupError(f"{found}. Free some space: Postgres stops when the disk is full.")
    return found


def cache_folder() -> str:
    cache = folders.cache_dir()
    nearest = next(path for path in (cache, *cache.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise SetupError(f"{cache} cannot be written. Set ALYXLITE_CACHE_DIR to another folder.")
    return str(cache)


def postgres() -> str:
    with database() as connection:
        release, encoding, has_vector, has_lz4 = connection.execute(
            """SELECT current_setting('server_version'), current_setting('server_encoding'),
                      EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector'),
                      EXISTS (SELECT FROM pg_settings
                              WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals))"""
        ).fetchone()
    needs = {"the UTF8 encoding": encoding == "UTF8", "the pgvector extension": has_vector, "lz4": has_lz4}
    if lacking := [need for need, is_met in needs.items() if not is_met]:
        raise SetupError(f"Postgres {release} lacks {' and '.join(lacking)}. Use a server with them.")
    return f"Postgres {release}, with pgvector and lz4"


def redis() -> str:
    if not valkey.answers(os.environ["ALYXLITE_REDIS_URL"]):
        raise SetupError("It does not answer. Check ALYXLITE_REDIS_URL and its password.")
    return "answers"


def workers() -> str:
    silent = health.silent()
    if len(silent) == len(health.ROLES) or silent == ["Redis"]:
        return "not running; `alyxlite up` starts them"
    if silent:
        raise SetupError(f"Nothing is heard from {' or '.join(silent)}. Start it, or read its log.")
    return "chat, imports and the sweeper are running"


def model() -> str:
    from django.db import Error

    from agent.llm.choice import choose, problem_with

    try:
        choice = choose()
        problem = problem_with(choice.model)
    except Error:
        return "not checked: its settings are in the database, which `alyxlite up` prepares"
    if problem:
        raise SetupError(problem)
    if choice.is_local:
        return f"{choice.label}, local. A small model answers weakly; a provider's key gives better answers."
    return f"{choice.label}. To call it, use the “test connection” action in admin."


def passes(name: str, check: Callable[[], str]) -> bool:
    try:
        click.echo(f"{click.style('ok  ', fg='green')}  {name:<13} {check()}")
    except SetupError as error:
        click.echo(f"{click.style('FAIL', fg='red')}  {name:<13} {error}")
        return False
    return True


@click.command()
def doctor() -> None:
    """Check the folders, settings, database, Redis, workers and model."""
    click.echo(f"alyxlite {version('alyxlite')}")
    with ExitStack() as cleanup:

        def settings() -> str:
            cleanup.enter_context(django_ready(migrated=False))
            return "valid"

        # Each of the first three is needed by what follows it.
        first = {"Data folder": data_folder, "Cache folder": cache_folder, "Settings": settings}
        rest = {"Database": postgres, "Redis": redis, "Workers": workers, "Model": model}
        if not all(passes(*check) for check in first.items()) or False in [passes(*c) for c in rest.items()]:
            raise SystemExit(1)
