"""Places and cancels orders. Each request is an event under the caller's idempotency key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from typing import Literal

from models import Connection
from models.base import new_id
from providers.fields import MAX_AMOUNT, MAX_QUANTITY
from services.catalogue import coupons, product_fields, products
from services.checkout import checkouts, reserving
from services.common import formats
from services.common.i18n import _
from services.common.money import with_currency
from services.common.refusals import BalanceTooLow, Conflict, Forbidden, Invalid
from services.connections import buyer_details, connection_store
from services.events import event_store
from services.events.outcome import LineItem, LockedOrder, Wallet
from services.ledger import customers, postings
from services.orders import contracts, order_payment, order_store, restore_gap, sourcing
from services.orders.order_store import OrderOptions
from services.settlement.settle import settle_own


@dataclass(frozen=True)
class OrderRequest:
    """What a buyer asks for. A repeat under the same event id must ask for the same."""

    lines: Sequence[tuple[str, int] | tuple[str, int, Mapping[str, str]]]
    """Each is a SKU and a quantity, and the buyer's fields if there are any."""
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
    via: Sequence[str] = ()
    """The shops whose purchase this order is."""

    @property
    def dedup_fields(self) -> dict[str, object]:
        """Return what a repeat must share. An empty `via` is left out, as in stored keys."""
        return {name: value for name, value in vars(self).items() if value or name != "via"}

    def fields_name(self, place: int) -> str:
        """Return the name by which a refusal calls the fields of one of the lines."""
        return f"lines.{place}.fields" if len(self.lines) > 1 else "fields"


@dataclass(frozen=True)
class Placed:
    order_id: str
    is_new: bool
    """False for a repeat of the request."""
    claim: checkouts.Claim | None = None
    """The first call for a new order's pay page, which `checkouts.open_page` makes."""


def place(
    event_id: str,
    request: OrderRequest,
    ip: str = "",
    *,
    own_orders: Sequence[str] = (),
    may_reserve: bool = True,
) -> Placed:
    """Place the order. Its id is the same for every call with this event id.

    The parameters from `ip` on are no part of the request, since they may differ for a
    repeat. `ip` is the browser's. Of `own_orders`, the unpaid are cancelled if that frees the
    request's coupon. Without `may_reserve`, an order that is still to be paid takes its codes only
    when it is paid.
    """
    order_id = new_id("ord")
    # An order that is only placed does nothing more, so its event is written once, as it ends.
    waits = None if request.pay_with == "wallet" else f"Order {order_id} waits for its payment."
    outcome = event_store.claim(
        event_id, "order.placed", f"order:{order_id}", request.dedup_fields, settled_with=waits
    )
    if outcome is None:
        return Placed(event_store.subject_id(event_id), is_new=False)

    connection = (
        None
        if request.pay_with == "wallet"
        else payment_connection(request.pay_with, request.channel)
    )
    wallet = _wallet(request)
    lines = _line_items(request, wallet)
    code = connection.provider_code if connection else "wallet"
    options = _options(request, ip)
    if request.coupon is not None:
        earlier = order_store.lock_many(own_orders)  # Orders are locked before coupons.
        user = coupons.Buyer(request.email, wallet.id, own_orders)
        quote = coupons.quote(request.coupon, lines, user, lock=True)
        options = replace(options, coupon_id=quote.coupon_id)
        for line, discount in zip(lines, quote.discounts, strict=True):
            line.discount = discount
        for holder in quote.replaces:
            _cancel_replaced(earlier[holder])
    order = order_store.create(order_id, wallet, lines, code, options)
    if request.total not in (None, order.total):
        raise Conflict(_("The price has changed. Check the new total, and order again."))
    contracts.record(request.terms_id, order, request.buyer, connection)

    if connection is None and order.total and postings.lock_available(wallet) < order.total:
        written = formats.money if request.channel == "shop" else with_currency
        raise BalanceTooLow(
            _(
                "The order costs %(total)s, and the wallet of %(email)s has %(left)s to spend.",
                total=written(order.total),
                email=wallet.email,
                left=written(postings.lock_available(wallet)),
            )
        )
    if connection is None or not order.total:
        reserving.reserve_or_refuse(order, is_paid=True)
        settle_own(outcome, partial(order_payment.buy, order, outcome))
        return Placed(order.id, is_new=True)
    buyer_details.check_email(connection, wallet.email)
    buyer = buyer_details.checked(connection, request.buyer)
    reserving.reserve_or_refuse(order, may_reserve=may_reserve)
    event_store.log_applied(outcome)
    claim = checkouts.create(order, connection, request.return_url, buyer)
    return Placed(order.id, is_new=True, claim=claim)


