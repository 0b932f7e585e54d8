"""Going on with an order that is not paid: to its pay page, or back to the cart."""

from contextlib import suppress

from flask import session, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import crowds, visitors
from blueprints.pages.answers import done, not_done, refusal_shown_at, said
from blueprints.storefront import buyers, paying, typed
from models import db
from services.catalogue import coupons
from services.checkout import checkouts, ordering
from services.common.i18n import _
from services.common.refusals import NotFound, OutOfStock, ProviderFailed, Unpayable
from services.connections import connection_store
from services.events import incidents
from services.orders.order_status import Story

ORDERS_REMEMBERED = 3


def remember(order_id: str) -> None:
    """Notes an order that this browser's cart became, for a buyer who comes back to the cart."""
    others = [other for other in session.get("from_cart", ()) if other != order_id]
    session["from_cart"] = [order_id, *others][:ORDERS_REMEMBERED]


def _own(order_id: str) -> Story | None:
    with suppress(NotFound):
        return buyers.own_order(order_id)
    return None


def last_order() -> Story | None:
    """Returns the order that this browser's cart last became, unless it was put back there."""
    return next((_own(order_id) for order_id in session.get("from_cart", ())[:1]), None)


def holders_of(coupon: str | None) -> list[str]:
    """Returns this buyer's own unpaid orders that hold a use of the coupon."""
    placed_here = session.get("from_cart", ())
    if not (coupon and (placed_here or buyers.email())):
        return []
    found = coupons.unpaid_holders(coupon, placed_here, buyers.email())
    return [order_id for order_id in found if _own(order_id)]


def _page_of(order_id: str) -> str:
    return url_for(".order", order_id=order_id)


def go_and_pay(order_id: str, *, is_new: bool = False) -> ResponseReturnValue:
    """Leads to the provider's page, if the order has or can get one."""
    try:
        page = checkouts.open_page(
            order_id,
            buyers.this_shop_url() + _page_of(order_id),
            paying.from_the_request(),
            may_reserve=not is_new and crowds.may_reserve(),
        )
    except Unpayable as refusal:
        return _back_to_mend(buyers.own_order(order_id), refusal)
    except ProviderFailed as error:
        # What the provider said may name the shop's account: it is for staff.
        incidents.report_failed_checkout(order_id, str(error))
        return not_done(paying.not_opened(), _page_of(order_id))
    except OutOfStock as refusal:
        db.session.rollback()
        return not_done(said(refusal), _page_of(order_id))
    return done(None, page or _page_of(order_id))


def _back_to_mend(story: Story, refusal: Unpayable) -> ResponseReturnValue:
    """No second try can open this order's page, so the buyer gets the cart back at once."""
    if not story.can_be_ordered_anew:
        return not_done(said(refusal), _page_of(story.order.id))
    _put_back(story)
    if "amount" not in dict(refusal.faults):
        advice = _("Nothing was charged. Correct that, or pay another way.")
    elif story.coupon:
        advice = _(
            "Nothing was charged. Add to your cart, take the coupon off, or pay another way."
        )
    else:
        advice = _("Nothing was charged. Add to your cart, or pay another way.")
    return not_done(f"{said(refusal)} {advice}", url_for(".cart"))


def order_anew(story: Story, *, another_way: bool = False) -> ResponseReturnValue:
    """Gives the order up if it is still unpaid, and leads to the cart that it came from.

    With `another_way`, a different way to pay is chosen there.
    """
    _put_back(story)
    if another_way:
        others = (way.name for way in connection_store.on_offer() if way is not story.connection)
        typed.keep({"pay_with": next(others, None)})
    return done(None, url_for(".cart"))


def _put_back(story: Story) -> None:
    order = story.order
    details = (story.checkout and story.checkout.buyer) or {}
    if story.stage == "unpaid":
        with refusal_shown_at(_page_of(order.id)):
            ordering.cancel(visitors.form_event_id(order.id), order.id)
    goods = {line.sku: line.quantity for line in story.lines}
    others = [line for line in buyers.cart().items() if line[0] not in goods]
    buyers.keep_cart(dict([*goods.items(), *others][: buyers.MAX_CART_LINES]))
    if story.coupon:
        session["coupon"] = story.coupon.code
    if order.id in session.get("from_cart", ()):
        session["from_cart"] = [other for other in session["from_cart"] if other != order.id]
    way = story.connection.name if story.connection else None
    typed.keep({"email": story.customer.email, "terms": order.terms_id, "pay_with": way})
    typed.keep({name: details[name] for name in paying.DETAILS if name in details})
