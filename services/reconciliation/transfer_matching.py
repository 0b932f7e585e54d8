"""Matches a bank statement's rows to wallets, and credits those that match."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from models import User, db
from services.common.i18n import _
from services.common.refusals import Conflict, Invalid
from services.events.outcome import Wallet
from services.finance import look_alikes, transfers
from services.finance.look_alikes import Claim, EarlierEntry
from services.ledger import transfer_references
from services.reconciliation.bank_statements import Entry
from tenants.scope import current_tenant

State = Literal["matched", "doubtful", "unmatched", "refused", "credited", "foreign", "outgoing"]


@dataclass(frozen=True)
class Match:
    entry: Entry
    state: State
    claim: Claim | None = None
    why: str | None = None
    approval: str | None = None
    """The approval token of a row that is doubtful, or was until a person sent the token back."""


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
        self._found = {entry.row: transfer_references.found_in(entry.text) for entry in incoming}
        self._owners = transfer_references.owners(set().union(*self._found.values()))
        self._unnamed: dict[int, str | None] = {}
        """Why a row has no customer."""
        self._claims: dict[str, dict[int, Claim]] = defaultdict(dict)
        """The rows' claims, by the bank's reference and then by row number."""
        today = look_alikes.today()
        for entry in incoming:
            self._claims[entry.reference][entry.row] = Claim(
                entry.reference,
                entry.amount,
                self._customer_of(entry),
                entry.day,
                entered_on=today,
                by_hand=False,
                marks=entry.marks,
            )

    def matches(self) -> list[Match]:
        """Compare each row with the books as they are now."""
        claims = [claim for rows in self._claims.values() for claim in rows.values()]
        by_reference: dict[str, list[EarlierEntry]] = defaultdict(list)
        by_money: dict[tuple[Wallet | None, Decimal], list[EarlierEntry]] = defaultdict(list)
        for earlier in look_alikes.related_entries(claims):
            by_reference[earlier.claim.reference].append(earlier)
            if not self._is_listed(earlier):
                by_money[earlier.claim.wallet, earlier.claim.amount].append(earlier)

        def match(entry: Entry) -> Match:
            if excluded := self._excluded(entry):
                return excluded
            claim = self._claims[entry.reference][entry.row]
            related = {*by_reference[claim.reference], *by_money[claim.wallet, claim.amount]}
            return self._compared(entry, claim, sorted(related, key=lambda rival: rival.ledger_id))

        return list(map(match, self._entries))

    def credit(self, user: User, seen: Collection[str]) -> list[Claim]:
        """Credit the matched rows whose fingerprint the user has seen, and return the new ones.

        It commits each by itself, so it never holds two wallets, and can be repeated after a crash.
        """
        transfers.refuse_without_account()
        new = []
        for match in self.matches():
            claim = match.claim
            if not (match.state == "matched" and claim and claim.fingerprint in seen):
                continue
            # Somebody may credit it otherwise meanwhile. The next matching then names that.
            with contextlib.suppress(Conflict, Invalid):
                if transfers.credit(user, claim, match.approval, is_another=self._is_listed):
                    new.append(claim)
            db.session.commit()
        return new

    def _is_listed(self, earlier: EarlierEntry) -> bool:
        """Say whether an earlier entry has a row of its own in this statement.

        The statement's other rows are then different transfers.
        """
        return any(map(earlier.stands_for, self._claims.get(earlier.claim.reference, {}).values()))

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
        if entry.amount < 0:
            return Match(entry, "outgoing")
        if entry.currency != current_tenant().currency:
            return Match(entry, "foreign")
        if not self._owners.keys().isdisjoint(transfer_references.found_in(entry.reference)):
            return Match(entry, "refused", why=transfers.own_reference_message())
        if entry.day and (error := transfers.booking_day_error(entry.day)):
            return Match(entry, "refused", why=error)
        return None

    def _compared(self, entry: Entry, claim: Claim, related: Sequence[EarlierEntry]) -> Match:
        if standing := next((earlier for earlier in related if earlier.stands_for(claim)), None):
            return Match(entry, "credited", standing.claim)
        twins = {
            row: other for row, other in self._claims[claim.reference].items() if row != entry.row
        }
        for row, other in twins.items():
            if row < entry.row and other.wallet == claim.wallet and other.is_same_as(claim):
                return Match(entry, "refused", why=_("It repeats row %(number)s.", number=row))
        if claim.wallet is None:
            return Match(entry, "unmatched", why=self._unnamed.get(entry.row))

        rivals = [
            rival for rival in related if rival.casts_doubt_on(claim) and not self._is_listed(rival)
        ]
        doubts = [look_alikes.describe_rivals(claim, rivals)] if rivals else []
        if twin := next((row for row, other in twins.items() if not other.is_same_as(claim)), None):
            doubts.append(_("Row %(number)s has the same bank's reference.", number=twin))
        if not doubts:
            return Match(entry, "matched", claim)
        approval = look_alikes.approval_token(claim, rivals)
        state: State = "matched" if self._approvals.get(entry.row) == approval else "doubtful"
        return Match(entry, state, claim, " ".join(doubts), approval)
