"""Keeps the delivery book, which records which code went to which order.

It is the last layer against duplicates, and holds without the gate and the state machine.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date

from models import bulk, db, query
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.events import incidents
from services.events.outcome import LockedOrder, Outcome
from services.orders import order_store, restore_gap
from services.stock import reservations
from tenants.scope import current_vault


class SecondAllocation(Conflict):
    """The delivery book's refusal of a code, slot or transaction that it has delivered before."""

    code = "second_allocation"

    def __init__(self, order: LockedOrder, event_id: str) -> None:
        super().__init__(
            f"A second allocation for order {order.id} or transaction {order.transaction_id} "
            "was refused."
        )
        self.order_id, self.event_id = order.id, event_id


@dataclass(frozen=True)
class Slot:
    """A delivered code, as its buyer gets it."""

    number: int
    line: int
    """The number of its line in the order."""
    product: str
    sku: str
    serial: str | None
    expires_on: date | None
    replacements: int
    replaced_by: str | None
    """The event that put this code in the place of an earlier one."""
    code: str = field(repr=False)


@dataclass(frozen=True)
class _Allocation:
    order: LockedOrder
    codes: Sequence[int]
    event_id: str
    first_slot: int


_ALLOCATE = bulk.Statement(
    """
    order_id text, slot bigint, code_id bigint, provider_code text, transaction_id text,
    event_id text
    """,
    """
    INSERT INTO deliveries (order_id, slot, code_id, provider_code, transaction_id, event_id)
    SELECT order_id, slot, code_id, provider_code, transaction_id, event_id FROM given
    ON CONFLICT DO NOTHING RETURNING event_id
    """,
)


def codes_ready_for(
    paid: Sequence[tuple[LockedOrder, Sequence[str]]],
) -> dict[str, list[int]]:
    """Reserve codes for these orders, and return them for each order that can be delivered now.

    Here a paid order gets all its codes or none. Otherwise `sourcing` serves it, or the sweep comes
    back for it. One in review takes none, nor does one that may have been served before a restore.
    Each order comes with the ids of the events that this transaction is settling.
    """
    wanting = [order for order, _ in paid if not (order.in_review or order.by_line)]
    held_back = restore_gap.hold_back(wanting)
    codes = reservations.reserve_each(
        [order for order in wanting if order.can_go_out_whole and order.id not in held_back]
    )
    going_back = order_store.with_money_going_back(
        {order.id: event_ids for order, event_ids in paid if order.id in codes}
    )
    return {
        order_id: code_ids for order_id, code_ids in codes.items() if order_id not in going_back
    }


def ready_codes(order: LockedOrder, applied: Sequence[str] = ()) -> list[int] | None:
    """Reserve one order's codes, and return them if it can be delivered now."""
    return codes_ready_for([(order, applied)]).get(order.id)


def deliver(order: LockedOrder, codes: Sequence[int], outcome: Outcome) -> None:
    """Allocate the codes to the order, mark it as delivered, and note that in the outcome."""
    allocate(order, codes, outcome.event_id)
    order_store.move(order, "delivered")
    outcome.order, outcome.wallet = order, order.wallet
    outcome.delivered = True
    count = len(codes)
    outcome.did(
        Phrase("1 code delivered.")
        if count == 1
        else Phrase("%(count)s codes delivered.", count=count)
    )


def allocate(order: LockedOrder, codes: Sequence[int], event_id: str, first_slot: int = 1) -> None:
    """Write the codes into the order's slots. Raises SecondAllocation, which `settle` records."""
    bulk.defer(_write, _Allocation(order, codes, event_id, first_slot), key=event_id)


def _write(allocations: Sequence[_Allocation]) -> None:
    rows = [
        {
            "order_id": allocation.order.id,
            "slot": slot,
            "code_id": code_id,
            "provider_code": allocation.order.provider_code,
            "transaction_id": allocation.order.transaction_id,
            "event_id": allocation.event_id,
        }
        for allocation in allocations
        for slot, code_id in enumerate(allocation.codes, allocation.first_slot)
    ]
    written = Counter(_ALLOCATE(rows).scalars())
    for allocation in allocations:
        if written[allocation.event_id] != len(allocation.codes):
            raise SecondAllocation(allocation.order, allocation.event_id)


