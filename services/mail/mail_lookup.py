"""Finds and lists the mail that a shop has queued or sent."""

from collections.abc import Sequence

from sqlalchemy import Select, select

from models import Mail, db


def find(mail_id: str) -> Mail | None:
    """Return the mail that has this id."""
    return db.session.scalar(select(Mail).filter_by(id=mail_id))


def newest_first() -> Select[Mail]:
    """Select all of the shop's mail, the newest first."""
    return select(Mail).order_by(Mail.seq.desc())


def of_order(order_id: str, limit: int) -> Sequence[Mail]:
    """Return the latest mail about an order, the newest first."""
    return db.session.scalars(newest_first().filter_by(order_id=order_id).limit(limit)).all()
