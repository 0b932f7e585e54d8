"""Settles the end of a fulfilment as an event: its goods go out, or its line moves on or fails."""

from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from models import Fulfilment, db, query
from models.fulfilments import STAFF
from models.query import now
from providers.supplier import Delivered
from services.catalogue import exchange_rates
from services.common.job_queue import wake_after_commit
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.events import event_store, incidents, mail_queue
from services.events.outcome import Outcome
from services.fulfilment import line_refunds
from services.fulfilment.fulfilment_lookup import LockedFulfilment
from services.ledger import postings
from services.orders import order_payment, sourcing
from services.settlement.settle import settle_own
from services.stock import bought_codes, reservations


@dataclass(frozen=True)
class NotDelivered:
    """A certain "no": the supplier's, a person's, or our own before any call."""

    reason: str
    detail: str | None = None


Ending = Delivered | NotDelivered


def type_of(ending: Ending) -> str:
    return "supply.delivered" if isinstance(ending, Delivered) else "supply.refused"


def settle_answer(locked: LockedFulfilment, ending: Ending) -> None:
    """Settle an ending that no person has asked for, under an id that it can have only once."""
    event_id = f"system:supply:{locked.fulfilment.id}"
    if locked.fulfilment.ended_at:
        event_id += ":late"
    if outcome := event_store.claim(event_id, type_of(ending), f"order:{locked.order.id}"):
        settle_ending(locked, ending, outcome)


def settle_ending(locked: LockedFulfilment, ending: Ending, outcome: Outcome) -> None:
    """Settle an ending. What it returns of a card payment is then sent back to the card."""
    order, returned_before = locked.order, locked.order.returned
    was_wanted, has_paused = locked.is_wanted, _has_paused_its_supplier(locked.fulfilment)
    outcome.order, outcome.wallet = order, order.wallet
    settle_own(outcome, partial(_apply, locked, ending, outcome))
    if was_wanted and order.status == "cancelled":
        mail_queue.queue_about_order("unsupplied", outcome.event_id, order.id)
    if returned := order.returned - returned_before:
        line_refunds.send_back(order, returned, outcome.event_id)
    if has_paused:
        _resume_supplier(locked.fulfilment)


def _has_paused_its_supplier(fulfilment: Fulfilment) -> bool:
    name, was_found = fulfilment.connection, fulfilment.accepted_at or fulfilment.supplier_order_id
    if not (name and fulfilment.doubted_at) or was_found or fulfilment.ended_at:
        return False
    return not sourcing.supplier_of(name).finds_by_reference


def _resume_supplier(fulfilment: Fulfilment) -> None:
    """Resume a supplier that was paused for this purchase, unless it is for another too."""
    query.run(
        """
        UPDATE connections SET paused = false WHERE name = :name AND NOT paused_by_audit
           AND NOT EXISTS (
               SELECT FROM fulfilments WHERE connection = :name AND status = 'unknown'
                  AND accepted_at IS NULL AND supplier_order_id IS NULL
           )
        """,
        name=fulfilment.connection,
    )
    wake_after_commit("dispatch")


def _apply(locked: LockedFulfilment, ending: Ending, outcome: Outcome) -> None:
    fulfilment, order, is_wanted = locked.fulfilment, locked.order, locked.is_wanted
    if isinstance(ending, Delivered):
        _receive(locked, ending, outcome)
        fulfilment.status, fulfilment.reason = "delivered", None
    else:
        fulfilment.status, fulfilment.reason = "refused", ending.reason
        fulfilment.detail = ending.detail or fulfilment.detail
        name = fulfilment.connection or STAFF
        outcome.did(Phrase("Nothing came from %(name)s (%(why)s).", name=name, why=ending.reason))
    fulfilment.due_at = fulfilment.calling_until = fulfilment.sealed_answer = None
    fulfilment.ended_by, fulfilment.ended_at = outcome.event_id, now()
    db.session.flush()
    if fulfilment.doubted_at:
        incidents.resolve_where("kind = 'purchase_unknown' AND cause_is_gone(i)")
    returned = ZERO
    if is_wanted:
        codes_at_hand = 0 if locked.line.is_direct else fulfilment.filled
        if locked.line.missing > codes_at_hand:
            returned = _fail_if_no_source_is_left(locked, outcome)
        sourcing.finish_if_done(order, outcome)
    if order.surplus > 0:
        order.going_back = line_refunds.on_its_way_back(order, returned)


