"""Matches a bank statement's rows to wallets, and credits those that match."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Literal

from models import User, db
from services.common.i18n import _
from services.common.refusals import Conflict, Invalid
from services.events.outcome import Wallet
from services.finance import look_alikes, transfers
from services.finance.look_alikes import EarlierEntry, Movement
from services.ledger import transfer_references
from services.reconciliation import bank_entries, bank_reversals
from services.reconciliation.bank_entries import Entry
from services.reconciliation.bank_reversals import Reversals
from tenants.scope import current_tenant

State = Literal[
    "matched",
    "doubtful",
    "unmatched",
    "reversed",
    "refused",
    "unbooked",
    "foreign",
    "credited",
    "outgoing",
]
Kind = tuple[Wallet | None, Decimal, date | None]
"""What equal transfers share: the wallet, the amount and the day."""
Held = dict[EarlierEntry, set[Movement]]


@dataclass(frozen=True)
class Match:
    entry: Entry
    state: State
    movement: Movement | None = None
    why: str | None = None
    approval: str | None = None
    """The approval token of a row that is doubtful, or was until a person sent the token back."""
    is_look_alike: bool = False
    """Whether the only doubt is that it may have been credited before."""


class Matcher:
    def __init__(
        self, entries: Sequence[Entry], given: Mapping[int, str], approvals: Mapping[int, str]
    ) -> None:
        """Prepare a statement's entries for matching.

        Both mappings are by row number: `given` names a row's customer, and `approvals` has the
        token that approves it as no repeat.
        """
        self._entries, self._given, self._approvals = entries, given, approvals
        incoming = [entry for entry in entries if entry.reference]
        leaving = list(filter(bank_reversals.may_take_back, entries))
        self._found = {e.row: transfer_references.found_in(e.text) for e in incoming + leaving}
        self._owners = transfer_references.owners(set().union(*self._found.values()))
        self._unnamed: dict[int, str | None] = {}
        """Why a row has no customer."""
        self._movements: dict[str, dict[int, Movement]] = defaultdict(dict)
        """The rows' movements, by reference and then by row number."""
        self._equals: dict[Kind, list[Movement]] = defaultdict(list)
        self._first_equal: dict[Kind, Entry] = {}
        self._today = look_alikes.today()
        self._by_row = {entry.row: self._movement(entry) for entry in incoming}
        self._rename_sequels()
        for entry in incoming:
            movement = self._by_row[entry.row]
            self._movements[movement.reference][entry.row] = movement
            self._equals[_kind(movement)].append(movement)
            self._first_equal.setdefault(_kind(movement), entry)
        taking_back = [(entry, self._movement(entry)) for entry in leaving]
        self.reversals = Reversals(taking_back, self._by_row.values())

    def matches(self) -> list[Match]:
        """Compare each row with the books as they are now."""
        known = look_alikes.related_entries([*self._by_row.values(), *self.reversals.movements])
        by_reference: dict[str, list[EarlierEntry]] = defaultdict(list)
        by_money: dict[tuple[Wallet | date | None, Decimal], list[EarlierEntry]] = defaultdict(list)
        for earlier in known:
            by_reference[earlier.movement.reference].append(earlier)
            if not self._is_listed(earlier):
                by_money[earlier.movement.wallet, earlier.movement.amount].append(earlier)
                by_money[earlier.movement.day, earlier.movement.amount].append(earlier)
        held, undone = self._held_by(known), self.reversals.of_credited(known, self._is_listed)

        def match(entry: Entry) -> Match:
            if entry.row in undone:
                return Match(entry, "reversed", why=undone[entry.row])
            if excluded := self._excluded(entry):
                return excluded
            movement = self._by_row[entry.row]
            related = {
                *by_reference[movement.reference],
                *by_money[movement.wallet, movement.amount],
            }
            related.update(by_money[movement.day, movement.amount] if movement.is_assigned else ())
            if standing := next((one for one in related if one.stands_for(movement)), None):
                return Match(entry, "credited", standing.movement)
            rivals = self._rivals(movement, sorted(related, key=lambda one: one.ledger_id), held)
            return self._compared(entry, movement, rivals, held)

        return list(map(match, self._entries))

    def credit(self, user: User, seen: Collection[str]) -> list[Movement]:
        """Credit the matched rows whose fingerprint the user has seen, and return the new ones.

        It commits each by itself, so it never holds two wallets, and can be repeated after a crash.
        """
        transfers.refuse_without_account()
        new = []
        # Approved rows come last, or the entry that held one would go on to hold its equal.
        for match in sorted(self.matches(), key=lambda match: match.approval is not None):
            movement = match.movement
            if not (match.state == "matched" and movement and movement.fingerprint in seen):
                continue
            # Somebody may credit it otherwise meanwhile. The next matching then names that.
            with contextlib.suppress(Conflict, Invalid):
                if transfers.credit(
                    user, movement, match.approval, partial(self._rivals_now, movement)
                ):
                    new.append(movement)
            db.session.commit()
        return new

    def _movement(self, entry: Entry) -> Movement:
        return Movement(
            entry.reference or entry.number,
            abs(entry.amount),
            self._customer_of(entry),
            entry.day,
            entered_on=self._today,
            by_hand=False,
            marks=entry.marks,
            is_assigned=bool(self._given.get(entry.row)),
        )

    def _rename_sequels(self) -> None:
        """Give a new reference to a row that is like a credited one, but among other rows.

        It may be the day's next equal transfer. As a look-alike, it goes to a person.
        """
        if not (company := bank_entries.company_on_first_day(self._entries)):
            return
        known = look_alikes.related_entries([self._by_row[row] for row in company])
        beside = {one.movement.reference: one.movement.marks.beside for one in known}
        for row, marks in company.items():
            movement = self._by_row[row]
            if (expected := beside.get(movement.reference)) and expected.isdisjoint(marks):
                details = " ".join([movement.reference, *sorted(marks)])
                self._by_row[row] = replace(
                    movement, reference=look_alikes.made_reference(details, 1)
                )

    def _held_by(self, known: Sequence[EarlierEntry]) -> Held:
        """Return the rows that each earlier entry may be, where counting shows it is no other.

        One transfer of a customer, amount and day accounts for one such row. So if the books have
        one and the statement has two, the first is doubtful and the second is certainly new.
        """
        unlisted: dict[Kind, list[EarlierEntry]] = defaultdict(list)
        credited: set[Movement] = set()
        for earlier in known:
            own = self._movements.get(earlier.movement.reference, {}).values()
            credited.update(listed := list(filter(earlier.stands_for, own)))
            if not (listed or earlier.is_corrected):
                unlisted[_kind(earlier.movement)].append(earlier)
        held: Held = {}
        for kind, found in unlisted.items():
            rows = [movement for movement in self._equals.get(kind, ()) if movement not in credited]
            first = set(rows[: len(found)])
            if len(first) == len(found) and all(
                one.movement.may_be_renamed(movement)
                for one, movement in zip(found, rows, strict=False)
            ):
                held |= dict.fromkeys(found, first)
        return held

    def _rivals(
        self, movement: Movement, related: Sequence[EarlierEntry], held: Held
    ) -> list[EarlierEntry]:
        return [
            earlier
            for earlier in related
            if earlier.casts_doubt_on(movement)
            and not self._is_listed(earlier)
            and (
                earlier not in held
                or movement in held[earlier]
                or earlier.movement.reference == movement.reference
            )
        ]

    def _rivals_now(self, movement: Movement, known: Sequence[EarlierEntry]) -> list[EarlierEntry]:
        return self._rivals(movement, known, self._held_by(known))

    def _is_listed(self, earlier: EarlierEntry) -> bool:
        """Say whether an earlier entry has a row of its own in this statement.

        The statement's other rows are then different transfers.
        """
        return any(
            map(earlier.stands_for, self._movements.get(earlier.movement.reference, {}).values())
        )

    def _customer_of(self, entry: Entry) -> Wallet | None:
        if given := self._given.get(entry.row):
            try:
                return transfer_references.customer_named(given)
            except Invalid as refusal:
                self._unnamed[entry.row] = refusal.faults[0][1]
                return None
        named = {self._owners[found] for found in self._found[entry.row] if found in self._owners}
        if len(named) > 1:
            self._unnamed[entry.row] = _("This has the references of several customers.")
        return named.pop() if len(named) == 1 else None

    def _excluded(self, entry: Entry) -> Match | None:
        if entry.error:
            return Match(entry, "refused", why=entry.error)
        if entry.amount >= 0 and entry.status != "booked":
            return Match(entry, "unbooked", why=entry.status_text or None)
        if entry.amount < 0:
            return Match(entry, "outgoing")
        if entry.currency != current_tenant().currency:
            return Match(entry, "foreign")
        if not self._owners.keys().isdisjoint(transfer_references.found_in(entry.reference)):
            return Match(entry, "refused", why=transfers.own_reference_message())
        if entry.day and (error := transfers.booking_day_error(entry.day)):
            return Match(entry, "refused", why=error)
        return None

    def _compared(
        self, entry: Entry, movement: Movement, rivals: Sequence[EarlierEntry], held: Held
    ) -> Match:
        twins = {
            row: other
            for row, other in self._movements[movement.reference].items()
            if row != entry.row
        }
        for row, other in twins.items():
            if row < entry.row and other.wallet == movement.wallet and other.is_same_as(movement):
                return Match(entry, "refused", why=_("It repeats row %(number)s.", number=row))
        if movement.wallet is None:
            return Match(entry, "unmatched", why=self._unnamed.get(entry.row))

        own = [*entry.doubts, *self.reversals.doubts_about(movement)]
        doubts = [*own, look_alikes.describe_rivals(movement, rivals)] if rivals else own[:]
        equals, first = self._equals[_kind(movement)], self._first_equal[_kind(movement)]
        if any(rival in held and len(held[rival]) < len(equals) for rival in rivals):
            doubts.append(_("The file's other equal transfers are already counted separately."))
        # Exports that were joined into one file may overlap, each in a layout of its own.
        is_apart = None not in (first.balance, entry.balance) and first.balance != entry.balance
        if first.part != entry.part and movement.may_be_renamed(equals[0]) and not is_apart:
            doubts.append(bank_entries.listed_again_message(first))
        if twin := next(
            (row for row, other in twins.items() if not other.is_same_as(movement)), None
        ):
            doubts.append(_("Row %(number)s has the same bank's reference.", number=twin))
        if not doubts:
            return Match(entry, "matched", movement)
        approval = look_alikes.approval_token(movement, rivals)
        state: State = "matched" if self._approvals.get(entry.row) == approval else "doubtful"
        why = " ".join(dict.fromkeys(doubts))
        return Match(entry, state, movement, why, approval, is_look_alike=not own)


def _kind(movement: Movement) -> Kind:
    return movement.wallet, movement.amount, movement.day
