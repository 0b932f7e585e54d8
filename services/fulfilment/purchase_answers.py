"""Decides what follows each answer of a supplier. Only a certain "no" frees a line to move on."""

from datetime import datetime, timedelta

from pydantic import TypeAdapter

from models import Fulfilment, db, query
from models.query import now
from providers.supplier import Delivered, NotFound, NotSent, Pending, Refused, Supplier, Unknown
from services.common import retries
from services.connections import connection_store
from services.events import incidents
from services.fulfilment import endings, fulfilment_lookup
from services.fulfilment.endings import NotDelivered
from services.fulfilment.fulfilment_lookup import LockedFulfilment
from services.orders import sourcing
from tenants.scope import current_vault

LOOK_UPS = retries.Backoff((2, 2, 3, 5, 5, 10, 10, 15, 30, 30, 60, 60, 60, 120, 300))
"""The waits between the look-ups of an order that its supplier may have."""
MAX_CALLS = 3
TRIES_BEFORE_THE_NEXT_SOURCE = 4
"""How often a supplier that cannot be reached is tried, if the product has another source."""
PATIENCE = timedelta(days=1)
"""How long an order waits for our balance, a paused supplier, or its last source to answer."""
TRIES_TO_SETTLE = 4
"""How often a stored delivery is settled in vain before a person is asked."""
DOUBT_AFTER = {"unknown": timedelta(minutes=10), "pending": timedelta(hours=1)}
LONGEST_QUIET_SECONDS = 3600

_DELIVERED = TypeAdapter(Delivered)


def take_delivery(locked: LockedFulfilment, delivered: Delivered) -> None:
    """Store a delivery and commit, then settle it. So no fault in settling loses paid codes."""
    fulfilment = locked.fulfilment
    if fulfilment.status == "refused":
        endings.settle_answer(locked, delivered)
    elif fulfilment.status != "delivered":
        answer = _DELIVERED.dump_json(delivered)
        fulfilment.sealed_answer = current_vault().seal_bytes(answer, f"answer of {fulfilment.id}")
        fulfilment.status, fulfilment.tries = "pending", 1
        db.session.commit()
        _settle_stored(fulfilment_lookup.lock(fulfilment.id))


def settle_again(locked: LockedFulfilment) -> None:
    """Settle a delivery that an earlier step has stored. If that keeps failing, ask a person."""
    if locked.fulfilment.tries > TRIES_TO_SETTLE:
        ask_a_person(locked.fulfilment, "was delivered, but its answer cannot be booked")
        db.session.commit()
        locked = fulfilment_lookup.lock(locked.fulfilment.id)
    _settle_stored(locked)


def _settle_stored(locked: LockedFulfilment) -> None:
    if sealed := locked.fulfilment.sealed_answer:
        answer = current_vault().unseal_bytes(sealed, f"answer of {locked.fulfilment.id}")
        endings.settle_answer(locked, _DELIVERED.validate_json(answer))


def follow(
    locked: LockedFulfilment,
    supplier: Supplier,
    answer: Pending | Refused | NotSent | NotFound | Unknown,
    asked_at: datetime,
    *,
    to_order: bool,
) -> None:
    """Act on an answer that is no delivery, to an order or else to a look-up."""
    fulfilment = locked.fulfilment
    if isinstance(answer, NotSent | Unknown) and answer.seconds:
        _keep_quiet(fulfilment, answer.seconds)
    match answer:
        case Refused("no_balance") if to_order:
            _wait_for_balance(locked)
        case Refused(reason):
            if reason == "no_balance":
                _report_balance(fulfilment)
            endings.settle_answer(locked, NotDelivered(reason))
        case NotSent():
            _wait_for_the_supplier(locked)
        case NotFound():
            _not_found(locked, asked_at, timedelta(seconds=supplier.may_run_seconds))
        case Pending() | Unknown():
            fulfilment.supplier_order_id = answer.supplier_order_id or fulfilment.supplier_order_id
            fulfilment.reason, fulfilment.tries = None, 1 if to_order else fulfilment.tries
            if isinstance(answer, Pending):
                fulfilment.status = "pending"
                fulfilment.accepted_at = fulfilment.accepted_at or asked_at
            elif to_order:
                fulfilment.status = "unknown"
            if can_be_looked_up(fulfilment, supplier):
                _look_up_later(fulfilment)
            else:
                leave_to_a_person(fulfilment)


def can_be_looked_up(fulfilment: Fulfilment, supplier: Supplier) -> bool:
    return supplier.finds_by_reference or fulfilment.supplier_order_id is not None


def reschedule(fulfilment: Fulfilment, delay: timedelta) -> None:
    """End the worker's lease, and make the fulfilment due again after the delay."""
    fulfilment.due_at, fulfilment.calling_until = now() + delay, None


