"""Builds the unique indexes of the ledger and the delivery book, even over duplicate rows.

A repair removes no row, so a plain index would be refused for ever. Each extra row gets a key of
its own instead, and the index holds for all the others, and for all that are to come.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from psycopg.errors import UniqueViolation
from psycopg.sql import SQL, Identifier, Literal
from sqlalchemy import Connection
from sqlalchemy.schema import CreateIndex

from models import db
from services.gate.gate_pool import Database

_BOOKS = ["ledger", "deliveries"]
_DEFINITION = re.compile(r"(.* ON (\S+) [^(]*)\((.*?)\)(.*?)( WHERE .*|)")


def build_missing(connection: Connection) -> list[str]:
    """Build the unique indexes that are missing, and return their names."""
    database = cast(Database, connection.connection.driver_connection)
    existing = _existing_indexes(database)
    missing = {
        str(index.name): str(CreateIndex(index).compile(connection))
        for book in _BOOKS
        for index in db.metadata.tables[book].indexes
        if index.unique and index.name not in existing
    }
    for definition in missing.values():
        _build(database, definition)
    return sorted(missing)


@contextmanager
def deferred(database: Database) -> Iterator[None]:
    """Drop the unique indexes while the books are filled from a backup, then rebuild them."""
    existing = _existing_indexes(database)
    for name in existing:
        database.execute(SQL("DROP INDEX {}").format(Identifier(name)))
    yield
    for definition in existing.values():
        _build(database, definition)


def _existing_indexes(database: Database) -> dict[str, str]:
    sql = """
        SELECT c.relname, pg_get_indexdef(c.oid)
        FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
        WHERE i.indrelid = ANY (CAST(%s AS regclass[])) AND i.indisunique AND NOT i.indisprimary
    """
    return dict(database.execute(sql, [_BOOKS]).fetchall())


def _build(database: Database, definition: str) -> None:
    try:
        with database.transaction():
            database.execute(definition)
    except UniqueViolation:
        [(start, table, columns, options, condition)] = _DEFINITION.findall(definition)
        repeats = database.execute(
            f"""
            SELECT CAST(id AS text) FROM (
                SELECT id, row_number() OVER (PARTITION BY {columns} ORDER BY age(xmin) DESC, id)
                FROM {table}{condition}
            ) it WHERE row_number > 1
            """
        )
        extra = Literal([row_id for (row_id,) in repeats]).as_string(database)
        own_key = f"coalesce(array_position(CAST({extra} AS text[]), CAST(id AS text)), 0)"
        database.execute(f"{start}({columns}, {own_key}){options}{condition}")
