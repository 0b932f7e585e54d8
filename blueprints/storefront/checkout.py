"""The cart's page, and turning it into an order."""

from decimal import Decimal

from flask import g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from itsdangerous import BadData, URLSafeSerializer
from wtforms import BooleanField, HiddenField, RadioField

from blueprints.pages import forms, visitors
from blueprints.pages.answers import done, lets_forms_leave, not_done
from blueprints.pages.areas import ANYONE, storefront
from blueprints.pages.lists import asked
from blueprints.storefront import buyers, orders, paying
from models import Connection, db
from models.base import new_id
from services import (
    connections,
    deliveries,
    formats,
    ledger,
    legal,
    mail_sending,
    ordering,
    shelves,
    throttle,
)
from services.order_stories import payment_name
from services.refusals import Invalid, KeyReused
from services.words import _, current_language, lazy


class CouponCode(forms.Form):
    coupon = forms.Line(lazy("Coupon code"), longest=60, render_kw={"autocomplete": "off"})


class Checkout(paying.PayingForm):
    shown = HiddenField()
    """The cart as the buyer saw it, signed. The first of two clicks empties the cart itself."""
    email = forms.Email(lazy("E-mail"), render_kw={"autocomplete": "email"})
    pay_with = RadioField(lazy("Pay with"), validate_choice=False)
    terms = BooleanField(lazy("Terms of sale"))


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(visitors.browser_key(), salt="cart")


def priced_cart() -> shelves.Cart:
    return shelves.priced(buyers.cart(), session.get("coupon"), buyers.customer())


@storefront.page("/cart", ANYONE)
def cart(form: Checkout | None = None, coupon: CouponCode | None = None) -> str:
    priced, terms_id = priced_cart(), legal.for_the_reader().get("terms")
    if len(priced.lines) != len(buyers.cart()):
        buyers.keep_cart({offer.sku: quantity for offer, quantity in priced.lines})
    offered, sends_mail = connections.on_offer(), mail_sending.has_server()
    form = form or _fresh_form(offered)
    form.offer(offered)
    if sends_mail and "email" in form:
        form.email.description = _("Your codes are sent here.")
    form.pay_with.choices = choices = _ways_to_pay(priced.total, offered)
    if choices and form.pay_with.data not in choices:
        form.pay_with.data = next(iter(choices))
    lines = [(offer.sku, quantity) for offer, quantity in priced.lines]
    lets_forms_leave()
    return render_template(
        "storefront/cart.html",
        cart=priced,
        form=form,
        coupon=coupon or CouponCode(),
        terms_id=terms_id,
        sends_mail=sends_mail,
        shown=_signer().dumps(
            [session.get("cart_id"), lines, priced.coupon, str(priced.total), terms_id]
        ),
    )


def _fresh_form(offered: list[Connection]) -> Checkout:
    """After "Pay another way", it has what the buyer typed before, and another way chosen."""
    if not (earlier_id := asked("instead_of")):
        return Checkout()
    earlier = buyers.own_order(earlier_id)
    typed = (earlier.checkout and earlier.checkout.buyer) or {}
    others = (it.name for it in offered if it is not earlier.connection)
    return Checkout(data=typed, email=earlier.customer.email, pay_with=next(others, None))


def _ways_to_pay(total: Decimal, offered: list[Connection]) -> dict[str, str]:
    if not total:
        return {"wallet": _("Nothing to pay")}
    ways = {it.name: payment_name(it) for it in offered}
    if wallet := buyers.customer():
        left = wallet.balance - ledger.held_by_wallet([wallet.id])[wallet.id]
        way = {"wallet": _("My wallet (%(left)s)", left=formats.money(left))}
        return way | ways if left >= total else ways | way
    return ways


@storefront.page("/checkout", ANYONE, "GET POST")
def place_order() -> ResponseReturnValue:
    form = Checkout.posted()
    if request.method == "GET":
        return redirect(url_for(".cart"))
    if g.user:
        del form.email
    try:
        cart_id, *shown = _signer().loads(form.shown.data or "")
    except BadData:
        return not_done(_("Check your cart, and order again."), url_for(".cart"))
    form.offer(connections.on_offer())
    if form.accepted():
        with form.refusals():
            wish = _wish(form, *shown)
            order_id = _place(cart_id, wish)
            if wish.as_guest:
                buyers.remember_order(order_id)
            session.pop("cart", None)
            session.pop("coupon", None)
            if wish.pay_with == "wallet":
                return done(None, url_for(".order", order_id=order_id))
            return orders.go_and_pay(order_id)
    return cart(form)


def _wish(
    form: Checkout,
    lines: list[tuple[str, int]],
    coupon: str | None,
    total: str,
    terms_id: str | None,
) -> ordering.Wish:
    if not lines:
        raise Invalid(_("Your cart is empty"))
    if terms_id not in (
        legal.in_force().values() if terms_id else [legal.for_the_reader().get("terms")]
    ):
        raise Invalid(_("The terms have changed. Read them, and order again."), field="terms")
    if terms_id and not form.terms.data:
        raise Invalid(_("Accept the terms to order."), field="terms")
    if not form.pay_with.data or not form.pay_with.data.isprintable():
        raise Invalid(_("Choose how to pay."), field="pay_with")
    return ordering.Wish(
        lines,
        buyers.email() or form.email.data,
        form.pay_with.data,
        form.details(),
        channel="shop",
        as_guest=g.user is None,
        coupon=coupon,
        total=Decimal(total),
        terms_id=terms_id,
        language=current_language(),
    )


def _place(cart_id: str, wish: ordering.Wish) -> str:
    """A cart makes one order, however many tabs show it."""
    fresh_id = new_id("ord")
    try:
        with deliveries.refusals_on_record():
            event_id, ip = visitors.form_event_id(cart_id), paying.from_the_request()["ip"]
            order_id = ordering.place(event_id, wish, fresh_id, ip)
    except KeyReused:  # The first order's answer never came, so the cart is still here.
        buyers.keep_cart(buyers.cart())
        raise
    # Neither a repeat nor spending one's own wallet counts: they can tie nothing up.
    if order_id == fresh_id and (wish.as_guest or wish.pay_with != "wallet"):
        throttle.spend("checkout", visitors.network())
    db.session.commit()
    return order_id
