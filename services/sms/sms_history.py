"""Lists what a customer has sent and received, and the progress of their lists."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from sqlalchemy import ColumnElement, Select, and_, case, func, or_, select

from models import Bulk, Message, OptOut, db, query
from services.common import shop_settings
from services.common.text_search import contains
from services.sms import opt_outs

GROUPS = ("waiting", "sent", "delivered", "undelivered", "failed", "received")
"""The statuses, as a customer counts and filters them. Of these, `failed` costs nothing."""
_GROUP = case(
    (Message.failure.is_not(None), "failed"),
    (Message.status.in_(["queued", "unknown"]), "waiting"),
    else_=Message.status,
)


def is_open_to(customer_id: str) -> bool:
    """Return whether the customer gets the SMS pages.

    They do if the shop sells SMS, or if they have a number or messages.
    """
    return bool(
        query.value(
            """
            SELECT EXISTS (SELECT FROM rates WHERE direction = 'out')
                OR EXISTS (SELECT FROM numbers WHERE customer_id = :id)
                OR EXISTS (SELECT FROM messages WHERE customer_id = :id)
            """,
            id=customer_id,
        )
    )


@dataclass(frozen=True)
class Filter:
    words: str = ""
    """Words of the text, or a part of either number."""
    group: str = ""
    first_day: date | None = None
    last_day: date | None = None
    bulk_id: str = ""


def messages(customer_id: str, wanted: Filter) -> Select[Message]:
    """Select the customer's messages that match the filter, the newest first."""
    found = select(Message).filter_by(customer_id=customer_id)
    if wanted.words:
        found = found.where(_mentions(wanted.words))
    if wanted.group in GROUPS:
        found = found.where(_GROUP.in_([wanted.group]))
    if wanted.first_day:
        found = found.where(Message.created_at >= _start_of(wanted.first_day))
    if wanted.last_day:
        found = found.where(Message.created_at < _start_of(wanted.last_day) + timedelta(days=1))
    if wanted.bulk_id:
        found = found.filter_by(bulk_id=wanted.bulk_id)
    return found.order_by(Message.seq.desc())


def _mentions(words: str) -> ColumnElement[bool]:
    party = re.sub(r"[\s().+-]", "", words).lstrip("0") if not re.search(r"[^\W\d]", words) else ""
    return or_(
        contains(Message.text, words),
        contains(Message.sender, party or words),
        Message.recipient.contains(party or words, autoescape=True),
    )


def _start_of(day: date) -> datetime:
    return datetime.combine(day, time.min, shop_settings.time_zone())


def lists(customer_id: str) -> Select[Bulk]:
    return select(Bulk).filter_by(customer_id=customer_id).order_by(Bulk.seq.desc())


def find_list(customer_id: str, bulk_id: str) -> Bulk | None:
    """Return a list that this customer has sent."""
    return db.session.scalar(lists(customer_id).filter_by(id=bulk_id))


@dataclass(frozen=True)
class Progress:
    counts: dict[str, int]
    """The number of messages in each of `GROUPS`."""
    can_be_cancelled: int
    charged: Decimal
    held: Decimal


def progress(bulks: Sequence[Bulk]) -> dict[str, Progress]:
    """Return the current figures of each list, by its id."""
    is_unsent = and_(Message.status == "queued", Message.called_at.is_(None))
    sums = select(
        Message.bulk_id,
        func.count().filter(is_unsent),
        func.coalesce(func.sum(Message.price).filter(Message.billed_at.is_not(None)), 0),
        func.coalesce(func.sum(Message.price).filter(Message.close_at.is_not(None)), 0),
        *(func.count().filter(_GROUP.in_([group])) for group in GROUPS),
    )
    sums = sums.where(Message.bulk_id.in_([bulk.id for bulk in bulks])).group_by(Message.bulk_id)
    return {
        str(bulk_id): Progress(dict(zip(GROUPS, counts, strict=True)), unsent, charged, held)
        for bulk_id, unsent, charged, held, *counts in db.session.execute(sums)
    }


def opted_out(customer_id: str, words: str = "") -> Select[OptOut]:
    """Select the customer's standing opt-outs that match the search, the newest first."""
    digits = re.sub(r"\D", "", words).lstrip("0")
    stopped = opt_outs.standing().filter_by(customer_id=customer_id)
    matching = stopped.where(contains(OptOut.contact, digits or words))
    return matching.order_by(OptOut.said_at.desc(), OptOut.seq)
