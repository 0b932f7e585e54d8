"""Names a message's status and its failure in the reader's language."""

from services.common.i18n import _


def status(name: str) -> str:
    return {
        "queued": _("Waiting to be sent"),
        "unknown": _("Outcome unknown"),
        "sent": _("Sent"),
        "failed": _("Not sent"),
        "undelivered": _("Not delivered"),
        "delivered": _("Delivered"),
        "received": _("Received"),
    }[name]


def failure(name: str) -> str:
    return {
        "bad_number": _("The number cannot receive SMS."),
        "opted_out": _("This recipient has opted out."),
        "refused": _("The message was refused."),
        "expired": _("Nothing was heard of it for 72 hours."),
        "cancelled": _("It was cancelled before it went out."),
    }[name]
