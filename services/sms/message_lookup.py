"""Finds and lists the shop's SMS. `sms_history` has a customer's own lists."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from models import Message, db
from services.common import formats
from services.common.paging import Listing, matching

_MESSAGES = """
    SELECT m.*, c.email FROM messages m LEFT JOIN customers c ON c.id = m.customer_id
    WHERE {conditions} ORDER BY m.seq DESC
"""
_CONDITIONS = {
    "direction": "m.direction = :direction",
    "status": "m.status = :status",
    "number": "(m.sender = ANY (:number) OR m.recipient = ANY (:number))",
    "customer": """m.customer_id IN (
        SELECT id FROM customers WHERE id = :customer OR strpos(folded(email), :email) > 0
    )""",
}
SEARCHED_BY = tuple(_CONDITIONS)


def find(message_id: str, *, customer_id: str | None) -> Message | None:
    """Return the message. If a customer is given, it must be theirs."""
    wanted = select(Message).filter_by(id=message_id)
    return db.session.scalar(matching(wanted, (Message.customer_id, customer_id)))


def listing(
    *, owner_id: str | None, customer_id: str | None, direction: str | None, status: str | None
) -> Listing[Message]:
    """List the messages that match each value given. An owner sees only their own."""
    wanted = matching(
        select(Message),
        (Message.customer_id, owner_id),
        (Message.customer_id, customer_id),
        (Message.direction, direction),
        (Message.status, status),
    )
    return Listing(wanted, Message.seq, Message.id)


def search(wanted: Mapping[str, str], spellings: Sequence[str]) -> tuple[str, dict[str, object]]:
    """Return the SQL and the parameters of the messages that staff ask for, the newest first.

    `wanted` has a value for each of `SEARCHED_BY`, and an empty one narrows nothing. `spellings`
    are the ways in which its number may have been kept.
    """
    conditions = " AND ".join(_CONDITIONS[name] for name, value in wanted.items() if value)
    parameters: dict[str, object] = {
        **wanted,
        "number": list(spellings),
        "email": formats.folded(wanted["customer"]),
    }
    return _MESSAGES.format(conditions=conditions or "true"), parameters
