"""Runs plain SQL in the session's transaction, for the paths where the ORM costs too much."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any

from psycopg import Cursor, pq
from sqlalchemy import Row, text
from sqlalchemy.dialects import postgresql
from sqlalchemy.engine.result import IteratorResult, SimpleResultMetaData

from models.base import db


class Result(IteratorResult[*tuple[Any, ...]]):
    rowcount: int


@cache
def _in_drivers_notation(sql: str) -> str:
    return text(sql).compile(dialect=postgresql.psycopg.dialect()).string  # type: ignore[no-untyped-call]


@cache
def _columns(*names: bytes) -> SimpleResultMetaData:
    return SimpleResultMetaData([name.decode() for name in names])


def _result(cursor: Cursor[Any]) -> Result:
    """Read a statement's rows. Their columns may differ from its last run's, after a migration."""
    sent: Any = cursor.pgresult
    columns = _columns(*map(sent.fname, range(sent.nfields)))
    has_rows = sent.status == pq.ExecStatus.TUPLES_OK  # `SELECT FROM` gives rows of no columns.
    result = Result(columns, iter(cursor.fetchall() if has_rows else ()))
    result.rowcount = cursor.rowcount
    return result


def run(sql: str, /, **parameters: object) -> Result:
    """Run a statement on the driver's own cursor, which takes half the time of SQLAlchemy's way.

    SQLAlchemy's listeners still hear of it, and SQLAlchemy handles its errors.
    """
    connection = db.session.connection()
    cursor: Any = connection.connection.cursor()
    connection.dispatch.before_cursor_execute(connection, cursor, sql, parameters, None, False)
    try:
        return _result(cursor.execute(_in_drivers_notation(sql), parameters))
    except BaseException as error:
        connection._handle_dbapi_exception(error, sql, None, cursor, None)


def rows(sql: str, /, **parameters: object) -> Sequence[Row[*tuple[Any, ...]]]:
    return run(sql, **parameters).all()


def first(sql: str, /, **parameters: object) -> Row[*tuple[Any, ...]] | None:
    return run(sql, **parameters).first()


def value(sql: str, /, **parameters: object) -> Any:
    """Return the first column of the first row, or None."""
    return run(sql, **parameters).scalar()


def now() -> datetime:
    """Return the database's time, which all processes share."""
    moment: datetime = value("SELECT clock_timestamp()")
    return moment


def force_custom_plans() -> None:
    """Plan each statement of this transaction for its own parameters.

    A filter needs that, since the best index for a rare value is not the best for a common one.
    """
    run("SELECT set_config('plan_cache_mode', 'force_custom_plan', true)")


@contextmanager
def linear_joins() -> Iterator[None]:
    """Turn off nested loops, for statements that join many of a tenant's rows.

    They are planned for the average tenant, and this one may be a thousand times that. Nested loops
    would then take hours, whereas hash and merge joins stay linear whatever was expected.
    """
    run("SET LOCAL enable_nestloop = off")
    run("SET LOCAL jit = off")  # A loop that cannot be avoided now looks costly enough to compile.
    yield
    run("SET LOCAL enable_nestloop TO DEFAULT")


def lock_name(*names: str) -> None:
    """Lock names within the tenant until the transaction ends, where there is no row to lock."""
    run(
        """
        SELECT pg_advisory_xact_lock(hashtextextended(name, current_tenant_id()))
        FROM unnest(CAST(:names AS text[])) name
        """,
        names=sorted(names),
    )


def try_lock_name(name: str) -> bool:
    """Lock a name as `lock_name` does, or return False at once if another transaction has it."""
    sql = "SELECT pg_try_advisory_xact_lock(hashtextextended(:name, current_tenant_id()))"
    return bool(value(sql, name=name))
