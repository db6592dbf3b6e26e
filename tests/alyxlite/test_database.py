"""The connection pool after the server has dropped its connections."""

from django.db import connection


def test_the_first_query_after_every_connection_was_dropped_succeeds(transactional_db):
    connection.close()
    pooled = [connection.pool.getconn() for _ in range(8)]
    for other in pooled[1:]:
        pooled[0].execute("SELECT pg_terminate_backend(%s, 5000)", [other.info.backend_pid])
    for each in reversed(pooled):
        connection.pool.putconn(each)
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
        assert cursor.fetchone() == (1,)
