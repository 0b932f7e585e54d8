"""Serves the cart's page, and turns the cart into an order."""

from dataclasses import dataclass, replace
from decimal import Decimal

from flask import g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from itsdangerous import BadData, URLSafeSerializer
from wtforms import BooleanField, RadioField

from blueprints.pages import crowds, forms, visitors
from blueprints.pages.answers import allow_external_redirect, done, not_done
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import (
    buyers,
    buying_now,
    cart_changes,
    line_fields,
    line_keys,
    paying,
    resuming,
    typed,
)
from models import Connection, db
from services.catalogue import offers
from services.checkout import ordering
from services.common import formats
from services.common.i18n import _, current_language, lazy
from services.common.refusals import Conflict, Invalid, KeyReused
from services.connections import connection_store
from services.content import consents
from services.events import mail_queue
from services.ledger import postings
from services.orders import contracts, legal
from services.orders.order_status import payment_name


class Checkout(paying.PayingForm):
    coupon = forms.Line(
        lazy("Coupon code"), required=False, longest=60, render_kw={"autocomplete": "off"}
    )
    email = forms.Email(lazy("E-mail"), render_kw={"autocomplete": "email"})
    pay_with = RadioField(lazy("Pay with"), validate_choice=False)
    terms = BooleanField(lazy("Terms of sale"))
    marketing = BooleanField(lazy("News and offers"))


@dataclass(frozen=True)
class ShownCart:
    """The cart as the buyer saw it.

    The form carries it, signed, since the first click of a double click empties the cart itself.
    """

    cart_id: str | None
    quantities: list[tuple[str, int]]
    """By the keys of its lines."""
    prices: dict[str, str]
    coupon: str | None
    total: str | None
    """The total that was shown, or None once the buyer has changed a quantity or the coupon."""
    terms_id: str | None


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(visitors.browser_key(), salt="shown cart")


def recalled_form() -> Checkout:
    """Return the form as this buyer last filled it in. The terms stay ticked if unchanged."""
    values = typed.recalled()
    is_ticked = "terms" in values and values["terms"] in legal.in_force().values()
    return Checkout(data=values | {"terms": is_ticked})


@storefront.page("/cart", ANYONE)
def cart(form: Checkout | None = None) -> str:
    if not buyers.cart_lines():
        buying_now.take_back()
    priced, terms_id = cart_changes.priced(), legal.for_the_reader().get("terms")
    rows = line_fields.cart_rows([offer for offer, _quantity in priced.lines])
    quantities = {row.line: row.quantity for row in rows}
    if len(quantities) != len(buyers.cart_lines()):
        buyers.keep_cart(quantities)
    offered, sends_mail = connection_store.on_offer(), mail_queue.has_server()
    form = form or recalled_form()
    form.offer(offered, contracts.details_to_ask(terms_id, buyers.customer()))
    has_codes = any(row.offer.delivery == "code" for row in rows)
    if sends_mail and "email" in form:
        form.email.description = (
            _("Your codes are sent here.") if has_codes else _("The confirmation is sent here.")
        )
    form.pay_with.choices = choices = _ways_to_pay(priced.total, offered)
    if choices and form.pay_with.data not in choices:
        form.pay_with.data = next(iter(choices))
    shown = ShownCart(
        session.get("cart_id"),
        list(quantities.items()),
        {offer.sku: str(offer.price) for offer, _quantity in priced.lines},
        priced.coupon,
        str(priced.total),
        terms_id,
    )
    allow_external_redirect()
    return render_template(
        "storefront/cart.html",
        cart=priced,
        rows=rows,
        has_codes=has_codes,
        form=form,
        last_order=resuming.last_order(),
        terms_id=terms_id,
        sends_mail=sends_mail,
        shown=_signer().dumps(vars(shown)),
    )


@storefront.page("/cart/from/<order_id>", ANYONE, "POST")
def put_order_back(order_id: str) -> ResponseReturnValue:
    summary = buyers.own_order(order_id)
    if not summary.can_be_ordered_anew:
        return done(None, url_for(".order", order_id=order_id))
    return resuming.order_anew(summary)


