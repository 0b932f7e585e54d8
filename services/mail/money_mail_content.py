"""Writes the mail about money that the shop holds without having given goods for it.

A mail may be sent long after it was queued, so each tells what happened then, and leaves the
present to the page that it links to.
"""

from models import Mail
from services.common import formats
from services.common.i18n import _
from services.orders import order_links


def why_kept(mail: Mail) -> str:
    """Return the opening of a mail whose kind is one of `mail_queue.KEPT_KINDS`."""
    order = order_links.number(mail.order_id or "")
    why = {
        "paid_short": _("Your payment did not cover the whole of order %(order)s.", order=order),
        "in_review": _("A payment for order %(order)s has to be checked by us first.", order=order),
        "undelivered": _(
            "Order %(order)s was paid, but we could not deliver its codes at once.", order=order
        ),
        "paid_extra": _(
            "More was paid for order %(order)s than it cost, as when it is paid twice.", order=order
        ),
        "came_back": _(
            "Money that had gone back for order %(order)s has returned to us.", order=order
        ),
        "expired": _("Order %(order)s had expired, so your payment bought nothing.", order=order),
        "cancelled": _("Order %(order)s was cancelled, and no codes were delivered.", order=order),
        "wrong_currency": _(
            "A payment for order %(order)s came in another currency, so we could not count it.",
            order=order,
        ),
        "top_up_in_review": _("Your payment into your wallet has to be checked by us first."),
        "paid_no_order": _("Your payment named no order or product that we could find."),
    }[mail.kind]
    if mail.amount is None:
        return why
    return f"{why} " + _("%(amount)s is kept for you.", amount=formats.money(mail.amount))


def what_next(mail: Mail) -> str:
    """Return what the reader of such a mail can do."""
    match mail.kind:
        case "in_review" | "top_up_in_review":
            return _("There is nothing for you to do, and no need to pay again.")
        case "undelivered":
            return _(
                "There is no need to pay again. The order's page says why, and what you can do."
            )
        case "paid_short":
            return _("The order's page says what is missing, and what you can do.")
        case "wrong_currency":
            return _("Write to us from the order's page to have it sent back.")
        case "paid_no_order":
            return _(
                "Sign in or create an account with this address to spend it, or write to us to "
                "have it sent back."
            )
        case _:
            return _("On the order's page you can choose to spend it, or ask for it back.")