def void(order: LockedOrder, slot: int) -> None:
    """Void the delivery in one of the order's slots, so that another code can take its place."""
    query.run(
        """
        UPDATE deliveries SET voided_at = clock_timestamp()
        WHERE order_id = :order AND slot = :slot AND voided_at IS NULL
        """,
        order=order.id,
        slot=slot,
    )


def void_as_extra(order: LockedOrder, delivery_id: int | None = None) -> None:
    """Void one of the order's deliveries as a duplicate, or else all that are in force.

    A code stays sold, to its rightful buyer if it has one.
    """
    voided = query.rows(
        """
        UPDATE deliveries SET voided_at = clock_timestamp(), extra = true
        WHERE order_id = :order AND id = coalesce(:id, id) AND voided_at IS NULL RETURNING code_id
        """,
        order=order.id,
        id=delivery_id,
    )
    query.run(
        """
        UPDATE codes c SET order_id = coalesce((
            SELECT order_id FROM deliveries WHERE code_id = c.id AND NOT extra
            ORDER BY voided_at DESC NULLS FIRST, delivered_at LIMIT 1
        ), :order) WHERE id = ANY (CAST(:codes AS bigint[]))
        """,
        order=order.id,
        codes=[row.code_id for row in voided],
    )


@contextmanager
def recording_refusals() -> Iterator[None]:
    """Roll a refused allocation back whole, then commit an incident about it."""
    try:
        yield
    except SecondAllocation as refusal:
        db.session.rollback()
        # The event and the order may have been made by the transaction that is now gone.
        incidents.report(
            "second_allocation",
            str(refusal),
            event_id=query.value("SELECT id FROM events WHERE id = :id", id=refusal.event_id),
            order_id=query.value("SELECT id FROM orders WHERE id = :id", id=refusal.order_id),
        )
        db.session.commit()
        raise


def slots_of(order_id: str) -> list[Slot]:
    """Return the order's delivered codes, decrypted and with their details, in slot order."""
    delivered = query.rows(
        """
        SELECT d.slot, l.number, l.name, l.sku, c.serial, c.expires_on, d.replacements,
               d.replaced_by, c.sealed
        FROM (
            SELECT *, count(*) FILTER (WHERE NOT extra) OVER its_slot - 1 AS replacements,
                   CASE WHEN id > min(id) OVER its_slot THEN event_id END AS replaced_by
            FROM deliveries WHERE order_id = :order WINDOW its_slot AS (PARTITION BY slot)
        ) d JOIN codes c ON c.id = d.code_id
        JOIN (
            SELECT *, sum(quantity) OVER (ORDER BY number) AS last_slot FROM order_lines
            WHERE order_id = :order
        ) l ON d.slot > l.last_slot - l.quantity AND d.slot <= l.last_slot
        WHERE d.voided_at IS NULL AND NOT d.extra ORDER BY d.slot
        """,
        order=order_id,
    )
    vault = current_vault()
    return [
        Slot(
            row.slot,
            row.number,
            row.name,
            row.sku,
            row.serial,
            row.expires_on,
            row.replacements,
            row.replaced_by,
            vault.unseal(row.sealed, "code"),
        )
        for row in delivered
    ]


def codes_of(order_ids: Sequence[str]) -> dict[str, list[tuple[str, str | None]]]:
    """Return the decrypted codes of each of these orders, each with its serial."""
    delivered = query.rows(
        """
        SELECT d.order_id, c.sealed, c.serial FROM deliveries d JOIN codes c ON c.id = d.code_id
        WHERE d.order_id = ANY (CAST(:ids AS text[])) AND d.voided_at IS NULL ORDER BY d.slot
        """,
        ids=list(order_ids),
    )
    vault = current_vault()
    codes: dict[str, list[tuple[str, str | None]]] = {order_id: [] for order_id in order_ids}
    for row in delivered:
        codes[row.order_id].append((vault.unseal(row.sealed, "code"), row.serial))
    return codes
