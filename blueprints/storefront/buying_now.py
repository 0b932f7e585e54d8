"""Handles Buy now, which takes one product to the checkout and sets the cart aside meanwhile."""

from flask import request, session, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages.answers import done, not_done, refusal_shown_at
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import buyers, cart_changes, line_fields
from services.catalogue import redirects
from services.common.i18n import _
from services.common.refusals import Conflict, Invalid


@storefront.page("/buy", ANYONE, "POST")
def buy_now() -> ResponseReturnValue:
    """Make the posted product the cart's only line. A second Buy now replaces the first."""
    offer = line_fields.offer_of(request.form.get("sku", ""))
    if offer is None:
        return not_done(_("This product is no longer on sale."), url_for(".home"))
    with refusal_shown_at(redirects.product_path(offer.sku)):
        quantity = cart_changes.posted_quantities().get(offer.sku)
        if not offer.stock:
            raise Conflict(_("This product is sold out."))
        if not quantity:
            raise Invalid(_("Choose a quantity of at least 1."))
        line = line_fields.posted_line(offer.sku, offer)
        others = dict(session["aside"]) if "aside" in session else buyers.cart_lines()
        if not buyers.has_room_for(others | {line: quantity}):
            raise Conflict(_("The cart is full. Order what is in it first."))
    session["aside"] = list(others.items())
    buyers.keep_cart({})
    shortfall = cart_changes.set_quantities({line: quantity}, {offer.sku: offer})
    return not_done(shortfall, url_for(".cart")) if shortfall else done(None, url_for(".cart"))


@storefront.page("/cart/join", ANYONE, "POST")
def join_carts() -> ResponseReturnValue:
    cart_changes.keep_typed()
    take_back()
    return done(None, url_for(".cart"))


def take_back() -> None:
    """Put what was set aside into the cart again, before what is there."""
    if lines := dict(session.pop("aside", ())):
        for line, quantity in buyers.cart_lines().items():
            lines[line] = max(quantity, lines.get(line, 0))
        buyers.keep_cart(lines)


def empty_cart(order_id: str) -> None:
    """Empty the cart that became this order, and bring back what was set aside."""
    if session.get("set_aside_for") == order_id:  # The form came twice, and that is back already.
        return
    session.pop("cart", None)
    if session.get("aside"):
        session["set_aside_for"] = order_id
    take_back()
