"""Resumes an unpaid order, by leading to its pay page or putting it back in the cart."""

from contextlib import suppress

from flask import session, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import crowds, visitors
from blueprints.pages.answers import done, not_done, refusal_shown_at, refusal_text
from blueprints.storefront import buyers, line_keys, paying, typed
from models import db
from services.catalogue import coupons
from services.checkout import checkouts, ordering
from services.common.i18n import _
from services.common.refusals import NotFound, OutOfStock, ProviderFailed, Unpayable
from services.connections import connection_store
from services.events import incidents
from services.orders.order_status import OrderSummary

ORDERS_REMEMBERED = 3


def remember(order_id: str) -> None:
    """Remember an order made from this browser's cart, in case the buyer comes back to the cart."""
    others = [other for other in session.get("from_cart", ()) if other != order_id]
    session["from_cart"] = [order_id, *others][:ORDERS_REMEMBERED]


def _find_own_order(order_id: str) -> OrderSummary | None:
    with suppress(NotFound):
        return buyers.own_order(order_id)
    return None


def last_order() -> OrderSummary | None:
    """Return the order last made from this browser's cart, unless it was put back there."""
    return next((_find_own_order(order_id) for order_id in session.get("from_cart", ())[:1]), None)


def orders_holding_coupon(coupon: str | None) -> list[str]:
    """Return the ids of this buyer's own unpaid orders that hold a use of the coupon."""
    placed_here = session.get("from_cart", ())
    if not (coupon and (placed_here or buyers.email())):
        return []
    found = coupons.unpaid_holders(coupon, placed_here, buyers.email())
    return [order_id for order_id in found if _find_own_order(order_id)]


def _order_url(order_id: str) -> str:
    return url_for(".order", order_id=order_id)


def go_and_pay(order_id: str, placed: ordering.Placed | None = None) -> ResponseReturnValue:
    """Redirect to the provider's pay page, if the order has or can get one.

    `placed` is given by the request that has just placed it.
    """
    try:
        page = checkouts.open_page(
            order_id,
            buyers.this_shop_url() + _order_url(order_id),
            paying.request_details(),
            claim=placed.claim if placed else None,
            may_reserve=not placed and crowds.may_reserve(),
        )
    except Unpayable as refusal:
        return _back_to_cart(buyers.own_order(order_id), refusal)
    except ProviderFailed as error:
        # What the provider said may name the shop's account: it is for staff.
        incidents.report_failed_checkout(order_id, str(error))
        return not_done(paying.not_opened_message(), _order_url(order_id))
    except OutOfStock as refusal:
        db.session.rollback()
        return not_done(refusal_text(refusal), _order_url(order_id))
    return done(None, page or _order_url(order_id))


def _back_to_cart(summary: OrderSummary, refusal: Unpayable) -> ResponseReturnValue:
    """Put an unpayable order back in the cart, since no retry could open its pay page."""
    if not summary.can_be_ordered_anew:
        return not_done(refusal_text(refusal), _order_url(summary.order.id))
    _put_back(summary)
    if "amount" not in dict(refusal.faults):
        advice = _("Nothing was charged. Correct that, or pay another way.")
    elif summary.coupon:
        advice = _(
            "Nothing was charged. Add to your cart, take the coupon off, or pay another way."
        )
    else:
        advice = _("Nothing was charged. Add to your cart, or pay another way.")
    return not_done(f"{refusal_text(refusal)} {advice}", url_for(".cart"))


def order_anew(summary: OrderSummary, *, another_way: bool = False) -> ResponseReturnValue:
    """Cancel the order if it is still unpaid, put its goods back in the cart, and go there.

    With `another_way`, a different way to pay is preselected.
    """
    _put_back(summary)
    if another_way:
        others = (way.name for way in connection_store.on_offer() if way is not summary.connection)
        typed.keep({"pay_with": next(others, None)})
    return done(None, url_for(".cart"))


def _put_back(summary: OrderSummary) -> None:
    order = summary.order
    details = (summary.checkout and summary.checkout.buyer) or {}
    if summary.stage == "unpaid":
        with refusal_shown_at(_order_url(order.id)):
            ordering.cancel(visitors.form_event_id(order.id), order.id)
    lines = {line_keys.key_of(line.sku, line.fields): line.quantity for line in summary.lines}
    for line, quantity in buyers.cart_lines().items():
        if line not in lines and buyers.has_room_for(lines | {line: quantity}):
            lines[line] = quantity
    buyers.keep_cart(lines)
    if summary.coupon:
        session["coupon"] = summary.coupon.code
    if order.id in session.get("from_cart", ()):
        session["from_cart"] = [other for other in session["from_cart"] if other != order.id]
    way = summary.connection.name if summary.connection else None
    typed.keep({"email": summary.customer.email, "terms": order.terms_id, "pay_with": way})
    typed.keep({name: details[name] for name in paying.DETAILS if name in details})
