"""One press from an order whose payment did not stand to the pay page of the same order anew."""

from flask import flash, g, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import crowds, visitors
from blueprints.pages.answers import done, said
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import buyers, paying, resuming, typed
from models import db
from models.base import new_id
from services.checkout import ordering
from services.common.i18n import _, current_language
from services.common.refusals import Conflict, Invalid, KeyReused, OutOfStock
from services.connections import buyer_details
from services.orders import legal
from services.orders.order_status import Story


@storefront.page("/orders/<order_id>/again", ANYONE, "POST")
def pay_again(order_id: str) -> ResponseReturnValue:
    """Order the same again. If anything needs the buyer's eye, the cart opens and says what."""
    story = buyers.own_order(order_id)
    if story.stage == "unpaid" or not story.can_be_ordered_anew:
        return done(None, url_for(".order", order_id=order_id))
    try:
        new_order_id = _place_the_same(story)
    except KeyReused:  # An earlier press has placed it, and the buyer has signed in or so since.
        db.session.rollback()
        return resuming.order_anew(story)
    except (Conflict, Invalid, OutOfStock) as refusal:
        db.session.rollback()
        flash(said(refusal), "bad")
        return resuming.order_anew(story)
    if g.user is None:
        buyers.remember_order(new_order_id)
    resuming.remember(new_order_id)
    return resuming.go_and_pay(new_order_id, is_new=True)


def _place_the_same(story: Story) -> str:
    """Place and commit it. A browser gets the same new order however often it presses."""
    fresh_id = new_id("ord")
    order_id = ordering.place(
        visitors.form_event_id(story.order.id),
        _same_wish(story),
        fresh_id,
        paying.from_the_request()["ip"],
        may_reserve=crowds.may_reserve(),
    )
    if order_id == fresh_id:
        crowds.spend_a_checkout()
    db.session.commit()
    return order_id


def _same_wish(story: Story) -> ordering.Wish:
    order, way, recalled = story.order, story.connection, typed.recalled()
    terms_in_force: list[str | None] = [*legal.in_force().values()] if order.terms_id else []
    if order.terms_id not in (terms_in_force or [legal.for_the_reader().get("terms")]):
        raise Conflict(_("The terms have changed. Read them, and order again."))
    if way is None or not way.offered:
        raise Conflict(_("Choose how to pay."))
    asked = buyer_details.asked_by(way)
    if not all(name in recalled for name in asked):
        raise Conflict(_("The payment provider asks for these details."))
    return ordering.Wish(
        [(line.sku, line.quantity) for line in story.lines],
        buyers.email() or story.customer.email,
        way.name,
        {name: recalled[name] for name in asked},
        channel="shop",
        as_guest=g.user is None,
        coupon=story.coupon.code if story.coupon else None,
        total=order.total,
        terms_id=order.terms_id,
        language=current_language(),
    )
