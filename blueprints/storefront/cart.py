"""Changing the cart. It reserves nothing."""

from flask import request, session, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import visitors
from blueprints.pages.answers import done, not_done, refusal_shown_at
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import buyers, cart_changes, checkout
from services.common.i18n import _


@storefront.page("/cart/set", ANYONE, "POST")
def set_quantity() -> ResponseReturnValue:
    """With `more`, on top of what the cart holds; a repeat of that form adds nothing further."""
    return _add() if "more" in request.form else _take_the_page(request.form.get("coupon", ""))


@storefront.page("/cart/coupon", ANYONE, "POST")
def set_coupon() -> ResponseReturnValue:
    if "remove" in request.form:
        session.pop("coupon", None)
    return _take_the_page(request.form.get("coupon", ""), needs_one="remove" not in request.form)


@storefront.page("/cart/keep", ANYONE, "POST")
def keep_cart_page() -> ResponseReturnValue:
    """The page's script sends what is being typed. No coupon is tried until the buyer says so."""
    return _take_the_page("")


def _add() -> ResponseReturnValue:
    back = url_for(".cart")
    if session.get("added") == visitors.form_event_id():
        return done(None, back)
    with refusal_shown_at(back):
        added, cart = cart_changes.posted_quantities(), buyers.cart()
    shortfall = cart_changes.set_quantities({sku: cart.get(sku, 0) + added[sku] for sku in added})
    # The mark and the cart are in one cookie, and nothing can fail between them.
    session["added"] = visitors.form_event_id()
    return not_done(shortfall, back) if shortfall else done(None, back)


def _take_the_page(coupon: str, *, needs_one: bool = False) -> ResponseReturnValue:
    """The cart's page is one form, so that each of its buttons brings all that was typed."""
    back = url_for(".cart")
    cart_changes.keep_typed()
    with refusal_shown_at(back):
        shortfall = cart_changes.set_quantities(cart_changes.posted_quantities())
    if shortfall:
        return not_done(shortfall, back)
    if not (coupon.strip() or needs_one):
        return done(None, back)
    form = checkout.recalled_form()
    form.coupon.process(request.form)
    if form.coupon.validate(form) and form.coupon.data:
        with form.refusals():
            cart_changes.set_coupon(cart_changes.tried_coupon(form.coupon.data))
            return done(None, back)
    else:
        form.refuse(_("Type the coupon's code."), "coupon")
    return checkout.cart(form)
