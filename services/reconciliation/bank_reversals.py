"""Finds the transfers that a statement's other rows may take back."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal

from services.common.i18n import _
from services.finance import look_alikes
from services.finance.look_alikes import Claim, EarlierEntry
from services.reconciliation.bank_entries import Entry
from tenants.scope import current_tenant


def may_take_back(entry: Entry) -> bool:
    """Say whether a row is money that went out, or a numbered transfer that has failed."""
    if entry.error or entry.currency != current_tenant().currency:
        return False
    if entry.status == "failed":
        return entry.amount > 0 and bool(entry.number)
    return entry.amount < 0


class Reversals:
    def __init__(self, rows: Sequence[tuple[Entry, Claim]]) -> None:
        """Take the rows that `may_take_back` a transfer, each with what it says of that one."""
        self.claims = [claim for _entry, claim in rows]
        self._by_amount: dict[Decimal, list[tuple[Entry, Claim, bool]]] = defaultdict(list)
        for entry, claim in rows:
            is_marked = entry.amount < 0 and (entry.is_reversal or bool(entry.reversal_word))
            if is_marked or claim.reference or claim.wallet:
                self._by_amount[claim.amount].append((entry, claim, is_marked))

    def doubts_about(self, transfer: Claim) -> list[str]:
        """Return a sentence if a row may take back this row of the same statement."""
        for entry, claim, is_marked in self._by_amount.get(transfer.amount, ()):
            names_nobody = claim.wallet is None and not claim.has_another_account_than(transfer)
            if _names(entry, claim, transfer) or (
                is_marked and names_nobody and _is_in_time(claim, transfer)
            ):
                return [_("Row %(number)s may take this money back.", number=entry.row)]
        return []

    def of_credited(
        self, known: Sequence[EarlierEntry], is_listed: Callable[[EarlierEntry], bool]
    ) -> dict[int, str]:
        """Return why, by row number, a row may take back money that is in a wallet."""
        found: dict[int, str | Claim] = {
            entry.row: _("The bank reversed a transfer that had come in.")
            for rows in self._by_amount.values()
            for entry, _claim, _is_marked in rows
            if entry.is_reversal and entry.amount < 0
        }
        for earlier in reversed(known):  # The newest is named.
            if earlier.is_corrected or not earlier.claim.reference:
                continue
            for entry, claim, _is_marked in self._by_amount.get(earlier.claim.amount, ()):
                is_retried = entry.status == "failed" and is_listed(earlier)
                if _names(entry, claim, earlier.claim) and not is_retried:
                    found[entry.row] = earlier.claim
        return {
            row: why if isinstance(why, str) else look_alikes.brought_message(why)
            for row, why in found.items()
        }


def _names(entry: Entry, claim: Claim, transfer: Claim) -> bool:
    """Say whether a row has the transfer's number or, if its money went out, its customer."""
    is_hers = entry.amount < 0 and claim.wallet is not None and claim.wallet == transfer.wallet
    return (claim.reference == transfer.reference or is_hers) and _is_in_time(claim, transfer)


def _is_in_time(claim: Claim, transfer: Claim) -> bool:
    return (
        not (claim.day and transfer.day) or transfer.is_left_at_today or claim.day >= transfer.day
    )
