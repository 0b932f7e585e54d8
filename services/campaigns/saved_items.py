"""Finds what a customer has saved under a name: lists of recipients, and templates."""

from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy import select

from models import SavedList, SmsTemplate, db
from services.common.paging import Listing, matching

Saved = TypeVar("Saved", SavedList, SmsTemplate)


def by_name(kind: type[Saved], customer_id: str) -> Sequence[Saved]:
    wanted = select(kind).filter_by(customer_id=customer_id)
    return db.session.scalars(wanted.order_by(kind.name)).all()


def find(kind: type[Saved], saved_id: str, *, customer_id: str | None) -> Saved | None:
    """Return the list or the template. If a customer is given, it must be theirs."""
    wanted = select(kind).filter_by(id=saved_id)
    return db.session.scalar(matching(wanted, (kind.customer_id, customer_id)))


def listing(kind: type[Saved], *, owner_id: str | None, customer_id: str | None) -> Listing[Saved]:
    wanted = matching(select(kind), (kind.customer_id, owner_id), (kind.customer_id, customer_id))
    return Listing(wanted, kind.seq, kind.id)
