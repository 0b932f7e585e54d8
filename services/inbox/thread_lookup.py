"""Finds and lists threads and their lines, without locking them."""

from collections.abc import Sequence

from sqlalchemy import case, func, select

from models import InboxLine, Thread, db
from services.common.paging import Listing, matching


def find(thread_id: str) -> Thread | None:
    """Return the thread as the database has it now, even if it was read before."""
    wanted = select(Thread).filter_by(id=thread_id)
    return db.session.scalar(wanted.execution_options(populate_existing=True))


def listing(*, state: str | None) -> Listing[Thread]:
    """List the threads that are open, snoozed or resolved, or all of them."""
    thread_state = case((Thread.snoozed_until > func.now(), "snoozed"), else_=Thread.status)
    return Listing(matching(select(Thread), (thread_state, state)), Thread.seq, Thread.id)


def lines_of(thread_id: str) -> Sequence[InboxLine]:
    """Return a thread's lines, the oldest first."""
    return db.session.scalars(
        select(InboxLine).filter_by(thread_id=thread_id).order_by(InboxLine.seq)
    ).all()


def lines_of_order(order_id: str, limit: int) -> Sequence[InboxLine]:
    """Return the lines of an order's threads, the newest first."""
    lines = select(InboxLine).join(Thread, InboxLine.thread_id == Thread.id)
    newest = lines.where(Thread.order_id == order_id).order_by(InboxLine.seq.desc())
    return db.session.scalars(newest.limit(limit)).all()
