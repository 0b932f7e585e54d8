"""Writing many rows in one statement, from code that is written for one.

Inside `gathering`, a write that is handed to `soon` waits for others of its kind. They are made
before any other statement runs, so nothing can read around them. Outside, it is made at once.
"""

import json
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import CursorResult, event

from models import query
from models.base import db

T = TypeVar("T")
Values = Mapping[str, Any]


class Statement:
    """SQL that reads its rows from the table `given`, which has these columns and `place`."""

    def __init__(self, columns: str, sql: str) -> None:
        given = f"SELECT place, it.* FROM each_of(:given), jsonb_to_record(item) it ({columns})"
        sql = sql.strip()
        rest = f",{sql.removeprefix('WITH')}" if sql.startswith("WITH") else sql
        self._sql = f"WITH given AS MATERIALIZED ({given}) {rest}"

    def __call__(self, rows: Sequence[Values], **shared: object) -> CursorResult[*tuple[Any, ...]]:
        return query.run(self._sql, given=json.dumps(rows, default=str), **shared)


def soon(write: Callable[[list[T]], object], item: T, key: Hashable | None = None) -> None:
    """Two items with one key never share a statement, since it can change a row only once."""
    waiting = query.WAITING.get()
    if waiting is None:
        write([item])
        return
    if key in waiting.get(write, ()):
        query.catch_up()
    waiting.setdefault(write, {})[object() if key is None else key] = item


@contextmanager
def gathering() -> Iterator[None]:
    """After an error, what waits is dropped: the caller must roll back."""
    query.catch_up()
    outer = query.WAITING.set({})
    try:
        yield
        query.catch_up()
    finally:
        query.WAITING.reset(outer)


for _moment in ("do_orm_execute", "before_flush", "before_commit"):
    event.listen(db.session, _moment, lambda *_: query.catch_up())
