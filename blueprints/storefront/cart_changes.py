"""Applies a posted form to the cart: its quantities, its coupon and the checkout's fields."""

from collections.abc import Mapping

from flask import request, session

from blueprints.pages import crowds, forms
from blueprints.storefront import buyers, line_keys, resuming, typed
from services.catalogue import coupons, offers
from services.common.i18n import _
from services.common.refusals import Invalid


def keep_typed() -> None:
    """Remember the checkout's fields, if the posted form is the cart's page and so has them."""
    if "shown" in request.form:
        typed.keep_posted()
    if "shown" in request.form:
        typed.keep({"marketing": "marketing" in request.form})
    if "terms_id" in request.form:
        typed.keep({"terms": "terms" in request.form and request.form["terms_id"][:60]})


def posted_quantities() -> dict[str, int]:
    """Return the form's quantities by line, or raise Invalid."""
    count = forms.Count("", 0, offers.MAX_QUANTITY, _form=forms.Form(), name="quantity")
    posted = zip(request.form.getlist("sku"), request.form.getlist("quantity"), strict=False)
    try:
        return {
            line: 0 if line == request.form.get("drop") else count.parse(text[:20])
            for line, text in posted
            if line.isprintable()
        }
    except ValueError:
        why = _("Choose a quantity from 0 to %(most)s.", most=offers.MAX_QUANTITY)
        raise Invalid(why) from None


def offers_with(lines: Mapping[str, int]) -> dict[str, offers.Offer]:
    """Return the offers for the cart and for these lines, by SKU."""
    skus = line_keys.by_sku({**buyers.cart_lines(), **lines})
    return offers.offers(list(skus), buyers.customer())


def set_quantities(
    wanted: Mapping[str, int], on_sale: Mapping[str, offers.Offer] | None = None
) -> str | None:
    """Set the lines' quantities as far as stock allows, and return the reason for a shortfall.

    A caller that has read `offers_with` these lines passes them as `on_sale`.
    """
    before, on_sale = buyers.cart_lines(), offers_with(wanted) if on_sale is None else on_sale
    cart = {line: count for line, count in before.items() if line_keys.sku_of(line) in on_sale}
    # A line that is lowered first makes room for one that is raised.
    cart = {line: min(count, wanted.get(line, count)) for line, count in cart.items()}
    shortfall = None
    for line, quantity in wanted.items():
        sku, cart = line_keys.sku_of(line), {line: n for line, n in cart.items() if n}
        if quantity and line not in cart and not buyers.has_room_for(cart | {line: quantity}):
            most = buyers.MAX_CART_LINES
            too_many = _("A cart holds at most %(most)s different products.", most=most)
            is_full = _("The cart is full. Order what is in it first.")
            shortfall = too_many if len(cart) >= most else is_full
            continue
        stock = on_sale[sku].stock if sku in on_sale else 0
        for_others = line_keys.by_sku(cart).get(sku, 0) - cart.get(line, 0)
        cart[line] = min(quantity, max(stock - for_others, 0))
        if quantity > cart[line]:
            too_few = _("You can order at most %(most)s of this product now.", most=stock)
            shortfall = too_few if stock else _("This product is sold out.")
    if {line: count for line, count in cart.items() if count} != before:
        buyers.keep_cart(cart)
    return shortfall


def priced() -> offers.Cart:
    """Return the session's cart with this buyer's prices and coupon."""
    coupon = session.get("coupon")
    return offers.price_cart(
        buyers.cart(), coupon, buyers.customer(), resuming.orders_holding_coupon(coupon)
    )


def tried_coupon(text: str) -> str:
    """Count a try at a coupon, and return the typed code in its stored form. May raise TooMany."""
    crowds.spend("coupon")
    return coupons.normalised(text)


def set_coupon(code: str) -> None:
    """Put the coupon on the cart, or raise Invalid if it gives no discount there."""
    lines = offers.price_cart(buyers.cart(), None, buyers.customer()).line_items
    coupons.quote(
        code, lines, offers.buyer_of(buyers.customer(), resuming.orders_holding_coupon(code))
    )
    session["coupon"] = code
    typed.keep({"coupon": None})
