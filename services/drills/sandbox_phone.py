"""Simulates a phone on the sandbox's network. It sees nothing that a real provider carried."""

from collections.abc import Sequence

from sqlalchemy import and_, or_, select

from models import Connection, Customer, Message, Number, db

FIRST_NUMBER = "+12025550142"
"""The phone's default number, from the range that is set aside for fiction."""
SHOWN = 50
SUGGESTED = 6

_CARRIED = select(Message).filter_by(provider_code="sandbox").order_by(Message.seq.desc())
_ARRIVED = and_(Message.direction == "out", Message.status == "delivered")


def messages(number: str) -> Sequence[Message]:
    """Return the messages that a number has sent or received, the newest first."""
    written = and_(Message.direction == "in", Message.sender == number)
    sent_or_received = or_(written, and_(_ARRIVED, Message.recipient == number))
    return db.session.scalars(_CARRIED.where(sent_or_received).limit(SHOWN)).all()


def recent_recipients() -> list[str]:
    newest = _CARRIED.with_only_columns(Message.recipient).where(_ARRIVED).limit(SHOWN)
    return [recipient for recipient in dict.fromkeys(db.session.scalars(newest)) if recipient][
        :SUGGESTED
    ]


def reachable_numbers() -> dict[str, str | None]:
    """Return the sandbox's numbers, the shop's own first, each with its customer's e-mail."""
    found = select(Number.number, Customer.email).outerjoin(Customer)
    found = found.join(Connection, Connection.name == Number.connection)
    in_order = found.order_by(Number.customer_id.is_not(None), Number.seq)
    return dict(iter(db.session.execute(in_order.where(Connection.provider == "sandbox"))))
