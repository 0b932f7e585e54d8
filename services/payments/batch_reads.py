"""Reads for a whole batch of payments what the rules would read for each.

A read in the middle of a batch ends the sharing of statements. What was not foreseen is still read
when the rules ask for it, so that costs time and changes no result.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from models.base import new_id
from providers.facts import PaymentFact
from services.catalogue import products
from services.events.outcome import LineItem, LockedPayment, Wallet
from services.ledger import customers
from services.payments import fraud_limits
from services.payments.fraud_limits import Payer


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
