"""Refreshes the planner's statistics as soon as a burst of spans ends.

Autovacuum takes up to a minute, which is the minute in which somebody looks at a new upload. Until then
Postgres takes the project for nearly empty, and searches its text on one core.
"""

from django.db import connection

LEAST_CHANGES = 5_000
STALE = """
    SELECT n_mod_since_analyze FROM pg_stat_user_tables
    WHERE relid = 'traces_span'::regclass AND n_mod_since_analyze > greatest(%s, n_live_tup / 5)
"""
_seen: list[tuple[int]] = []


def sweep() -> None:
    """Waits until the count of changes stands still, so that it takes no time from ingest."""
    with connection.cursor() as cursor:
        cursor.execute(STALE, [LEAST_CHANGES])
        changes = cursor.fetchall()
        if changes and changes == _seen:
            cursor.execute("ANALYZE (SKIP_LOCKED) traces_span, traces_trace, traces_payload (id, project_id)")
        _seen[:] = changes
