"""Adds the tenant and the event to log lines, so that no caller has to name them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from sqlalchemy import event
from sqlalchemy.orm import Session, SessionTransaction
from structlog.contextvars import bind_contextvars, clear_contextvars, get_contextvars

from models import db

log = structlog.get_logger()


@contextmanager
def about(**values: object) -> Iterator[None]:
    """Add these values to the block's log lines, and to its errors wherever they are logged."""
    outer = get_contextvars()
    bind_contextvars(**values)
    try:
        yield
    except Exception as error:
        vars(error).setdefault("log_context", get_contextvars())
        raise
    finally:
        clear_contextvars()
        bind_contextvars(**outer)


def bind_event_id(event_id: str | None) -> None:
    """Add the event id to log lines until the enclosing `about` or tenant scope ends."""
    bind_contextvars(event_id=event_id)


def of_error(error: BaseException | None) -> dict[str, Any]:
    """Return the log context in which an error was raised."""
    return getattr(error, "log_context", {})


def log_after_commit(what: str, **values: object) -> None:
    """Log a line when the transaction commits, and drop it on a rollback."""
    db.session.info.setdefault("lines", []).append((what, get_contextvars() | values))


@event.listens_for(db.session, "after_commit")
def _write(session: Session) -> None:
    if not session.in_nested_transaction():
        for what, values in session.info.pop("lines", ()):
            log.info(what, **values)


@event.listens_for(db.session, "after_transaction_end")
def _forget(session: Session, transaction: SessionTransaction) -> None:
    if transaction.parent is None:
        session.info.pop("lines", None)