def _ways_to_pay(total: Decimal, offered: list[Connection]) -> dict[str, str]:
    if not total:
        return {"wallet": _("Nothing to pay")}
    ways = {connection.name: payment_name(connection) for connection in offered}
    if wallet := buyers.customer():
        left = wallet.balance - postings.held_by_wallet([wallet.id])[wallet.id]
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
    cart_changes.keep_typed()
    try:
        shown = ShownCart(**_signer().loads(request.form.get("shown", "")))
    except BadData:
        return not_done(_("Check your cart, and order again."), url_for(".cart"))
    for_terms = contracts.details_to_ask(shown.terms_id, buyers.customer())
    form.offer(connection_store.on_offer(), for_terms)
    is_complete, wanted = form.accepted(), shown
    with form.refusals():
        wanted = _as_changed(shown, form)
        if is_complete:
            return _order(form, wanted)
    if wanted != shown:
        _keep_changes(form, wanted)
    return cart(form)


def _keep_changes(form: Checkout, wanted: ShownCart) -> None:
    """Save the buyer's changes in the cart, so that the refused page shows the new total."""
    if shortfall := cart_changes.set_quantities(dict(wanted.quantities)):
        form.refuse(shortfall)
    if form.coupon.data and wanted.coupon and not form.coupon.errors:
        with form.refusals():
            cart_changes.set_coupon(wanted.coupon)


def _as_changed(shown: ShownCart, form: Checkout) -> ShownCart:
    """Return the shown cart with any quantity or coupon that was typed but not yet applied."""
    posted = cart_changes.posted_quantities()
    quantities = [(line, posted.get(line, quantity)) for line, quantity in shown.quantities]
    if dict(quantities) == dict(shown.quantities) and not form.coupon.data:
        return shown
    coupon = cart_changes.tried_coupon(form.coupon.data) if form.coupon.data else shown.coupon
    return replace(shown, quantities=quantities, coupon=coupon, total=None)


def _order(form: Checkout, wanted: ShownCart) -> ResponseReturnValue:
    order_request = _order_request(form, wanted)
    if wanted.total is None:
        _check_unseen_total(order_request, wanted)
    if form.marketing.data and g.shop.asks_for_consent:  # It commits with the order, or not at all.
        ip = paying.request_details()["ip"]
        is_known = bool(g.user and g.user.email_confirmed)
        consents.record(order_request.email, True, "checkout", ip, signed_in=is_known)
    placed = _place(wanted.cart_id, order_request)
    order_id = placed.order_id
    if order_request.as_guest:
        buyers.remember_order(order_id)
    resuming.remember(order_id)
    buying_now.empty_cart(order_id)
    session.pop("players", None)
    session.pop("coupon", None)
    typed.keep({"terms": None, "marketing": None, "coupon": None})
    if order_request.pay_with == "wallet":
        return done(None, url_for(".order", order_id=order_id))
    return resuming.go_and_pay(order_id, placed)


def _check_unseen_total(order_request: ordering.OrderRequest, wanted: ShownCart) -> None:
    """Refuse an order whose total the buyer has not seen, unless that is safe.

    It is safe if the prices are those that were shown, and a pay page will still show the total.
    """
    on_sale = offers.offers(list(wanted.prices), buyers.customer())
    if any(offer.price != Decimal(wanted.prices[sku]) for sku, offer in on_sale.items()):
        raise Conflict(_("The price has changed. Check the new total, and order again."))
    if order_request.pay_with == "wallet":
        raise Conflict(_("Your cart has changed. Check the new total, and order again."))


def _order_request(form: Checkout, wanted: ShownCart) -> ordering.OrderRequest:
    lines, terms_id = [line for line in wanted.quantities if line[1]], wanted.terms_id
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
    return ordering.OrderRequest(
        [(line_keys.sku_of(line), count, line_keys.fields_of(line)) for line, count in lines],
        buyers.email() or form.email.data,
        form.pay_with.data,
        form.details(),
        channel="shop",
        as_guest=g.user is None,
        coupon=wanted.coupon,
        total=None if wanted.total is None else Decimal(wanted.total),
        terms_id=terms_id,
        language=current_language(),
    )


def _place(cart_id: str | None, order_request: ordering.OrderRequest) -> ordering.Placed:
    """Place and commit the order. A cart makes one order, however many tabs show it."""
    is_unpaid = order_request.as_guest or order_request.pay_with != "wallet"
    try:
        placed = ordering.place(
            visitors.form_event_id(cart_id),
            order_request,
            paying.request_details()["ip"],
            own_orders=resuming.orders_holding_coupon(order_request.coupon),
            may_reserve=is_unpaid and crowds.may_reserve(),
        )
    except KeyReused:  # The first order's answer never came, so the cart is still here.
        buyers.keep_cart(buyers.cart_lines())
        raise
    # A retry or a wallet order is not counted, since neither can tie up unpaid stock.
    if placed.is_new and is_unpaid:
        crowds.spend_a_checkout()
    db.session.commit()
    return placed
