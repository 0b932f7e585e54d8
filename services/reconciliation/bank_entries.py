"""Defines a row of a bank statement, whatever its format, and gives each transfer its identity."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Literal

from providers.fields import storable
from services.common import money
from services.common.formats import folded
from services.common.i18n import _
from services.common.money import ZERO
from services.finance import look_alikes, transfers
from services.finance.look_alikes import Marks, marks_of
from services.reconciliation.bank_columns import REVERSAL
from tenants.scope import current_tenant

_ACCOUNT = re.compile(r"[0-9](?:\s?[0-9]){15,}")


@dataclass
class Entry:
    row: int
    title: str = ""
    text: str = ""
    """All of the row's words: a bank may spread a title over several columns."""
    payer: str = ""
    marks: Marks = field(default_factory=Marks)
    day: date | None = None
    day_error: str | None = None
    """Why a date that the row has was not read."""
    moment: str = ""
    """The day, with its time if the file has one."""
    amount: Decimal = ZERO
    """The amount, which is negative if the money went out."""
    balance: Decimal | None = None
    currency: str = ""
    number: str = ""
    """The bank's own reference, if it gives one."""
    reference: str = ""
    """The number, or one made of the row's details. Only a row that can be credited has it."""
    part: int = 0
    """Which of the file's statements or tables has the row."""
    status: Literal["booked", "pending", "failed"] = "booked"
    status_text: str = ""
    is_reversal: bool = False
    """Whether the bank marks it as undoing another entry."""
    doubts: list[str] = field(default_factory=list)
    """Why a person must look at it before it is credited."""
    error: str | None = None

    @property
    def reversal_word(self) -> str | None:
        """Return the word by which the row may be a return, if it has one."""
        found = REVERSAL.search(folded(self.text.replace(self.payer, "", 1)))
        return found[0] if found else None

    @property
    def is_undated(self) -> bool:
        """Return whether it is money that came in on a day that is not known."""
        return not self.day and bool(self.reference or (self.day_error and self.amount > 0))

    @property
    def is_incoming(self) -> bool:
        """Return whether it is booked money that came in, in the shop's currency."""
        is_ours = self.currency == current_tenant().currency
        return is_ours and self.amount > 0 and self.status == "booked" and not self.error


def one_line(texts: Iterable[str]) -> str:
    return storable(" ".join(" ".join(texts).split()))


def accounts_in(texts: Iterable[str]) -> frozenset[str]:
    """Return the marks of the account numbers in these texts."""
    numbers = (found for text in texts for found in _ACCOUNT.findall(text))
    return marks_of("".join(number.split()) for number in numbers)


def number_in(text: str) -> str:
    """Return a bank's reference, or nothing for a placeholder such as NONREF."""
    try:
        return transfers.bank_reference(text)
    except ValueError:
        return ""


def drop_shared_numbers(entries: Sequence[Entry]) -> None:
    """Drop a number that several incoming entries of one MT940 or CAMT statement share.

    Those formats never list a transfer twice, so such a number belongs to a batch.
    """
    sharing = defaultdict(list)
    for entry in entries:
        if entry.is_incoming and not entry.is_reversal:
            sharing[entry.part, entry.number].append(entry)
    for entry in (entry for found in sharing.values() if found[1:] for entry in found):
        entry.number = ""


def identify(entries: Sequence[Entry]) -> None:
    """Give a reference to each entry that can be credited, and an error to one that cannot.

    Without a number, the reference is made of what stays the same in every export of that layout.
    Equal rows are counted, so a later file that has one more of them has one new reference.
    """
    equals: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.is_incoming:
            continue
        if entry.amount != money.rounded(entry.amount):
            entry.error = _("Its amount has more decimal places than the currency.")
        elif entry.is_reversal:
            entry.error = _("It reverses a payment from your account, so no customer sent it.")
        elif entry.number:
            entry.reference = entry.number
        elif entry.day:
            earlier = equals[details := _details(entry)]
            entry.reference = look_alikes.made_reference(details, len(earlier) + 1)
            if earlier and (entry.balance is not None or earlier[0].part != entry.part):
                entry.doubts.append(listed_again_message(earlier[0]))
            earlier.append(entry)
        else:
            missing = _("The bank's reference is missing, and so is the day.")
            entry.error = entry.day_error or missing
        if entry.reference and (word := entry.reversal_word):
            entry.doubts.append(
                _("It says “%(word)s”, so it may be a returned or failed payment.", word=word)
            )


def listed_again_message(first: Entry) -> str:
    return _("It may be row %(number)s, listed again.", number=first.row)


def _details(entry: Entry) -> str:
    """Return what tells a row from others. Changing this makes old rows look-alikes of themselves.

    Only ASCII counts, so that the encoding and the wrapping of lines do not.
    """
    words = [re.sub("[^0-9A-Za-z]", "", text).upper() for text in (entry.title, entry.payer)]
    amounts = [f"{sum_.normalize():f}" for sum_ in (entry.amount, entry.balance or ZERO)]
    return " ".join([entry.moment or str(entry.day), *amounts, *words, *sorted(entry.marks.payer)])
