"""Defines a row of a bank statement, whatever its format, and gives each transfer its identity."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import groupby
from typing import Literal

from providers.fields import storable
from services.common import money
from services.common.formats import folded
from services.common.i18n import _
from services.common.money import ZERO
from services.finance import look_alikes, transfers
from services.finance.look_alikes import Marks, marks_of
from services.reconciliation.bank_columns import REVERSAL, UNDOING
from tenants.scope import current_tenant

_ACCOUNT = re.compile(r"[0-9](?:\s?[0-9]){15,}")
_TIME = re.compile(r"(?<![+0-9:-])(?!0?0:00)[0-9]{1,2}:[0-9]{2}")
_OTHER_DAYS = marks_of(["other days"])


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
    def is_undoing(self) -> bool:
        """Return whether the bank says that it took back money that had come in."""
        return self.amount < 0 and bool(self.is_reversal or UNDOING.search(folded(self.text)))

    @property
    def is_exact(self) -> bool:
        """Return whether its balance or its time would tell it from an equal transfer."""
        return self.balance is not None or _TIME.search(self.moment) is not None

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
    runs = groupby(entries, lambda entry: (entry.part, entry.day))
    run_of = {entry.row: run for run, (_key, found) in enumerate(runs) for entry in found}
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
            # Two transfers have two balances and two times, and stand among the rows of their day.
            if earlier and (entry.is_exact or run_of[earlier[0].row] != run_of[entry.row]):
                entry.doubts.append(listed_again_message(earlier[0]))
            earlier.append(entry)
        else:
            missing = _("The bank's reference is missing, and so is the day.")
            entry.error = entry.day_error or missing
        if entry.reference and (word := entry.reversal_word):
            entry.doubts.append(
                _("It says “%(word)s”, so it may be a returned or failed payment.", word=word)
            )
    _mark_last_day(entries)


def company_on_first_day(entries: Sequence[Entry]) -> dict[int, frozenset[str]]:
    """Return the marks of the other rows, for each row that may be taken for an earlier one.

    A file may begin within the day on which another ended. Two equal transfers without a number,
    a time or a balance then have one reference. Only the rows beside them show whether the files
    overlap, or one goes on from the other.
    """
    rows = _of_day(entries, min)
    company = marks_of(map(_details, rows)) | (_OTHER_DAYS if entries[1:] else frozenset())
    return {entry.row: company for entry in rows if _may_have_equal(entry)}


def _mark_last_day(entries: Sequence[Entry]) -> None:
    """Give a row of the last day the marks of two other rows of that day, for the next file."""
    rows = _of_day(entries, max)
    details = [_details(entry) for entry in rows]
    distinct = list(dict.fromkeys(details))
    for entry, own in zip(rows, details, strict=True):
        if _may_have_equal(entry):
            at = distinct.index(own)
            beside = marks_of({distinct[at - 1], distinct[(at + 1) % len(distinct)]} - {own})
            other_days = _OTHER_DAYS if len(entries) > len(rows) else frozenset()
            entry.marks = entry.marks._replace(beside=beside or other_days)


def _of_day(entries: Sequence[Entry], pick: Callable[[list[date]], date]) -> list[Entry]:
    booked = [entry for entry in entries if entry.status == "booked" and not entry.error]
    days = [entry.day for entry in booked if entry.day]
    day = pick(days) if days else None
    return [entry for entry in booked if day and entry.day == day]


def _may_have_equal(entry: Entry) -> bool:
    return bool(entry.reference) and not (entry.number or entry.is_exact)


def listed_again_message(first: Entry) -> str:
    return _("It may be row %(number)s, listed again.", number=first.row)


def _details(entry: Entry) -> str:
    """Return what tells a row from others. Changing this makes old rows look-alikes of themselves.

    Only ASCII counts, so that the encoding and the wrapping of lines do not.
    """
    words = [re.sub("[^0-9A-Za-z]", "", text).upper() for text in (entry.title, entry.payer)]
    amounts = [f"{sum_.normalize():f}" for sum_ in (entry.amount, entry.balance or ZERO)]
    return " ".join([entry.moment or str(entry.day), *amounts, *words, *sorted(entry.marks.payer)])