def _receive(locked: LockedFulfilment, delivered: Delivered, outcome: Outcome) -> None:
    """Book what a source has delivered. Settle's next step puts the codes in the delivery book."""
    fulfilment, line = locked.fulfilment, locked.line
    units = len(delivered.codes)
    if line.is_direct:
        units = min(delivered.units or fulfilment.quantity, fulfilment.quantity)
    fulfilment.supplier_order_id = delivered.supplier_order_id or fulfilment.supplier_order_id
    fulfilment.supplier_cost = delivered.cost
    if fulfilment.cost is None:  # Staff may have given it.
        fulfilment.cost = _cost(locked, delivered, units)
    if fulfilment.ended_at or (line.is_direct and not locked.is_wanted):
        name = fulfilment.connection or STAFF
        _report(
            "purchase_unpaid",
            f"{line.goods(units)} came from {name} after it had been given up.",
            fulfilment,
            outcome,
        )
    if not line.is_direct:
        _store_codes(locked, delivered, outcome)
    elif fulfilment.ended_at:
        outcome.did(Phrase("%(goods)s delivered.", goods=line.goods(units)))
    else:
        if not locked.is_wanted:
            line.failed -= units
        fulfilment.filled = units
        sourcing.fill(line, units, outcome)
        sourcing.save_line(locked.order, line)


def _cost(locked: LockedFulfilment, delivered: Delivered, units: int) -> Decimal | None:
    """Return the cost in the shop's currency: as the supplier told it, or else as last synced."""
    fulfilment = locked.fulfilment
    rate = fulfilment.rate if fulfilment.currency else Decimal(1)
    if delivered.cost is not None and rate:
        return exchange_rates.to_shop(delivered.cost, rate)
    synced: Decimal | None = query.value(
        """
        SELECT cost * :units FROM product_sources
        WHERE (product_id, connection, sku) = (:product, :connection, :sku)
        """,
        units=units,
        product=locked.line.product_id,
        connection=fulfilment.connection,
        sku=fulfilment.sku,
    )
    return synced


def _store_codes(locked: LockedFulfilment, delivered: Delivered, outcome: Outcome) -> None:
    fulfilment, name = locked.fulfilment, locked.fulfilment.connection or STAFF
    each = fulfilment.cost and fulfilment.cost / len(delivered.codes)
    new = bought_codes.add(locked.line.product_id, name, delivered.codes, each)
    theirs = new[: fulfilment.quantity] if locked.is_wanted else []
    bought_codes.reserve(theirs, locked.order.id)
    fulfilment.filled = len(theirs)
    goods = locked.line.goods(len(new))
    outcome.did(Phrase("%(goods)s came from %(name)s.", goods=goods, name=name))
    if spare := len(new) - len(theirs):
        outcome.did(Phrase("%(goods)s went into stock.", goods=locked.line.goods(spare)))
        wake_after_commit("sweep")
    if known := len(delivered.codes) - len(new):
        detail = f"{name} charged for codes that the shop had already ({known}). None went out."
        _report("purchase_repeated_code", detail, fulfilment, outcome)


def _fail_if_no_source_is_left(locked: LockedFulfilment, outcome: Outcome) -> Decimal:
    """Fail what neither the stock nor another source can bring, and return its share."""
    order, line = locked.order, locked.line
    is_hopeless = locked.fulfilment.reason == "bad_fields"
    if not is_hopeless and any(left.is_available for left in sourcing.sources_left(order, line)):
        return ZERO
    postings.lock_balance(order.wallet)  # Wallets are locked before codes.
    at_hand = 0 if line.is_direct else len(reservations.reserve_line(order, line))
    if not (units := line.missing - at_hand):
        return ZERO
    share = min(sourcing.fail(order, line, units, outcome), order.spent)
    order_payment.return_to_wallet(order, outcome, share)
    outcome.did(
        Phrase(
            "%(goods)s could not be delivered, so %(amount)s is returned.",
            goods=line.goods(units),
            amount=share,
        )
    )
    return share


def _report(kind: incidents.Kind, words: str, fulfilment: Fulfilment, outcome: Outcome) -> None:
    detail = f"{words} Its reference is {fulfilment.reference}."
    incidents.report(kind, detail, event_id=outcome.event_id, order_id=fulfilment.order_id)
