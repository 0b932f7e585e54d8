"""Placing and cancelling an order on request. Each is an event under the caller's own key."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from models import Checkout, Connection, db
from models.base import new_id
from providers.adapter import HostedCheckout
from providers.fields import MAX_AMOUNT, MAX_QUANTITY
from services import connections, customers, events, ledger, order_money, orders, products, stock
from services.money import spelled
from services.outcome import LineItem, LockedOrder, Outcome
from services.refusals import BalanceTooLow, Conflict, Invalid, OutOfStock
from services.settle import finish


@dataclass(frozen=True)
class Wish:
    lines: Sequence[tuple[str, int]]
    """SKU and quantity."""
    email: str
    pay_with: str
    buyer: Mapping[str, str] = field(default_factory=dict)
    return_url: str | None = None


def place(event_id: str, wish: Wish) -> str:
    """The id of the order, which is the same for every call with this event id."""
    order_id = new_id("ord")
    outcome = events.claim(event_id, "order.placed", f"order:{order_id}", asdict(wish))
    if isinstance(outcome, str):
        return outcome.removeprefix("order:")

    lines = _line_items(wish.lines)
    connection = None if wish.pay_with == "wallet" else _payment_connection(wish.pay_with)
    wallet = customers.find_or_create(wish.email)
    order = orders.create(
        order_id, wallet, lines, connection.provider_code if connection else "wallet"
    )

    if connection is None and order.total and ledger.lock_available(wallet) < order.total:
        raise BalanceTooLow(
            f"The order costs {spelled(order.total)}, and the wallet of {wallet.email} has "
            f"{spelled(ledger.lock_available(wallet))} to spend."
        )
    reserve_or_refuse(order)
    if connection is None or not order.total:
        order_money.buy(order, outcome)
    else:
        outcome.notes.append(f"Order {order.id} waits for its payment.")
        if isinstance(connections.adapter(connection), HostedCheckout):
            db.session.add(Checkout(order_id=order.id, connection=connection.name))
    finish(outcome)
    return order.id


def reserve_or_refuse(order: LockedOrder) -> None:
    if not stock.reserve_all(order):
        raise OutOfStock(f"There are too few codes in stock for {order.description}.")


def _line_items(wanted: Sequence[tuple[str, int]]) -> list[LineItem]:
    quantities: Counter[str] = Counter()
    for sku, quantity in wanted:
        quantities[sku] += quantity
    if quantities.total() > MAX_QUANTITY:
        raise Invalid(f"an order takes at most {MAX_QUANTITY} codes", field="lines")
    lines = []
    for sku, quantity in quantities.items():
        if (line := products.line_item(sku, quantity)) is None:
            raise Invalid(f"there is no product {sku!r}", field="sku")
        lines.append(line)
    if orders.total_of(lines) >= MAX_AMOUNT:
        raise Invalid(f"the order's total must be below {MAX_AMOUNT}", field="quantity")
    return lines


def _payment_connection(name: str) -> Connection:
    connection = connections.find(name)
    if connection is None or not connections.adapter(connection).takes_payments:
        raise Invalid("must be `wallet` or a connection that takes payments", field="pay_with")
    return connection


def cancel(event_id: str, order_id: str) -> None:
    """End an undelivered order. What was paid for it stays in the wallet."""
    outcome = events.claim(event_id, "order.cancelled", f"order:{order_id}", order_id)
    if isinstance(outcome, Outcome):
        order = orders.lock(order_id)
        if not orders.can_move(order, "cancelled"):
            raise Conflict(f"The order is {order.status}, so it cannot be cancelled.")
        order_money.end(order, outcome, "cancelled")
        finish(outcome)