def leave_to_a_person(fulfilment: Fulfilment) -> None:
    """Ask a person about a purchase that cannot be looked up, and pause its supplier until then.

    It is then the one order in the supplier's panel that we do not know.
    """
    fulfilment.status = "unknown"
    if fulfilment.connection and not fulfilment.doubted_at:
        connection_store.set_paused(fulfilment.connection, True)
    ask_a_person(fulfilment, "has no known outcome, so the supplier is paused")
    reschedule(fulfilment, PATIENCE)


def ask_a_person(fulfilment: Fulfilment, trouble: str) -> None:
    if fulfilment.doubted_at is None:
        fulfilment.doubted_at = now()
        incidents.report(
            "purchase_unknown",
            f"The purchase {fulfilment.reference} at {fulfilment.connection} {trouble}. Look for "
            "it in the supplier's panel, and give the outcome under Purchases.",
            event_id=fulfilment.event_id,
            order_id=fulfilment.order_id,
        )


def _look_up_later(fulfilment: Fulfilment, at_most: timedelta = PATIENCE) -> None:
    reschedule(fulfilment, min(LOOK_UPS.after(fulfilment.tries), at_most))
    if fulfilment.called_at and now() > fulfilment.called_at + DOUBT_AFTER[fulfilment.status]:
        ask_a_person(fulfilment, "has had no outcome for a long time")


def _not_found(locked: LockedFulfilment, asked_at: datetime, may_run: timedelta) -> None:
    """Send the order again, but only if it was not found when its call could run no longer."""
    fulfilment = locked.fulfilment
    if fulfilment.accepted_at or fulfilment.supplier_order_id or not fulfilment.called_at:
        fulfilment.status = "unknown"
        _look_up_later(fulfilment)
    elif (too_early_by := fulfilment.called_at + may_run - asked_at) > timedelta(0):
        _look_up_later(fulfilment, at_most=too_early_by)
    elif fulfilment.calls >= MAX_CALLS:
        endings.settle_answer(locked, NotDelivered("unreachable"))
    else:
        fulfilment.tries = 0
        _queue_again(locked, None, timedelta(0))


def _wait_for_balance(locked: LockedFulfilment) -> None:
    fulfilment = locked.fulfilment
    fulfilment.calls -= 1
    if now() > fulfilment.created_at + PATIENCE:
        endings.settle_answer(locked, NotDelivered("no_balance"))
    else:
        if fulfilment.reason != "no_balance":
            _report_balance(fulfilment)
        _queue_again(locked, "no_balance", retries.backoff().after(fulfilment.tries))


def _report_balance(fulfilment: Fulfilment) -> None:
    incidents.report(
        "supplier_balance",
        f"Your balance at {fulfilment.connection} is too low. Paid orders wait for up to a day, "
        "and go on by themselves once you have topped it up.",
        event_id=None,
        connection=fulfilment.connection,
    )


def _wait_for_the_supplier(locked: LockedFulfilment) -> None:
    fulfilment = locked.fulfilment
    fulfilment.calls -= 1
    is_time_to_move_on = fulfilment.tries >= TRIES_BEFORE_THE_NEXT_SOURCE
    has_another = is_time_to_move_on and any(
        source.is_available and source.connection != fulfilment.connection
        for source in sourcing.sources_left(locked.order, locked.line)
    )
    if has_another or now() > fulfilment.created_at + PATIENCE:
        endings.settle_answer(locked, NotDelivered("unreachable"))
        return
    if fulfilment.tries >= len(retries.backoff().seconds):
        detail = f"{fulfilment.connection} takes no orders, so paid ones wait: {fulfilment.detail}"
        incidents.report("supplier_down", detail, event_id=None, connection=fulfilment.connection)
    _queue_again(locked, "unreachable", retries.backoff().after(fulfilment.tries))


def _queue_again(locked: LockedFulfilment, reason: str | None, delay: timedelta) -> None:
    """Take the mark off an order that the supplier certainly has not taken."""
    fulfilment = locked.fulfilment
    if locked.is_wanted:
        fulfilment.status, fulfilment.reason = "queued", reason
        fulfilment.called_at = fulfilment.doubted_at = None
        reschedule(fulfilment, delay)
    else:
        endings.settle_answer(locked, NotDelivered("stopped"))


def _keep_quiet(fulfilment: Fulfilment, seconds: int) -> None:
    query.run(
        """
        UPDATE connections SET quiet_until = greatest(quiet_until, now() + :wait) WHERE name = :name
        """,
        wait=timedelta(seconds=min(seconds, LONGEST_QUIET_SECONDS)),
        name=fulfilment.connection,
    )
