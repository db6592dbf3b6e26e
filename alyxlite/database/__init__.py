"""The database backend that settings.py names, and how a process lets go of it."""


def close_database() -> None:
    """Leave no connection and no pool thread behind, before a fork or before the server stops."""
    from django.db import connection

    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]
