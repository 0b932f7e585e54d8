"""Allows for crowds: in the limits by IP address, and by noting who was in the shop before one."""

import hashlib

from flask import Response, g, request, session
from flask.sessions import SessionMixin

from blueprints.pages import visitors
from blueprints.pages.areas import request_host
from services.common import throttle

OPEN_TO_ANYONE = ("/images/", "/pay/", "/receipts/", "/o/", "/unsubscribe/")
"""Addresses that show one thing and let nobody into the shop, so that they need no ticket."""


def note_visit(response: Response) -> Response:
    """Mark the session of a visitor who was shown a storefront's form, as the waiting line asks.

    The form's token would not do: the console's sign-in page gives one too, and has no line.
    """
    is_a_page = response.status_code == 200 and response.mimetype == "text/html"
    if is_a_page and "csrf_token" in g and "area" in g and g.area.name == "storefront":
        host = request_host()
        if not (has_been_in(session, host) or request.path.startswith(OPEN_TO_ANYONE)):
            session["at"] = _mark(host)
    return response


def has_been_in(visit: SessionMixin, host: str) -> bool:
    return visit.get("at") == _mark(host)


def _mark(host: str) -> str:
    return hashlib.sha256(host.encode()).hexdigest()[:12]


def spend(limit: str) -> None:
    """Count one try against the visitor's rate limit, and raise TooMany if it is used up.

    In the storefront the limit is per browser, and the IP address has a far higher one, since a
    mobile carrier puts a crowd of buyers behind one address. On staff pages it is per address.
    """
    if g.area.name == "storefront":
        throttle.spend(limit, visitors.browser_key().hex())
        throttle.spend_for_shared_address(limit, visitors.network())
    else:
        throttle.spend(limit, visitors.network())


def spend_a_checkout() -> None:
    """Count one order or pay page against the IP address, and raise TooMany past its limit."""
    throttle.spend_for_shared_address("checkout", visitors.network())


def spend_an_upload() -> None:
    """Count a message with files against the IP address alone, since each can take much room."""
    throttle.spend("attachments", visitors.network())


def may_reserve() -> bool:
    """Count one unpaid order, and return whether its IP address may still reserve codes."""
    return throttle.allows("reserving", visitors.network())
