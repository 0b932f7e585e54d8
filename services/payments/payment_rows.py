"""Locks payments with all that settling reads of them, and saves them."""

from collections.abc import Sequence
from typing import NamedTuple

from models import bulk
from models.base import new_id
from services.connections import fees
from services.events import event_store
from services.events.event_store import StoredEvent, Subject
from services.events.outcome import LockedPayment
from services.ledger import customers
from services.orders import order_store
from services.payments import fraud_limits, payment_checks
from services.payments.payment_state import uncorrected

_LOCK = bulk.Statement(
    "id text, provider_code text, transaction_id text",
    f"""
    INSERT INTO payments AS p (id, provider_code, transaction_id)
    SELECT id, provider_code, transaction_id FROM given ORDER BY provider_code, transaction_id
    ON CONFLICT (tenant_id, transaction_id, provider_code) DO UPDATE SET status = p.status
    RETURNING id, provider_code, transaction_id, status, amount, refunded, order_id, top_up_id,
              customer_id, {fraud_limits.ARE_SET} AS has_limits
    """,
)
_SAVE = bulk.Statement(
    """
    id text, status text, amount numeric, refunded numeric, customer_id text, order_id text,
    top_up_id text, credited_by text, places int
    """,
    f"""
    UPDATE payments p SET status = g.status, amount = g.amount, refunded = g.refunded,
                          customer_id = g.customer_id, order_id = g.order_id,
                          top_up_id = g.top_up_id, fee = {fees.WHEN_CREDITED}
    FROM given g WHERE p.id = g.id
    """,
)


class Due(NamedTuple):
    """A locked payment with its unsettled events."""

    payment: LockedPayment
    unsettled: list[StoredEvent]


def lock(subjects: Sequence[Subject]) -> dict[Subject, Due]:
    """Lock the payments, then their events, then the orders that they have or the events name.

    A payment that has no row yet gets one.
    """
    sought = [
        {
            "id": new_id("pay"),
            "provider_code": subject.provider_code,
            "transaction_id": subject.provider_id,
        }
        for subject in subjects
    ]
    rows = {
        Subject(row.provider_code, f"payment:{row.transaction_id}"): row for row in _LOCK(sought)
    }
    # Apart from the lock: a statement that waited does not see a customer created meanwhile.
    wallets = customers.by_ids([row.customer_id for row in rows.values() if row.customer_id])
    histories = event_store.lock_histories(subjects)
    names = {
        subject: {
            (event.fact.order, subject.provider_code) for event in unsettled if event.fact.order
        }
        for subject, (_, unsettled) in histories.items()
    }
    named = order_store.find_ids(set().union(*names.values()))
    locked = order_store.lock_many(
        [*named.values(), *(row.order_id for row in rows.values() if row.order_id)]
    )

    found = {}
    for subject, (settled, unsettled) in histories.items():
        row = rows[subject]
        facts = [
            payment_checks.without_surcharge(event.fact, row.provider_code) for event in settled
        ]
        payment = LockedPayment(
            id=row.id,
            provider_code=row.provider_code,
            status=row.status,
            amount=row.amount,
            gone_back=row.refunded,
            wallet=wallets[row.customer_id] if row.customer_id else None,
            order=locked[row.order_id] if row.order_id else None,
            facts=uncorrected(facts),
            top_up_id=row.top_up_id,
            has_limits=row.has_limits,
            named_orders={
                reference[0]: locked[named[reference]]
                for reference in names[subject]
                if reference in named
            },
        )
        found[subject] = Due(payment, unsettled)
    return found


def as_row(payment: LockedPayment) -> dict[str, object]:
    """Return the columns that settling may change."""
    return {
        "id": payment.id,
        "status": payment.status,
        "amount": payment.amount,
        "refunded": payment.gone_back,
        "customer_id": payment.wallet.id if payment.wallet else None,
        "order_id": payment.order_id,
        "top_up_id": payment.top_up_id,
    }


def save(payment: LockedPayment) -> None:
    """Write a locked payment's changes to its row."""
    bulk.defer(_SAVE, as_row(payment) | fees.parameters(payment), key=payment.id)
