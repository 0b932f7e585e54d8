"""Orders the same again after a payment fell through, and leads straight to the pay page."""

from flask import flash, g, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import crowds, visitors
from blueprints.pages.answers import done, refusal_text
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import buyers, paying, resuming, typed
from models import db
from services.checkout import ordering
from services.common.i18n import _, current_language
from services.common.refusals import Conflict, Invalid, KeyReused, OutOfStock
from services.connections import buyer_details
from services.orders import contracts, legal
from services.orders.order_status import OrderSummary


@storefront.page("/orders/<order_id>/again", ANYONE, "POST")
def pay_again(order_id: str) -> ResponseReturnValue:
    """Order the same again. If the buyer must check something, open the cart and say what."""
    summary = buyers.own_order(order_id)
    if summary.stage == "unpaid" or not summary.can_be_ordered_anew:
        return done(None, url_for(".order", order_id=order_id))
    try:
        placed = _place_the_same(summary)
    except KeyReused:  # An earlier click placed it with other values, as before a sign-in.
        db.session.rollback()
        return resuming.order_anew(summary)
    except (Conflict, Invalid, OutOfStock) as refusal:
        db.session.rollback()
        flash(refusal_text(refusal), "bad")
        return resuming.order_anew(summary)
    if g.user is None:
        buyers.remember_order(placed.order_id)
    resuming.remember(placed.order_id)
    return resuming.go_and_pay(placed.order_id, placed)


def _place_the_same(summary: OrderSummary) -> ordering.Placed:
    """Place and commit a copy of the order. Repeated clicks in one browser get the same copy."""
    placed = ordering.place(
        visitors.form_event_id(summary.order.id),
        _same_request(summary),
        paying.request_details()["ip"],
        may_reserve=crowds.may_reserve(),
    )
    if placed.is_new:
        crowds.spend_a_checkout()
    db.session.commit()
    return placed


def _same_request(summary: OrderSummary) -> ordering.OrderRequest:
    order, way, recalled = summary.order, summary.connection, typed.recalled()
    terms_in_force: list[str | None] = [*legal.in_force().values()] if order.terms_id else []
    if order.terms_id not in (terms_in_force or [legal.for_the_reader().get("terms")]):
        raise Conflict(_("The terms have changed. Read them, and order again."))
    if way is None or not way.offered:
        raise Conflict(_("Choose how to pay."))
    asked = buyer_details.required_by(way)
    if not all(name in recalled for name in asked):
        raise Conflict(_("The payment provider asks for these details."))
    return ordering.OrderRequest(
        [(line.sku, line.quantity, line.fields) for line in summary.lines],
        buyers.email() or summary.customer.email,
        way.name,
        contracts.details_of(order.id) | {name: recalled[name] for name in asked},
        channel="shop",
        as_guest=g.user is None,
        coupon=summary.coupon.code if summary.coupon else None,
        total=order.total,
        terms_id=order.terms_id,
        language=current_language(),
    )
