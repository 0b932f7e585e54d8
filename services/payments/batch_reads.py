"""Reads for a whole batch of payments what the rules would read for each.

Only a plain sale needs nothing else. Any other payment reads for itself, between two batches.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from models.base import new_id
from providers.facts import PaymentFact
from services.catalogue import products
from services.common.money import ZERO
from services.events.event_store import StoredEvent
from services.events.outcome import LineItem, LockedPayment, Wallet
from services.ledger import customers
from services.orders import order_store
from services.payments import fraud_limits, refund_states
from services.payments.fraud_limits import Payer
from services.payments.payment_checks import find_mismatch


class Reads:
    """The rules' reads, for the payments of one batch or for a single payment."""

    def __init__(self) -> None:
        self.limits = fraud_limits.Check()
        self._wallets: dict[str, Wallet] = {}
        self._product = cache(lambda sku: products.line_item(sku, 1))
        self._order_ids: defaultdict[str, str] = defaultdict(lambda: new_id("ord"))

    def wallet(self, email: str) -> Wallet:
        """Return the wallet of this address, and create it if there is none."""
        return self._wallets.get(email) or customers.find_or_create(email)

    def line_item(self, fact: PaymentFact) -> LineItem | None:
        """Return the line of a direct purchase, or None if the fact names no product."""
        line = self._product(fact.sku) if fact.sku and not fact.order else None
        return line and replace(line, quantity=fact.quantity)

    def new_order_id(self, payment: LockedPayment) -> str:
        """Return the id for the order that a direct purchase creates."""
        return self._order_ids[payment.id]

    def read_ahead(self, credits: Sequence[tuple[LockedPayment, PaymentFact]]) -> None:
        """Read what these successes need. Each must be about to credit its payment."""
        unattached = {
            payment.id: fact.email
            for payment, fact in credits
            if fact.email and not (fact.order or payment.order or payment.top_up_id)
        }
        self._wallets = customers.find_or_create_each(unattached.values())
        payers = []
        for payment, fact in credits:
            if email := unattached.get(payment.id):
                order_id = self.new_order_id(payment) if self.line_item(fact) else None
                payers.append(Payer(self._wallets[email].id, order_id))
            elif order := payment.named_orders.get(fact.order or "", payment.order):
                payers.append(Payer(order.wallet.id, order.id))
        if payers and any(payment.has_limits for payment, _ in credits):
            self.limits.read_ahead(payers)

    def suffice_for(self, payment: LockedPayment, unsettled: Sequence[StoredEvent]) -> bool:
        """Return whether these events report a plain sale, for which the rules read nothing more.

        That is a payment of an order's exact total, however often it is reported. This decides only
        what shares statements: were it wrong, the batch would fail and be settled one by one.
        """
        facts = [*payment.facts, *(event.fact for event in unsettled)]
        successes = [fact for fact in facts if fact.is_success]
        buyers = {_purchase(fact): fact for fact in successes if fact.names_buyer}
        if len(buyers) != 1 or len({fact.amount for fact in successes}) != 1:
            return False
        if payment.top_up_id or not all(_is_plain(payment, fact) for fact in facts):
            return False
        [fact] = buyers.values()
        order = payment.named_orders.get(fact.order) if fact.order else payment.order
        if payment.wallet:
            return order is not None and order is payment.order and order.paid == payment.amount
        if order:
            return (order.status, order.paid, order.total) == ("pending", ZERO, fact.amount)
        line = self.line_item(fact) if fact.email in self._wallets else None
        return bool(line and not line.asks_for and order_store.total_of([line]) == fact.amount)


def _purchase(fact: PaymentFact) -> object:
    return fact.order or (fact.sku, fact.quantity, fact.email)


def _is_plain(payment: LockedPayment, fact: PaymentFact) -> bool:
    is_usual = fact.type in refund_states.OF_A_PLAIN_SALE and not fact.may_include_surcharge
    return is_usual and not find_mismatch(payment, fact)
