"""What a log line is about: its tenant and its event. Lines get these without naming them."""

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
    """Lines written inside carry these. So does an error raised inside, wherever it is logged."""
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


def now_about(event_id: str | None) -> None:
    """From here to the end of the enclosing `about`, which every tenant's scope is."""
    bind_contextvars(event_id=event_id)


def of(error: BaseException | None) -> dict[str, Any]:
    return getattr(error, "log_context", {})


def log_after_commit(what: str, **values: object) -> None:
    """For what is true only if the transaction commits."""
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
