"""Connects to PostgreSQL, directly or through a pooler such as PgBouncer."""

from typing import Any, Self

import psycopg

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


def connect(database_url: str) -> DriverConnection:
    """Open a connection. libpq reads the URL itself, so whatever psql takes works here."""
    return DriverConnection.connect(database_url, **CONNECT_OPTIONS)
