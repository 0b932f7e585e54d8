"""Posts the ledger rows for money that goes back to its provider, or returns from there."""

from collections.abc import Sequence
from decimal import Decimal

from models import query
from providers.facts import PaymentFact
from services.common.money import ZERO, with_currency
from services.common.phrases import Phrase
from services.events import incidents
from services.events.outcome import LockedOrder, LockedPayment, Outcome, Wallet
from services.ledger import postings
from services.orders import order_payment
from services.payments.payment_state import PaymentState


def post_difference(
    payment: LockedPayment, wallet: Wallet, fact: PaymentFact, state: PaymentState, outcome: Outcome
) -> None:
    """Post the difference between what the facts say has gone back and what the ledger says."""
    difference = state.gone_back - payment.gone_back
    mistaken = [f"{payment.provider_code}:{key}" for key in fact.corrects or ()]
    if difference < 0:
        if not fact.corrects:
            outcome.did(Phrase("%(amount)s came back from the provider.", amount=-difference))
        _bring_back(payment, wallet, -difference, outcome, mistaken)
    if fact.refund_reference and payment.order:
        for event_id in mistaken:
            restore_sale(payment.order, outcome, event_id)
    if not difference:
        return
    # More may have been reversed than came back, since a row is reversed whole.
    amount = state.gone_back - payment.gone_back
    if state.status == "cancelled":
        outcome.did(Phrase("%(amount)s of the payment was cancelled.", amount=amount))
        _take_back(payment, wallet, amount, outcome, voided=True)
    elif amount:
        is_chargeback = fact.type != "payment.refunded" and amount <= state.disputed
        if difference > 0:
            outcome.did(
                Phrase("%(amount)s was charged back.", amount=amount)
                if is_chargeback
                else Phrase("%(amount)s was refunded.", amount=amount)
            )
        _take_back(payment, wallet, amount, outcome, voided=is_chargeback)


def restore_sale(order: LockedOrder, outcome: Outcome, event_id: str) -> None:
    """Reverse what a mistaken event returned of a sale whose codes are out.

    An order that it ended before delivery stays ended, since its codes went back on sale.
    """
    row = query.first(
        """
        SELECT id, amount FROM standing_ledger WHERE event_id = :event AND kind = 'return'
           AND EXISTS (SELECT FROM deliveries WHERE order_id = :order AND NOT extra)
        """,
        event=event_id,
        order=order.id,
    )
    if row:
        postings.reverse(outcome, row.id, order.wallet)
        order.returned -= row.amount
        order.status = "delivered"  # No transition leads back, and only a correction may.


def _take_back(
    payment: LockedPayment, wallet: Wallet, amount: Decimal, outcome: Outcome, *, voided: bool
) -> None:
    """Post a `refund` row, and open an incident if it leaves the buyer owing money.

    `voided` means a cancel or a chargeback, which the shop did not choose.
    """
    order = payment.order
    payment.gone_back += amount
    returned = order_payment.take_back(order, outcome, amount, voided=voided) if order else ZERO
    balance = postings.post_for_payment(outcome, "refund", payment, wallet, amount)

    if voided and payment.status == "disputed":
        return  # The dispute has an incident of its own.
    if voided and order and order.status == "delivered" and order.surplus < 0:
        detail = f"The codes are out, and {with_currency(-order.surplus)} of their price is unpaid."
        incidents.report(
            "cancelled_after_delivery", detail, event_id=outcome.event_id, order_id=order.id
        )
    elif balance is not None and balance < 0 and returned < amount:
        detail = f"The money was already spent: {wallet.email} owes {with_currency(-balance)}."
        incidents.report("wallet_in_debt", detail, event_id=outcome.event_id)


def _bring_back(
    payment: LockedPayment,
    wallet: Wallet,
    amount: Decimal,
    outcome: Outcome,
    mistaken: Sequence[str],
) -> None:
    """Reverse `refund` rows of at least this amount: one that fits, or else the newest.

    The rows of the `mistaken` events come first, so that a correction links to its own entry.
    A sale that was undone stays undone, so its money is then the buyer's, in the wallet.
    """
    standing = postings.standing_refunds(payment.id)
    sql = "SELECT id FROM ledger WHERE event_id = ANY (CAST(:events AS text[]))"
    own = {row.id for row in query.rows(sql, events=list(mistaken))} if mistaken else set()
    brought = ZERO
    for row_id in sorted(standing, key=lambda row: (row not in own, standing[row] != amount)):
        if brought < amount:
            postings.reverse(outcome, row_id, wallet)
            brought += standing[row_id]
    payment.gone_back -= brought
    if payment.order:
        payment.order.paid += brought
