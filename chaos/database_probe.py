"""Reads what is committed, on its own connection, which it reopens after PostgreSQL is killed."""

import asyncio
from typing import Any, LiteralString

import psycopg


class DatabaseProbe:
    def __init__(self, database_url: str) -> None:
        self._url = database_url
        self._connection: psycopg.AsyncConnection | None = None
        self._turn = asyncio.Lock()

    async def first_row(self, sql: LiteralString, *values: object) -> tuple[Any, ...] | None:
        """Return the query's first row, or None while the database is down."""
        async with self._turn:
            try:
                if self._connection is None or self._connection.closed:
                    connect = psycopg.AsyncConnection.connect
                    self._connection = await connect(self._url, autocommit=True)
                return await (await self._connection.execute(sql, values)).fetchone()
            except psycopg.OperationalError:
                return None

    async def aclose(self) -> None:
        if self._connection:
            await self._connection.close()