def _cancel_replaced(order: LockedOrder) -> None:
    """Cancel an unpaid order whose coupon the buyer's new order takes over."""
    restore_gap.refuse_cancelling(order.id)
    outcome = event_store.claim(
        f"system:replace:{order.id}", "order.cancelled", f"order:{order.id}"
    )
    if outcome is None:
        raise RuntimeError(f"{order.id} was replaced, yet it is still unpaid")
    settle_own(outcome, partial(order_payment.end, order, outcome, "cancelled"))


def _wallet(request: OrderRequest) -> Wallet:
    if request.as_guest:
        if wallet := customers.new_guest(request.email):
            return wallet
    elif not customers.is_blocked(request.email):
        return customers.find_or_create(request.email)
    raise Forbidden(_("This address cannot order here. Write to support if that is a mistake."))


def _line_items(request: OrderRequest, wallet: Wallet) -> list[LineItem]:
    """Price the request's lines, and merge those that have the same product and fields."""
    if sum(line[1] for line in request.lines) > MAX_QUANTITY:
        raise Invalid(_("an order takes at most %(most)s codes", most=MAX_QUANTITY), field="lines")
    merged: dict[tuple[object, ...], LineItem] = {}
    for place, wanted in enumerate(request.lines):
        sku, quantity = wanted[:2]
        line = products.line_item(sku, quantity, wallet.id, only_listed=request.channel != "api")
        if line is None:
            raise Invalid(_("there is no product %(sku)r", sku=sku), field="sku")
        given, name = wanted[2] if len(wanted) == 3 else {}, request.fields_name(place)
        line.fields = product_fields.checked_values(line.asks_for, given, f"{name}.")
        if (first := merged.setdefault((sku, *line.fields.values()), line)) is not line:
            first.quantity += quantity
    lines = list(merged.values())
    if order_store.total_of(lines) >= MAX_AMOUNT:
        raise Invalid(
            _("the order's total must be below %(most)s", most=MAX_AMOUNT), field="quantity"
        )
    return lines


def _options(request: OrderRequest, ip: str) -> OrderOptions:
    if "ip" in request.buyer and not (ip := buyer_details.ip_address(request.buyer["ip"])):
        raise Invalid(_("must be an IP address"), field="buyer.ip")
    return OrderOptions(
        request.channel,
        terms_id=request.terms_id,
        language=request.language,
        mails_codes=request.mails_codes,
        ip=ip or None,
        via=request.via,
    )


def payment_connection(name: str, channel: str) -> Connection:
    """Return the named connection if it takes payments on this channel, or raise Invalid."""
    ways = connection_store.taking_payments() if channel == "api" else connection_store.on_offer()
    if connection := next((way for way in ways if way.name == name), None):
        return connection
    raise Invalid(_("must be `wallet` or a connection that takes payments"), field="pay_with")


def cancel(event_id: str, order_id: str, *, by_staff: bool = False) -> bool:
    """Cancel an undelivered order, and return False for a repeat. Its money stays in the wallet."""
    outcome = event_store.claim(event_id, "order.cancelled", f"order:{order_id}", order_id)
    if outcome:
        order = order_store.lock(order_id)
        if not order_store.can_move(order, "cancelled"):
            raise Conflict(_("Only an order that is unpaid or waits for stock can be cancelled."))
        sourcing.refuse_while_being_supplied(order)
        if order_store.has_refund_under_way(order):
            raise Conflict(_("This order is being refunded, so it cannot be cancelled as well."))
        if not by_staff:
            restore_gap.refuse_cancelling(order_id)
        settle_own(outcome, partial(order_payment.end, order, outcome, "cancelled"))
    return outcome is not None
