"""Holds what all retried work shares: claiming a row, committing before the call, and backoff."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from sqlalchemy import Row

from models import db, query
from services.common.outages import is_outage

Claimed = TypeVar("Claimed")


@dataclass(frozen=True)
class Backoff:
    """The waits between tries, in seconds. The last one repeats."""

    seconds: tuple[int, ...]

    def after(self, tries: int, at_least_seconds: int = 0) -> timedelta:
        """Return the wait that follows so many tries."""
        scheduled = self.seconds[min(max(tries, 1), len(self.seconds)) - 1]
        return timedelta(seconds=max(scheduled, at_least_seconds))


DELIVERY_PATIENCE = timedelta(days=3)
"""How long CRM writes, mail and downloads are tried."""

_backoff: ContextVar[Backoff | None] = ContextVar("backoff", default=None)


@contextmanager
def backing_off(waits: Backoff | None) -> Iterator[None]:
    """Run a step with the backoff of its entry in `services/work/registry.py`."""
    token = _backoff.set(waits)
    try:
        yield
    finally:
        _backoff.reset(token)


def backoff() -> Backoff:
    """Return the backoff of the kind of work whose step is running."""
    if (waits := _backoff.get()) is None:
        raise LookupError("no step of a kind of work that has a backoff is running")
    return waits


def claim(
    table: str,
    where: str,
    returning: str,
    lease: timedelta,
    at_most: int = 1,
    *,
    order: str = "due_at",
    **values: object,
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Take due rows, by default the longest due: count a try, and hide them for the lease.

    If their worker dies, they are due again when the lease ends.
    """
    return query.rows(
        f"""
        UPDATE {table} SET tries = tries + 1, due_at = clock_timestamp() + :lease
        WHERE id = ANY (ARRAY(
            SELECT id FROM {table} WHERE {where} AND due_at <= now()
            ORDER BY {order} LIMIT :at_most FOR NO KEY UPDATE SKIP LOCKED
        )) RETURNING {returning}
        """,
        lease=lease,
        at_most=at_most,
        **values,
    )


def commit_despite_outage(write: Callable[[], object]) -> None:
    """Run `write` and commit, again and again while the database is down."""
    while True:
        try:
            write()
            db.session.commit()
        except Exception as error:
            db.session.close()
            if not is_outage(error):
                raise
            time.sleep(0.5)
        else:
            return


def perform(claimed: Sequence[Claimed], call_and_record: Callable[[Claimed], object]) -> bool:
    """Commit the claim, then make each row's call and commit its record. Return whether any was
    due.

    So no lock is held across a call to the outside, and a try counts even if its worker dies.
    """
    db.session.commit()
    for row in claimed:
        call_and_record(row)
        db.session.commit()
    return bool(claimed)
