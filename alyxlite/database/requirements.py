"""What alyxlite needs of a Postgres server that it did not set up itself."""

from typing import Any

import psycopg

from alyxlite.environment import SetupError


def check(connection: Any) -> None:
    """Changes nothing. Asked before migrating, which would otherwise stop half way."""
    release, encoding, has_vector, has_lz4 = connection.execute(
        """SELECT current_setting('server_version'), current_setting('server_encoding'),
                  EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector'),
                  EXISTS (SELECT FROM pg_settings
                          WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals))"""
    ).fetchone()
    needs = {"the UTF8 encoding": encoding == "UTF8", "the pgvector extension": has_vector, "lz4": has_lz4}
    if lacking := [need for need, is_met in needs.items() if not is_met]:
        raise SetupError(
            f"Postgres {release} lacks {' and '.join(lacking)}. Use a server and a database that have UTF8, "
            "pgvector and lz4, or unset ALYXLITE_DATABASE_URL."
        )
    try:
        # Tried, not read from the catalogue: hosted servers grant it in ways of their own.
        with connection.transaction(force_rollback=True):
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except psycopg.errors.InsufficientPrivilege:
        raise SetupError(
            f"The user {connection.info.user} may not add pgvector to the database {connection.info.dbname}. "
            "Have a superuser run `CREATE EXTENSION vector` in it, once."
        ) from None
