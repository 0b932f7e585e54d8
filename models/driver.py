"""Connects to PostgreSQL, directly or through a pooler such as PgBouncer."""

from typing import Any, Self

import psycopg
from psycopg import errors, generators, pq

from models.base import CONNECT_OPTIONS


class DriverConnection(psycopg.Connection[Any]):
    """Prepares statements only if the server's session is its own.

    A pooler lends each transaction whichever session is free. There, the name of a prepared
    statement may be unknown, or stand for the statement of another client.
    """

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        connection = super().connect(conninfo, **options)
        [(process_id,)] = connection.execute("SELECT pg_backend_pid()").fetchall()
        if process_id != connection.info.backend_pid:  # A pooler makes one up for its greeting.
            connection.prepare_threshold = None
        connection.rollback()
        return connection

    def begin_with(self, select: str) -> list[bytes | None]:
        """Begin a transaction and read one row, in one round trip. The values are not parsed."""
        result = self._send(f"BEGIN; {select}")
        return [result.get_value(0, column) for column in range(result.nfields)]

    def rollback(self) -> None:
        """Roll back, and keep the prepared statements unless one has failed.

        psycopg drops them at every rollback. That is needed only after an error: once a migration
        has added a column, a prepared `SELECT *` fails until it is prepared anew.
        """
        if self.pgconn.transaction_status == pq.TransactionStatus.INTRANS:
            self._send("ROLLBACK")
        else:
            super().rollback()

    def _send(self, statements: str) -> pq.abc.PGresult:
        with self.lock:
            self.pgconn.send_query(statements.encode())
            results: list[pq.abc.PGresult] = self.wait(generators.execute(self.pgconn))
        for result in results:
            if result.status == pq.ExecStatus.FATAL_ERROR:
                raise errors.error_from_result(result)
        return results[-1]


def connect(database_url: str) -> DriverConnection:
    """Open a connection. libpq reads the URL itself, so whatever psql takes works here."""
    return DriverConnection.connect(database_url, **CONNECT_OPTIONS)
