from django.db import connection

from tests.support.records import record
from traces import ingest, statistics


def value(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]


def test_statistics_are_refreshed_once_spans_have_stopped_arriving(transactional_db, project):
    planned = "SELECT reltuples FROM pg_class WHERE relname = 'traces_span'"
    ingest.store(project.id, [record(n, trace=n // 10 + 1) for n in range(1, 6_001)])
    value("SELECT pg_stat_force_next_flush()")
    statistics.sweep()
    statistics.sweep()
    assert value(planned) == 6_000
