"""Finds the wallet, the cart and the orders of the person at the browser."""

import json
import secrets
from collections.abc import Mapping
from typing import Any

from flask import abort, g, session

from blueprints.pages.areas import request_host, storefront
from blueprints.storefront import line_keys
from models import Customer
from services.accounts import api_keys
from services.common.i18n import _
from services.common.refusals import NotFound
from services.events import mail_queue
from services.ledger import customer_lookup
from services.orders import order_links, order_page_state, order_status
from services.orders.order_links import Links
from services.orders.order_page_state import PageState
from services.orders.order_status import OrderSummary
from services.sms import sms_history
from tenants import hosts

# The cart and the orders live in the session cookie, which has room for 4 kB.
MAX_CART_LINES = 20
MAX_CART_BYTES = 2300
ORDERS_REMEMBERED = 10


def customer() -> Customer | None:
    return customer_lookup.of_user(g.user) if g.user else None


def email() -> str | None:
    return str(g.user.email) if g.user else None


def owns(wallet: Customer | Links) -> bool:
    """Tell whether a wallet is the signed-in account's, or a guest's of its confirmed address."""
    return email() == wallet.email and (g.user.email_confirmed or not wallet.guest)


def own_wallet() -> Customer:
    """Return the signed-in customer, on a page that requires one."""
    return customer_lookup.of_user(g.user)


def sms_wallet() -> Customer:
    """Return the signed-in customer on an SMS page, or answer 404 if they have no use for SMS."""
    wallet = own_wallet()
    return wallet if sms_history.is_open_to(wallet.id) else abort(404)


def cart() -> dict[str, int]:
    """Return the cart's quantities by SKU."""
    return line_keys.by_sku(cart_lines())


def cart_lines() -> dict[str, int]:
    """Return the cart's quantities by the keys of its lines."""
    return dict(session.get("cart", ()))


def has_room_for(lines: Mapping[str, int]) -> bool:
    return len(lines) <= MAX_CART_LINES and len(json.dumps(lines)) <= MAX_CART_BYTES


def keep_cart(lines: Mapping[str, int]) -> None:
    """Save the cart in the session under a new id, so that it can become a new order."""
    # As pairs, since the cookie's JSON would sort a mapping.
    session["cart"] = [[line, quantity] for line, quantity in lines.items() if quantity]
    session["cart_id"] = secrets.token_urlsafe(9)


def remember_order(order_id: str, key: str | None = None) -> None:
    """Let this browser open an order that it placed, or whose link had this key."""
    held = _remembered()
    # Correcting the order's address ends its links, which may have gone to a stranger. The browser
    # that placed the order keeps its access, so do not replace that with a link's key.
    if held.get(order_id) == "" and _key_to(order_links.find(order_id)):
        key = None
    entries = {order_id: key or ""} | {other: held[other] for other in held if other != order_id}
    written = ["/".join(filter(None, entry)) for entry in entries.items()]
    session["orders"] = written[:ORDERS_REMEMBERED]
    # For shared computers, access ends when the browser closes, unless no link can be mailed.
    session.permanent = session.permanent or not mail_queue.has_server()


def _remembered() -> dict[str, str]:
    """Return the keys in the cookie by order, the newest first. A placed order's is empty."""
    return dict(entry.partition("/")[::2] for entry in session.get("orders", ()))


def _key_to(links: Links | None) -> str | None:
    """Return the key by which this browser can open the order now, if it has one."""
    if links is None or links.needs_sign_in or links.order_id not in (held := _remembered()):
        return None
    key = held[links.order_id] or links.first_key
    return key if key and links.accepts(key) else None


def link_to(links: Links) -> str | None:
    """Return the link that a guest can keep. It ends when this browser's own access does."""
    key = None if owns(links) else _key_to(links)
    return links.url(key) if key else None


def open_order_ids() -> list[str]:
    """Return the orders that this browser can open without signing in."""
    return [order_id for order_id in _remembered() if _key_to(order_links.find(order_id))]


def own_order(order_id: str) -> OrderSummary:
    """Return an order that this visitor may open, or raise NotFound."""
    if _may_open(order_links.find(order_id)) and (summary := order_status.summary_of(order_id)):
        return summary
    raise _not_theirs()


def state_of_own_order(order_id: str) -> PageState:
    """Return the page state of an order that this visitor may open, or raise NotFound."""
    if (state := order_page_state.read(order_id)) and _may_open(state.links):
        return state
    raise _not_theirs()


def _may_open(links: Links | None) -> bool:
    """Tell whether this browser placed the order, opened its link, or is signed in to its owner."""
    return bool(links and not links.is_anonymised and (owns(links) or _key_to(links)))


def _not_theirs() -> NotFound:
    why = _("To open an order here, sign in, or get a new link by “Find my order” below.")
    return NotFound(why)


def this_shop_url() -> str:
    """Return the shop's URL at the request's host, which is the one that the cookie is for.

    That host is the tenant's own, or no page would be served.
    """
    return hosts.url_of(request_host())


@storefront.blueprint.app_context_processor
def _for_templates() -> dict[str, Any]:
    return {
        "codes_in_cart": lambda: sum(cart().values()),
        "has_keys": lambda: api_keys.may_have_keys(own_wallet()),
        "has_mail_server": mail_queue.has_server,
        "has_sms": lambda: sms_history.is_open_to(own_wallet().id),
        "owns": owns,
        "payment_name": order_status.payment_name,
        "wallet": customer,
    }
