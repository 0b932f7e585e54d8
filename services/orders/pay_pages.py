"""Explains why a provider refuses a pay page, and closes pages that nobody should pay any more.

Closing only marks the checkout's poll, in the caller's transaction. The worker that polls carries
it out, so no request and no settle waits for the provider.
"""

from datetime import timedelta
from decimal import Decimal

from models import db, query
from providers.adapter import AmountTooSmall, Call, CallFailed, CallRefused, PhoneNeeded
from services.common import formats
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.connections.gateway_lookup import AtGateway

LONGEST_LIFE = timedelta(hours=2)
"""By this age every provider has closed its page itself."""

_CLOSE = "UPDATE payment_polls SET page = 'closing', due_at = now() WHERE page = 'open' AND "


def buyer_error(error: CallFailed, amount: Decimal) -> tuple[str, str] | None:
    """Return the field and the message of a refusal that only the buyer can fix, if it is one."""
    if isinstance(error, AmountTooSmall):
        total = formats.money(amount)
        return "amount", _("%(total)s is too little for this way to pay.", total=total)
    if isinstance(error, PhoneNeeded):
        return "buyer.phone", _("This way to pay needs a valid mobile phone number.")
    return None


def close(order_or_top_up_id: str) -> None:
    """Have the pay page closed, if there is one and its provider can. A payment still counts."""
    if query.run(_CLOSE + "id = :id", id=order_or_top_up_id).rowcount:
        wake_after_commit("dispatch")


def close_earlier_top_ups(wallet_id: str, top_up_id: str) -> None:
    """Close the pages of the wallet's unpaid top-ups that were begun before this one."""
    earlier = """id IN (
        SELECT p.id FROM payment_polls p JOIN top_ups t ON t.id = p.id
        WHERE p.id > 'top_' AND p.opened_at > now() - :life AND t.customer_id = :wallet
          AND t.created_at < (SELECT created_at FROM top_ups WHERE id = :id)
          AND NOT EXISTS (SELECT FROM payments WHERE top_up_id = t.id)
    )"""
    if query.run(_CLOSE + earlier, wallet=wallet_id, id=top_up_id, life=LONGEST_LIFE).rowcount:
        wake_after_commit("dispatch")


def is_closed(order_or_top_up_id: str) -> bool:
    """Tell whether the shop has given the page up, whatever its provider could do about it."""
    sql = "SELECT page <> 'open' FROM payment_polls WHERE id = :id"
    return bool(query.value(sql, id=order_or_top_up_id))


def close_at_the_provider(found: AtGateway, call: Call) -> None:
    """Ask the provider to close the page, with a commit before and after.

    Raise CallFailed if the call is to be retried.
    """
    db.session.commit()
    try:
        found.gateway.close_checkout(found.purchase, call)
    except CallRefused as refusal:
        # Any other refusal means that the page is paid or closed, or that this key cannot do it.
        if refusal.is_temporary:
            raise
    sql = "UPDATE payment_polls SET page = 'closed' WHERE id = :id"
    query.run(sql, id=found.purchase.order_id)
    db.session.commit()
