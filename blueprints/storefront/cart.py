"""Handles the forms that change the cart. A cart reserves no codes."""

from flask import request, session, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import visitors
from blueprints.pages.answers import done, not_done, refusal_shown_at
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import buyers, buying_now, cart_changes, checkout, line_fields, line_keys
from services.common.i18n import _


@storefront.page("/cart/set", ANYONE, "POST")
def set_quantity() -> ResponseReturnValue:
    """Set the cart's quantities, or with `more` add to them. A repeated add is ignored."""
    return _add() if "more" in request.form else _apply_cart_form(request.form.get("coupon", ""))


@storefront.page("/cart/coupon", ANYONE, "POST")
def set_coupon() -> ResponseReturnValue:
    if "remove" in request.form:
        session.pop("coupon", None)
    return _apply_cart_form(
        request.form.get("coupon", ""), needs_coupon="remove" not in request.form
    )


@storefront.page("/cart/keep", ANYONE, "POST")
def keep_cart_page() -> ResponseReturnValue:
    """Save what is being typed, as sent by the page's script. A coupon is not tried yet."""
    return _apply_cart_form("")


@storefront.page("/cart/change", ANYONE, "POST")
def change_line() -> ResponseReturnValue:
    """Save the cart's page, and ask anew whom one of its lines is for."""
    saved, line = _apply_cart_form(""), request.form.get("line", "")
    quantity = buyers.cart_lines().get(line)
    if not (quantity and (offer := line_fields.offer_of(line_keys.sku_of(line)))):
        return saved
    carried = {"sku": offer.sku, "quantity": quantity, "more": "", "instead_of": line}
    return line_fields.ask(offer, url_for(".set_quantity"), carried, line_keys.fields_of(line))


def _add() -> ResponseReturnValue:
    back = url_for(".cart")
    if session.get("added") == visitors.form_event_id():
        return done(None, back)
    if "instead_of" not in request.form:
        buying_now.take_back()
    with refusal_shown_at(back):
        posted, cart = cart_changes.posted_quantities(), buyers.cart_lines()
    first = dict(list(posted.items())[:1])
    on_sale = cart_changes.offers_with(first)
    added = {line_fields.posted_line(sku, on_sale.get(sku)): count for sku, count in first.items()}
    wanted = {line: cart.get(line, 0) + count for line, count in added.items()}
    if (replaced := request.form.get("instead_of")) in cart:
        wanted = added if replaced in added else {replaced: 0} | wanted
    shortfall = cart_changes.set_quantities(wanted, on_sale)
    # The mark and the cart are in one cookie, and nothing can fail between them.
    session["added"] = visitors.form_event_id()
    return not_done(shortfall, back) if shortfall else done(None, back)


def _apply_cart_form(coupon: str, *, needs_coupon: bool = False) -> ResponseReturnValue:
    """Apply everything on the cart's page, which is one form so that no button loses input."""
    back = url_for(".cart")
    cart_changes.keep_typed()
    with refusal_shown_at(back):
        shortfall = cart_changes.set_quantities(cart_changes.posted_quantities())
    if shortfall:
        return not_done(shortfall, back)
    if not (coupon.strip() or needs_coupon):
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
