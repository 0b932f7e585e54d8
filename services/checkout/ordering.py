"""Placing and cancelling an order on request. Each is an event under the caller's own key."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from decimal import Decimal
from functools import partial
from typing import Literal

from models import Checkout, Connection, db
from models.base import new_id
from providers.fields import MAX_AMOUNT, MAX_QUANTITY
from services.catalogue import coupons, products
from services.common import formats
from services.common.i18n import _
from services.common.money import spelled
from services.common.refusals import BalanceTooLow, Conflict, Forbidden, Invalid, OutOfStock
from services.connections import buyer_details, connection_store
from services.events import event_store
from services.events.outcome import LineItem, LockedOrder, Wallet
from services.ledger import customers, postings
from services.orders import order_payment, order_store, restore_gap
from services.orders.order_store import Particulars
from services.settlement.settle import settle_own
from services.stock import reservations


@dataclass(frozen=True)
class Wish:
    lines: Sequence[tuple[str, int]]
    """SKU and quantity."""
    email: str
    pay_with: str
    buyer: Mapping[str, str] = field(default_factory=dict)
    return_url: str | None = None
    channel: Literal["api", "shop", "dealer"] = "api"
    as_guest: bool = False
    coupon: str | None = None
    total: Decimal | None = None
    """What the buyer was shown. At any other total the order is refused."""
    terms_id: str | None = None
    language: str | None = None
    mails_codes: bool = True


def place(
    event_id: str,
    wish: Wish,
    order_id: str | None = None,
    ip: str = "",
    *,
    own_orders: Sequence[str] = (),
    may_reserve: bool = True,
) -> str:
    """Places the order and returns its id, which is the same for every call with this event id.

    What follows `order_id` is no part of the wish, since it may differ for a repeat. `ip` is the
    browser's. Of `own_orders`, the unpaid are cancelled if that frees the wish's coupon. Without
    `may_reserve`, an order that is still to be paid takes its codes only then.
    """
    order_id = order_id or new_id("ord")
    outcome = event_store.claim(event_id, "order.placed", f"order:{order_id}", asdict(wish))
    if outcome is None:
        return event_store.subject_id(event_id)

    connection = (
        None if wish.pay_with == "wallet" else payment_connection(wish.pay_with, wish.channel)
    )
    wallet = _wallet(wish)
    lines = _line_items(wish, wallet)
    code = connection.provider_code if connection else "wallet"
    particulars = _particulars(wish, ip)
    if wish.coupon is not None:
        earlier = order_store.lock_many(own_orders)  # Orders are locked before coupons.
        user = coupons.Buyer(wish.email, wallet.id, own_orders)
        quote = coupons.quote(wish.coupon, order_store.total_of(lines), user, lock=True)
        particulars = replace(particulars, coupon_id=quote.coupon_id, discount=quote.discount)
        for holder in quote.replaces:
            _give_up(earlier[holder])
    order = order_store.create(order_id, wallet, lines, code, particulars)
    if wish.total not in (None, order.total):
        raise Conflict(_("The price has changed. Check the new total, and order again."))

    if connection is None and order.total and postings.lock_available(wallet) < order.total:
        written = formats.money if wish.channel == "shop" else spelled
        raise BalanceTooLow(
            _(
                "The order costs %(total)s, and the wallet of %(email)s has %(left)s to spend.",
                total=written(order.total),
                email=wallet.email,
                left=written(postings.lock_available(wallet)),
            )
        )
    if connection is None or not order.total:
        reserve_or_refuse(order)
        settle_own(outcome, partial(order_payment.buy, order, outcome))
    else:
        buyer_details.check_email(connection, wallet.email)
        buyer = buyer_details.checked(connection, wish.buyer)
        reserve_or_refuse(order, for_a_stranger=wish.channel != "api", may_reserve=may_reserve)
        outcome.notes.append(f"Order {order.id} waits for its payment.")
        db.session.add(
            Checkout(
                order_id=order.id,
                connection=connection.name,
                return_url=wish.return_url,
                buyer=buyer or None,
            )
        )
        settle_own(outcome)
    return order.id


def _give_up(order: LockedOrder) -> None:
    restore_gap.refuse_cancelling(order.id)
    outcome = event_store.claim(
        f"system:replace:{order.id}", "order.cancelled", f"order:{order.id}"
    )
    if outcome is None:
        raise RuntimeError(f"{order.id} was replaced, yet it is still unpaid")
    settle_own(outcome, partial(order_payment.end, order, outcome, "cancelled"))


def reserve_or_refuse(
    order: LockedOrder, *, for_a_stranger: bool = False, may_reserve: bool = True
) -> None:
    reserve = reservations.reserve_for_a_stranger if for_a_stranger else reservations.reserve_all
    if not (reserve if may_reserve else reservations.could_serve)(order):
        raise OutOfStock(
            _("There are too few codes in stock for %(goods)s.", goods=order.description)
        )


def _wallet(wish: Wish) -> Wallet:
    if customers.is_blocked(wish.email):
        raise Forbidden(_("This address cannot order here. Write to support if that is a mistake."))
    return (customers.new_guest if wish.as_guest else customers.find_or_create)(wish.email)


def _line_items(wish: Wish, wallet: Wallet) -> list[LineItem]:
    quantities: Counter[str] = Counter()
    for sku, quantity in wish.lines:
        quantities[sku] += quantity
    if quantities.total() > MAX_QUANTITY:
        raise Invalid(_("an order takes at most %(most)s codes", most=MAX_QUANTITY), field="lines")
    lines = []
    for sku, quantity in quantities.items():
        line = products.line_item(sku, quantity, wallet.id, only_listed=wish.channel != "api")
        if line is None:
            raise Invalid(_("there is no product %(sku)r", sku=sku), field="sku")
        lines.append(line)
    if order_store.total_of(lines) >= MAX_AMOUNT:
        raise Invalid(
            _("the order's total must be below %(most)s", most=MAX_AMOUNT), field="quantity"
        )
    return lines


def _particulars(wish: Wish, ip: str) -> Particulars:
    if "ip" in wish.buyer and not (ip := buyer_details.ip_address(wish.buyer["ip"])):
        raise Invalid(_("must be an IP address"), field="buyer.ip")
    return Particulars(
        wish.channel,
        terms_id=wish.terms_id,
        language=wish.language,
        mails_codes=wish.mails_codes,
        ip=ip or None,
    )


def payment_connection(name: str, channel: str) -> Connection:
    connection = connection_store.find(name)
    if (
        connection is None
        or not connection_store.adapter(connection).takes_payments
        or not (connection.offered or channel == "api")
    ):
        raise Invalid(_("must be `wallet` or a connection that takes payments"), field="pay_with")
    return connection


def cancel(event_id: str, order_id: str, *, by_staff: bool = False) -> bool:
    """End an undelivered order; what was paid for it stays in the wallet. False for a repeat."""
    outcome = event_store.claim(event_id, "order.cancelled", f"order:{order_id}", order_id)
    if outcome:
        order = order_store.lock(order_id)
        if not order_store.can_move(order, "cancelled"):
            raise Conflict(_("Only an order that is unpaid or waits for stock can be cancelled."))
        if order_store.has_refund_under_way(order):
            raise Conflict(_("This order is being refunded, so it cannot be cancelled as well."))
        if not by_staff:
            restore_gap.refuse_cancelling(order_id)
        settle_own(outcome, partial(order_payment.end, order, outcome, "cancelled"))
    return outcome is not None
