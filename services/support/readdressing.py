"""Moves a guest's order to another address.

Whoever has that address gets the codes and can collect the wallet. So an agent may only fix a typo,
and everything else is for an owner.
"""

from difflib import SequenceMatcher

from sqlalchemy import select

from models import Customer, Order, User, db, query
from models.users import STAFF_ROLES
from services.accounts import users
from services.common.i18n import _
from services.common.refusals import Conflict, Forbidden
from services.events.outcome import LockedOrder
from services.inbox import thread_words
from services.ledger import customers

MAX_LETTERS_CHANGED = 3


def move(user: User, order: LockedOrder, email: str) -> str:
    """Give a guest's order a new address, and return the old one."""
    wallet = select(Customer).filter_by(id=order.wallet.id).with_for_update(key_share=True)
    guest = db.session.scalars(wallet.execution_options(populate_existing=True)).one()
    if not guest.guest or guest.collected_by:
        raise Conflict(_("This address was confirmed by an account, so it is not mistyped."))
    if email == guest.email:
        raise Conflict(_("The order has this address already."), field="email")
    if guest.blocked or customers.is_blocked(email):
        raise Conflict(_("One of the two addresses is blocked."))
    if user.role == "agent" and (why := _why_only_an_owner(guest, order.id, email)):
        raise Forbidden(why)

    old, guest.email = guest.email, email
    db.session.flush()  # The mail with the codes is addressed in plain SQL.
    query.run("UPDATE orders SET corrections = corrections + 1 WHERE id = :id", id=order.id)
    # A mail is written when it is sent, so one that still waits would carry the new link.
    query.run(
        """
        UPDATE mails SET recipient = :email WHERE order_id = :id AND status IN ('pending', 'failed')
        """,
        id=order.id,
        email=email,
    )
    readdressed = "UPDATE threads SET contact = :email WHERE order_id = :id RETURNING id"
    thread_words.add(query.value(readdressed, id=order.id, email=email), email)
    return old


def _why_only_an_owner(guest: Customer, order_id: str, email: str) -> str | None:
    if db.session.scalar(select(Order.corrections).filter_by(id=order_id)):
        return _("This address was corrected once already. Only an owner can change it again.")
    if _letters_changed(guest.email, email) > MAX_LETTERS_CHANGED:
        return _("This is more than a slip in typing. Only an owner can make such a change.")
    if guest.balance > 0:
        return _("This guest's wallet holds money, so only an owner can change its address.")
    if users.find(guest.email, ["customer"]):
        return _("The old address has an account, so only an owner can change it.")
    if users.find(email, STAFF_ROLES):
        return _("The new address is a staff member's, so only an owner can choose it.")
    return None


def _letters_changed(old: str, new: str) -> int:
    steps = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return sum(
        max(old_end - old_start, new_end - new_start)
        for step, old_start, old_end, new_start, new_end in steps
        if step != "equal"
    )
