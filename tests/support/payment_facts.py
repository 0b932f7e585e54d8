"""Makes facts about a payment and settles them, without a provider or the gate."""

from datetime import UTC, datetime
from decimal import Decimal

from models import db
from providers.facts import PaymentFact
from services.events import event_store
from services.events.event_store import Subject
from services.settlement.settle import settle_subject
from tests.support.shop import unique


def at(minute):
    return datetime(2026, 1, 5, 10, minute, tzinfo=UTC)


def fact(kind, amount, minute=0, **more):
    return PaymentFact(
        key=unique(),
        type=f"payment.{kind}",
        transaction_id="tx",
        happened_at=at(minute),
        amount=Decimal(amount),
        **more,
    )


def dispute(kind="disputed", amount=50, minute=1, id="dp_1", **more):
    return fact(kind, amount, minute, dispute_id=id, **more)


def refund_failure(amount, id="re_1", began=1, minute=5):
    return fact("refund_failed", amount, minute, refund_id=id, refund_began_at=at(began))


def settle_facts(shop, *facts, tx="tx"):
    """They are settled together."""
    with shop.scope():
        for told in facts:
            event_store.store(
                "pay", "pay", told.model_copy(update={"transaction_id": tx, "key": unique()})
            )
        settle_subject(Subject("pay", f"payment:{tx}"))
        db.session.commit()
