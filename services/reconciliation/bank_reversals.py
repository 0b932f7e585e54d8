"""Finds the transfers that other rows may take back, in this statement or in an earlier one."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal

from models import query
from services.common import formats
from services.common.i18n import _
from services.events import event_store
from services.events.outcome import Wallet
from services.finance import look_alikes
from services.finance.look_alikes import EarlierEntry, Marks, Movement
from services.reconciliation.bank_entries import Entry
from tenants.scope import current_tenant

Kind = Literal["failed", "returned", "paid"]


def may_take_back(entry: Entry) -> bool:
    """Say whether a row is money that went out, or a transfer that has failed."""
    if entry.error or entry.currency != current_tenant().currency:
        return False
    return entry.amount > 0 if entry.status == "failed" else entry.amount < 0


@dataclass(frozen=True)
class Reversal:
    kind: Kind
    """A transfer that failed, money that left and is called a return, or any other that left."""
    movement: Movement
    """What it says of the transfer."""
    row: int | None = None
    """Its row, or None if an earlier statement had it."""

    @property
    def digest(self) -> str:
        return event_store.digest([self.kind, self.movement.fingerprint])

    def names(self, transfer: Movement) -> bool:
        """Say whether it has the transfer's number or its customer."""
        movement = self.movement
        is_hers = movement.wallet is not None and movement.wallet == transfer.wallet
        if self.kind == "failed":
            # Two numbers show that the customer tried again.
            has_no_number = not movement.reference or transfer.has_no_number
            is_hers = is_hers and has_no_number and movement.day in (None, transfer.day)
        return (movement.reference == transfer.reference or is_hers) and self._is_after(transfer)

    def may_undo(self, transfer: Movement) -> bool:
        """Say whether it names the transfer, or is a return that names nobody."""
        movement = self.movement
        names_nobody = movement.wallet is None and not movement.has_another_account_than(transfer)
        return self.names(transfer) or (
            self.kind == "returned" and names_nobody and self._is_after(transfer)
        )

    def _is_after(self, transfer: Movement) -> bool:
        day = self.movement.day
        return not (day and transfer.day) or transfer.is_left_at_today or day >= transfer.day


class Reversals:
    def __init__(
        self, rows: Sequence[tuple[Entry, Movement]], incoming: Collection[Movement]
    ) -> None:
        """Take the rows that `may_take_back` a transfer, and the transfers that came in."""
        self.movements = [movement for _entry, movement in rows]
        self._certain = [entry.row for entry, _movement in rows if entry.is_undoing]
        self._own = [
            Reversal(kind, movement, entry.row)
            for entry, movement in rows
            if (kind := _kind(entry)) == "returned" or movement.reference or movement.wallet
        ]
        self._by_amount: dict[Decimal, list[Reversal]] = defaultdict(list)
        for reversal in [*self._own, *_recall(incoming, but=self._own)]:
            self._by_amount[reversal.movement.amount].append(reversal)

    def remember(self) -> None:
        """Keep these rows for the statements that are uploaded later, which may be older."""
        rows = [
            {
                "amount": str(one.movement.amount),
                "digest": one.digest,
                "kind": one.kind,
                "reference": one.movement.reference,
                "customer_id": one.movement.wallet and one.movement.wallet.id,
                "booked_on": str(one.movement.day or one.movement.entered_on),
                "marks": one.movement.marks.stored(),
            }
            for one in self._own
        ]
        query.run(
            """
            INSERT INTO reversals (amount, digest, kind, reference, customer_id, booked_on, marks)
            SELECT amount, digest, kind, reference, customer_id, booked_on, marks
            FROM jsonb_populate_recordset(CAST(NULL AS reversals), CAST(:rows AS jsonb))
            ORDER BY amount, digest ON CONFLICT DO NOTHING
            """,
            rows=json.dumps(rows),
        )

    def doubts_about(self, transfer: Movement) -> list[str]:
        """Return a sentence if a row may take back this row of the statement."""
        for one in self._by_amount.get(transfer.amount, ()):
            # A statement that lists a failed transfer and a booked one shows a second try.
            is_retried = one.row and one.kind == "failed" and not one.movement.reference
            if is_retried or not one.may_undo(transfer):
                continue
            if one.row:
                return [_("Row %(number)s may take this money back.", number=one.row)]
            day = one.movement.day and formats.day(one.movement.day)
            return [_("Another statement's row of %(day)s may take this money back.", day=day)]
        return []

    def of_credited(
        self, known: Sequence[EarlierEntry], is_listed: Callable[[EarlierEntry], bool]
    ) -> dict[int, str]:
        """Return why, by row number, a row may take back money that is in a wallet."""
        named: dict[int, Movement] = {}
        for earlier in reversed(known):  # The newest is named.
            if earlier.is_corrected or not earlier.movement.reference:
                continue
            for one in self._by_amount.get(earlier.movement.amount, ()):
                is_retried = one.kind == "failed" and is_listed(earlier)
                if one.row and one.names(earlier.movement) and not is_retried:
                    named[one.row] = earlier.movement
        found = dict.fromkeys(self._certain, _("The bank reversed a transfer that had come in."))
        return found | {
            row: look_alikes.brought_message(movement) for row, movement in named.items()
        }


def _kind(entry: Entry) -> Kind:
    if entry.status == "failed":
        return "failed"
    return "returned" if entry.is_reversal or entry.reversal_word else "paid"


def _recall(incoming: Collection[Movement], but: Sequence[Reversal]) -> Iterator[Reversal]:
    """Yield the earlier statements' rows that may concern these transfers, unless this has them."""
    found = query.rows(
        """
        SELECT *, (SELECT email FROM customers WHERE id = customer_id) FROM reversals
        WHERE amount = ANY (CAST(:amounts AS numeric[])) AND booked_on >= :since
        ORDER BY booked_on, digest
        """,
        amounts=list({movement.amount for movement in incoming}),
        since=min((movement.day or date.min for movement in incoming), default=date.max),
    )
    own = {reversal.digest for reversal in but}
    for row in (row for row in found if row.digest not in own):
        wallet = Wallet(row.customer_id, row.email) if row.customer_id else None
        day, marks = row.booked_on, Marks.from_stored(row.marks)
        yield Reversal(
            row.kind, Movement(row.reference, row.amount, wallet, day, day, False, marks)
        )
