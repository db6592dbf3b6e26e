"""Fixtures for the commands' tests."""

import secrets

import psycopg
import pytest

from tests.support.stack import Stack


@pytest.fixture
def own_database(stack, tmp_path):
    """Makes a set-up that has never been started, on an empty database in the stack's Postgres."""
    name = f"own_{secrets.token_hex(4)}"
    place = stack.database_url.partition("@")[2].removesuffix("/postgres")

    def make(options="", superuser=True):
        server.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}' {'SUPERUSER' if superuser else ''}")
        server.execute(f"CREATE DATABASE {name} OWNER {name} TEMPLATE template0 {options}")
        url = f"postgres://{name}:{name}@{place}/{name}"
        return Stack(tmp_path / name, env={"ALYXLITE_DATABASE_URL": url, "ALYXLITE_MODEL": "local"})

    with psycopg.connect(stack.database_url, autocommit=True) as server:
        yield make
        server.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        server.execute(f"DROP ROLE IF EXISTS {name}")
