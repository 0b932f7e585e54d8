"""Writes the notice for staff after an action that mails a buyer, even if no mail can go."""

from blueprints.pages.answers import refusal_text
from blueprints.pages.visitors import signed_in
from services.common.i18n import _
from services.common.refusals import Forbidden
from services.events import mail_queue
from services.support import order_actions


def report(order_id: str, if_mailed: str, done: str = "") -> tuple[str, str | None]:
    """Return what to say and, where no mail can go, the link that staff can pass on instead.

    `done` describes the part of the action that holds without a mail.
    """
    if mail_queue.has_server():
        return if_mailed, None
    not_mailed = _("No mail server is set, so nothing was mailed.")
    try:
        link, advice = (
            order_actions.give_link(signed_in(), order_id),
            _("Give the buyer this link:"),
        )
    except Forbidden as refusal:
        link, advice = None, refusal_text(refusal)
    return " ".join(filter(None, (done, not_mailed, advice))), link


def resent(order_id: str) -> tuple[str, str | None]:
    return report(order_id, _("The codes are on their way to the order's address."))


def replaced(order_id: str) -> tuple[str, str | None]:
    if_mailed = _("The code is replaced, and the new one is on its way to the order's address.")
    return report(order_id, if_mailed, _("The code is replaced."))


def readdressed(order_id: str, email: str) -> tuple[str, str | None]:
    if_mailed = _("The order's mail now goes to %(email)s.", email=email)
    return report(order_id, if_mailed, _("The order's address is now %(email)s.", email=email))
