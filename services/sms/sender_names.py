"""Keeps the names that customers send under. A customer asks for one, and staff decide."""

import re
from collections.abc import Sequence

from sqlalchemy import delete, func, select

from models import Customer, SenderName, db
from models.base import new_id
from services.common.i18n import _
from services.common.refusals import Conflict, Invalid
from services.sms import carriers, numbers

LONGEST = 11
MAX_WAITING = 5
MAX_NAMES = 50

WAITING_FIRST = """
    SELECT n.*, c.email FROM sender_names n JOIN customers c ON c.id = n.customer_id
    ORDER BY CASE n.status WHEN 'pending' THEN n.asked_at END, n.status, n.name, n.seq
"""
"""Every name with its customer's address, beginning with the request that has waited longest."""


def of_customer(customer_id: str) -> Sequence[SenderName]:
    theirs = select(SenderName).filter_by(customer_id=customer_id)
    return db.session.scalars(theirs.order_by(SenderName.seq)).all()


def ask(customer_id: str, name: str, purpose: str) -> SenderName:
    """Request a sender name for a customer.

    Asking again for a name that waits changes only its purpose, as after a double click.
    """
    name = _checked(name)
    db.session.execute(
        select(Customer.id).filter_by(id=customer_id).with_for_update(key_share=True)
    )
    others = {other.name: other for other in of_customer(customer_id)}
    request = others.pop(name, None)
    if request and request.status == "approved":
        raise Conflict(_("You can already send as “%(name)s”.", name=name), field="name")
    if sum(other.status == "pending" for other in others.values()) >= MAX_WAITING:
        raise Conflict(_("At most %(most)s names can wait for approval.", most=MAX_WAITING))
    if len(others) >= MAX_NAMES:
        raise Conflict(_("You can have at most %(most)s names. Remove one first.", most=MAX_NAMES))
    request = request or SenderName(id=new_id("snd"), customer_id=customer_id, name=name)
    request.purpose, request.status, request.reason = purpose, "pending", None
    request.asked_at = func.now()
    db.session.add(request)
    db.session.flush()
    return request


def _checked(name: str) -> str:
    name = " ".join(name.split())
    if len(name) > LONGEST:
        why = _("This can have at most %(most)s characters.", most=LONGEST)
    elif stray := re.search("[^A-Za-z0-9 ]", name):
        why = _(
            "A sender name cannot have “%(letter)s”. Use the letters A to Z, digits and spaces.",
            letter=stray[0],
        )
    elif not re.search("[A-Za-z]", name):
        why = _("A sender name needs at least one letter.")
    else:
        return name
    raise Invalid(why, field="name")


def withdraw(customer_id: str, name_id: str) -> str | None:
    """Delete a customer's request in any state, and return its name, or None if it is missing."""
    theirs = delete(SenderName).filter_by(customer_id=customer_id, id=name_id)
    return db.session.scalar(theirs.returning(SenderName.name))


def approve(request: SenderName, connection_name: str) -> None:
    if connection_name not in carriers.sending():
        raise Invalid(_("Choose a connection that can send SMS."), field="connection")
    carriers.open_route(connection_name)
    numbers.enable_balance_warning(request.customer_id)
    request.status, request.connection, request.reason = "approved", connection_name, None


def reject(request: SenderName, reason: str) -> None:
    """Reject a request, or revoke an approved name."""
    request.status, request.connection, request.reason = "rejected", None, reason


def others_with(request: SenderName) -> Sequence[Customer]:
    """Return the other customers who have or await a name that looks like this one."""
    compared = func.lower(func.replace(SenderName.name, " ", ""))
    alike = select(SenderName.customer_id).where(
        compared == request.name.replace(" ", "").lower(), SenderName.status != "rejected"
    )
    others = select(Customer).where(Customer.id.in_(alike), Customer.id != request.customer_id)
    return db.session.scalars(others.order_by(Customer.email)).all()


def find(name_id: str, *, lock: bool = False) -> SenderName | None:
    """Return a customer's request for a name. Whoever decides on it locks it."""
    wanted = select(SenderName).filter_by(id=name_id)
    return db.session.scalar(wanted.with_for_update(key_share=True) if lock else wanted)
