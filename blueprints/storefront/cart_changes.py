"""What a posted form changes in the cart: its quantities, its coupon and what was typed beside."""

from collections.abc import Mapping

from flask import request, session

from blueprints.pages import crowds, forms
from blueprints.storefront import buyers, resuming, typed
from services.catalogue import coupons
from services.catalogue import offers as shelves
from services.common.i18n import _
from services.common.refusals import Invalid


def keep_typed() -> None:
    """Keeps the checkout's fields, if the form is the cart's page and so has them."""
    if "shown" in request.form:
        typed.keep_posted()
    if "terms_id" in request.form:
        typed.keep({"terms": "terms" in request.form and request.form["terms_id"][:60]})


def posted_quantities() -> dict[str, int]:
    """Returns the form's quantities by SKU. Raises Invalid."""
    count = forms.Count("", 0, shelves.MAX_QUANTITY, _form=forms.Form(), name="quantity")
    posted = zip(request.form.getlist("sku"), request.form.getlist("quantity"), strict=False)
    try:
        return {
            sku: 0 if sku == request.form.get("drop") else count.parse(text[:20])
            for sku, text in posted
            if sku.isprintable()
        }
    except ValueError:
        why = _("Choose a quantity from 0 to %(most)s.", most=shelves.MAX_QUANTITY)
        raise Invalid(why) from None


def set_quantities(wanted: Mapping[str, int]) -> str | None:
    """Puts as much of this into the cart as can be had, and says why if that is less."""
    offers = shelves.offers([*buyers.cart(), *wanted], buyers.customer())
    cart = {sku: count for sku, count in buyers.cart().items() if sku in offers}
    shortfall = None
    for sku, quantity in wanted.items():
        stock = offers[sku].stock if sku in offers else 0
        if quantity and sku not in cart and len(cart) >= buyers.MAX_CART_LINES:
            most = buyers.MAX_CART_LINES
            shortfall = _("A cart holds at most %(most)s different products.", most=most)
            continue
        cart[sku] = min(quantity, stock)
        if quantity > stock:
            too_few = _("You can order at most %(most)s of this product now.", most=stock)
            shortfall = too_few if stock else _("This product is sold out.")
    if {sku: count for sku, count in cart.items() if count} != buyers.cart():
        buyers.keep_cart(cart)
    return shortfall


def priced() -> shelves.Cart:
    coupon = session.get("coupon")
    return shelves.priced(buyers.cart(), coupon, buyers.customer(), resuming.holders_of(coupon))


def tried_coupon(text: str) -> str:
    """Returns a typed code as it is stored, and counts the try. Raises TooMany."""
    crowds.spend("coupon")
    return coupons.normalised(text)


def set_coupon(code: str) -> None:
    """Puts the coupon on the cart. Raises Invalid if it takes nothing off there."""
    subtotal = shelves.priced(buyers.cart(), None, buyers.customer()).subtotal
    coupons.quote(code, subtotal, shelves.buyer_of(buyers.customer(), resuming.holders_of(code)))
    session["coupon"] = code
    typed.keep({"coupon": None})
