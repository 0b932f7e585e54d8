"""Changing the cart. It reserves nothing."""

from flask import request, session, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms, visitors
from blueprints.pages.answers import done, not_done
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import buyers, checkout
from services import coupons, shelves, throttle
from services.words import _, lazy


class Quantity(forms.Form):
    sku = forms.Line("SKU")
    quantity = forms.Count(lazy("Quantity"), 0, shelves.MAX_QUANTITY)


@storefront.page("/cart/set", ANYONE, "POST")
def set_quantity() -> ResponseReturnValue:
    """With `more`, on top of what the cart holds; a repeat of that form adds nothing further."""
    form, cart, back = Quantity.posted(), buyers.cart(), url_for(".cart")
    if not form.validate():
        return not_done(_("Choose a quantity from 0 to %(most)s.", most=shelves.MAX_QUANTITY), back)
    sku, quantity = form.sku.data, form.quantity.data
    if "more" in request.form:
        if session.get("added") == visitors.form_event_id():
            return done(None, back)
        session["added"] = visitors.form_event_id()
        quantity += cart.get(sku, 0)

    offers = shelves.offers([*cart, sku], buyers.customer())
    cart = {it: count for it, count in cart.items() if it in offers}
    stock = offers[sku].stock if sku in offers else 0
    if sku not in cart and len(cart) >= buyers.MAX_CART_LINES:
        return not_done(
            _("A cart holds at most %(most)s different products.", most=buyers.MAX_CART_LINES), back
        )
    buyers.keep_cart(cart | {sku: min(quantity, stock)})
    if quantity > stock:
        why = _("You can order at most %(most)s of this product now.", most=stock)
        return not_done(why if stock else _("This product is sold out."), back)
    return done(None, back)


@storefront.page("/cart/coupon", ANYONE, "POST")
def set_coupon() -> ResponseReturnValue:
    if "remove" in request.form:
        session.pop("coupon", None)
        return done(None, url_for(".cart"))
    form = checkout.CouponCode.posted()
    if form.accepted():
        with form.refusals():
            throttle.spend("coupon", visitors.network())
            code = coupons.normalised(form.coupon.data)
            coupons.quote(code, checkout.priced_cart().subtotal, buyers.email())
            session["coupon"] = code
            return done(None, url_for(".cart"))
    return checkout.cart(coupon=form)
