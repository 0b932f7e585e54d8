"""Writes many rows in one statement, from code that is written for one row.

Inside `batch()`, a write that is handed to `defer` waits for others of its kind, and all are made
when the block ends. Outside, it is made at once. Any other statement is refused while writes wait,
since it would not see them. Code that must read in the middle of a batch calls `flush` first.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from pydantic_core import to_json
from sqlalchemy import event

from models import query
from models.base import db

T = TypeVar("T")
Values = Mapping[str, Any]
_Writes = OrderedDict[Callable[[list[Any]], object], dict[Hashable, Any]]

MANY = 500
"""Above so many new rows that others refer to, `plan_for_many` saves more time than it takes."""

_REFUSED_MOMENTS = ("before_cursor_execute", "commit")

_deferred: ContextVar[_Writes | None] = ContextVar("deferred", default=None)


class WritesPending(RuntimeError):
    """A statement or a commit came while a batch still had writes to make."""


class Statement:
    """SQL that reads its rows from the table `given`, which has these columns and `place`."""

    def __init__(self, columns: str, sql: str) -> None:
        given = (
            f"SELECT place, fields.* FROM each_of(:given), jsonb_to_record(item) fields ({columns})"
        )
        sql = sql.strip()
        rest = f",{sql.removeprefix('WITH')}" if sql.startswith("WITH") else sql
        self._sql = f"WITH given AS MATERIALIZED ({given}) {rest}"

    def __call__(self, rows: Sequence[Values], **shared: object) -> query.Result:
        return query.run(self._sql, given=to_json(rows, fallback=str).decode(), **shared)


def plan_for_many(*tables: str) -> None:
    """Make PostgreSQL check the foreign keys to these tables' new rows by their `id`.

    Its statistics take a new tenant to have no rows, so that any index looks as good as the key,
    and each check would read all that were just added. Fresh statistics mend that in a small
    database. In a large one their sample may miss the tenant, and a plan for the average one does.
    """
    query.run("SELECT analyse_key(t) FROM unnest(CAST(:tables AS regclass[])) t", tables=[*tables])
    query.run("SET LOCAL plan_cache_mode = force_generic_plan")


def defer(
    write: Callable[[list[T]], object], item: T, key: Hashable | None = None, *, first: bool = False
) -> None:
    """Have `write` take the item, with others of its kind if a batch is open.

    Two items with one key never share a statement, since a statement changes a row only once. A
    kind that adds rows to which others refer must go `first`.
    """
    deferred = _deferred.get()
    if deferred is None:
        write([item])
        return
    if key in deferred.get(write, ()):
        flush()
    deferred.setdefault(write, {})[object() if key is None else key] = item
    if first:
        deferred.move_to_end(write, last=False)


@contextmanager
def batch() -> Iterator[None]:
    """Collect deferred writes, and make them at the end. After an error they are dropped."""
    deferred: _Writes = OrderedDict()

    def refuse_while_pending(*_: object) -> None:
        if deferred:
            raise WritesPending("a statement or a commit came in the middle of a batch")

    connection, outer = db.session.connection(), _deferred.set(deferred)
    for moment in _REFUSED_MOMENTS:
        event.listen(connection, moment, refuse_while_pending)
    try:
        yield
        flush()
    finally:
        _deferred.reset(outer)
        for moment in _REFUSED_MOMENTS:
            event.remove(connection, moment, refuse_while_pending)


def flush() -> None:
    """Make the open batch's writes, in the order in which their kinds first came."""
    deferred = _deferred.get() or OrderedDict()
    due = dict(deferred)
    deferred.clear()
    for write, items in due.items():
        write(list(items.values()))
