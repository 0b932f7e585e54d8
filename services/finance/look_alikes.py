"""Detects money that staff may have entered before.

A bank may have two numbers for one transfer, and one number for two. So an entry that resembles an
earlier one waits for a person's approval, and what could not be read counts as resembling. The
person approves by sending back an approval token.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from models import query
from models.money.ledger import MOVE
from services.common import formats, shop_settings
from services.common.i18n import _
from services.common.refusals import Conflict
from services.events import event_store
from services.events.outcome import Wallet

NEARBY = timedelta(days=5)
"""A long weekend may lie between the day of a transfer and that of its booking."""
BACKLOG = timedelta(days=30)
"""Whoever leaves the form's day at today may be entering a transfer that is this old."""
NAMED = 3

_MADE_REFERENCE = re.compile("NOREF[0-9A-F]{10}[0-9]+")
_EARLIER = f"""
    SELECT l.id, t.reference, l.amount, t.customer_id, t.booked_on, t.by_hand, t.marks, l.posted_at
    FROM transfers t, LATERAL (
        SELECT id, amount, posted_at FROM ledger
        WHERE payment_id = t.payment_id AND kind = 'payment' ORDER BY seq LIMIT 1
    ) l
    WHERE t.reference = ANY (CAST(:references AS text[])) /* or the day */
       OR (t.customer_id = ANY (CAST(:wallets AS text[]))
           AND l.amount = ANY (CAST(:amounts AS numeric[])))
    UNION ALL
    SELECT id, '', CASE to_account WHEN 'wallet' THEN amount ELSE -amount END, customer_id, NULL,
           true, '{{}}', posted_at
    FROM ledger WHERE kind = 'adjustment' AND event_id !~ '{MOVE}'
     AND customer_id = ANY (CAST(:wallets AS text[]))
     AND amount = ANY (CAST(:amounts AS numeric[]))
"""


class Marks(NamedTuple):
    """Short digests of what else a statement's row says. They can only tell two rows apart."""

    account: frozenset[str] = frozenset()
    """The digests of the shop's account number, where the statement names it."""
    payer: frozenset[str] = frozenset()
    """The digests of the account numbers in the row."""
    day: frozenset[str] = frozenset()
    """The digest of the date as it is written, whether or not that can be read."""
    beside: frozenset[str] = frozenset()
    """For a row that a later, equal transfer would be taken for, digests of its file's other rows.
    See `bank_entries.company_on_first_day`.
    """

    def stored(self) -> dict[str, list[str]]:
        return {name: sorted(marks) for name, marks in self._asdict().items() if marks}

    @classmethod
    def from_stored(cls, stored: Mapping[str, list[str]]) -> "Marks":
        return cls(**{name: frozenset(marks) for name, marks in stored.items()})


def marks_of(texts: Iterable[str]) -> frozenset[str]:
    """Return a short digest of each text that is not empty."""
    return frozenset(hashlib.sha256(text.encode()).hexdigest()[:4] for text in texts if text)


def made_reference(details: str, count: int) -> str:
    """Return the reference of the `count`th transfer with these details and no bank's number."""
    return f"NOREF{hashlib.sha256(details.encode()).hexdigest()[:10].upper()}{count}"


@dataclass(frozen=True)
class Movement:
    """A bank transfer or an adjustment, as a form or a statement's row describes it."""

    reference: str
    """The bank's reference, as `transfers.bank_reference` gives it. Empty for an adjustment."""
    amount: Decimal
    wallet: Wallet | None
    """The customer's wallet, or None for a row that names no customer."""
    day: date | None
    entered_on: date
    by_hand: bool
    marks: Marks = field(default_factory=Marks)
    is_assigned: bool = False
    """Whether a person chose the customer of a statement's row."""

    @property
    def has_no_number(self) -> bool:
        return _MADE_REFERENCE.fullmatch(self.reference) is not None

    @property
    def fingerprint(self) -> str:
        wallet_id = self.wallet and self.wallet.id
        parts = [self.reference, f"{self.amount.normalize():f}", wallet_id, self.day]
        return event_store.digest([*parts, *map(sorted, self.marks)])

    @property
    def is_left_at_today(self) -> bool:
        return self.by_hand and self.day == self.entered_on

    @property
    def span(self) -> tuple[date, date]:
        """Return the first and the last day on which the bank may have booked the money."""
        if self.day is None:
            return date.min, self.entered_on
        return self.day - BACKLOG if self.is_left_at_today else self.day, self.day

    def is_same_as(self, other: "Movement") -> bool:
        """Say whether both describe the same transfer, so that nobody need be asked."""
        return (
            self.reference == other.reference != ""
            and self.amount == other.amount
            and (None in (self.wallet, other.wallet) or self.wallet == other.wallet)
            and self._has_the_day_of(other)
            and not self.has_another_account_than(other)
        )

    def may_be_renamed(self, other: "Movement") -> bool:
        """Say whether both are transfers of one amount and day, and one of them has no number."""
        return (
            (self.amount, self.day) == (other.amount, other.day)
            and "" not in (self.reference, other.reference)
            and (self.has_no_number or other.has_no_number)
        )

    def has_another_account_than(self, other: "Movement") -> bool:
        mine, theirs = self.marks, other.marks
        return _differ(mine.account, theirs.account) or _differ(mine.payer, theirs.payer)

    def resembles(self, other: "Movement") -> bool:
        """Say whether both share a reference, or a wallet and an amount on nearby days."""
        return self.reference == other.reference != "" or self.is_near(other)

    def is_near(self, other: "Movement") -> bool:
        """Say whether both have the same wallet and amount, on nearby days."""
        if (self.wallet, self.amount) != (other.wallet, other.amount):
            return False
        is_unsure = self.is_left_at_today or other.is_left_at_today
        if is_unsure and abs(self.entered_on - other.entered_on) <= NEARBY:
            return True
        (first, last), (other_first, other_last) = self.span, other.span
        return max(first, other_first) - min(last, other_last) <= NEARBY

    def _has_the_day_of(self, other: "Movement") -> bool:
        if self.day and other.day:
            return self.day == other.day
        if self.day or other.day:
            return not self.marks.day.isdisjoint(other.marks.day)
        return not _differ(self.marks.day, other.marks.day)


def _differ(marks: frozenset[str], other_marks: frozenset[str]) -> bool:
    """Say whether two sets of marks contradict each other.

    One export may say more than another, so a subset is no contradiction.
    """
    return not (marks <= other_marks or other_marks <= marks)


@dataclass(frozen=True)
class EarlierEntry:
    """A bank transfer or an adjustment that is already in the ledger."""

    ledger_id: str
    movement: Movement
    is_corrected: bool

    def stands_for(self, movement: Movement) -> bool:
        """Say whether this entry is the movement's own transfer, and has not been corrected."""
        return not self.is_corrected and self.movement.is_same_as(movement)

    def casts_doubt_on(self, movement: Movement) -> bool:
        """Say whether this entry makes the movement a look-alike.

        A corrected entry does so only for its repeat, which would be the same mistake again.
        Without a number, nothing shows that a row was given to another customer before.
        """
        known = self.movement
        if self.is_corrected:
            has_no_number = known.has_no_number or movement.has_no_number
            return known.is_same_as(movement) or (has_no_number and known.is_near(movement))
        return known.resembles(movement) or (
            movement.is_assigned and known.may_be_renamed(movement)
        )


class NeedsApproval(Conflict):
    """The refusal of a look-alike. A person approves the entry by sending `approval` back."""

    def __init__(self, why: str, approval: str) -> None:
        super().__init__(why)
        self.approval = approval


def today() -> date:
    return datetime.now(shop_settings.time_zone()).date()


def lock_staff_entries() -> None:
    """Wait for the shop's other entries by staff, so that two look-alikes see each other."""
    query.lock_name("entries by staff")


def related_entries(movements: Sequence[Movement]) -> list[EarlierEntry]:
    """Return the entries that share a reference, or a wallet and an amount, with any of these.

    For a row whose customer a person chose, they include all the transfers of its day.
    """
    days = list({movement.day for movement in movements if movement.is_assigned and movement.day})
    # No index has the day, so the condition is left out unless it is needed.
    or_day = "OR t.booked_on = ANY (CAST(:days AS date[]))" if days else ""
    found = query.rows(
        f"""
        SELECT *, (SELECT email FROM customers WHERE id = entry.customer_id),
               (SELECT count(*) > 0 FROM ledger WHERE reverses = entry.id) AS is_corrected
        FROM ({_EARLIER.replace("/* or the day */", or_day)}) entry ORDER BY posted_at DESC, id
        """,
        days=days,
        references=list({movement.reference for movement in movements}),
        wallets=list({movement.wallet.id for movement in movements if movement.wallet}),
        amounts=list({abs(movement.amount) for movement in movements}),
    )
    entries, zone = [], shop_settings.time_zone()
    for row in found:
        entered_on = row.posted_at.astimezone(zone).date()
        movement = Movement(
            row.reference,
            row.amount,
            Wallet(row.customer_id, row.email),
            row.booked_on if row.reference else entered_on,
            entered_on,
            row.by_hand,
            Marks.from_stored(row.marks),
        )
        entries.append(EarlierEntry(row.id, movement, row.is_corrected))
    return entries


def approval_token(movement: Movement, rivals: Sequence[EarlierEntry]) -> str:
    """Return the approval token for a movement and its look-alikes.

    It is a digest of what the person is shown, so that their approval holds for nothing else.
    """
    return event_store.digest([movement.fingerprint, sorted(rival.ledger_id for rival in rivals)])


def require_approval(
    movement: Movement, earlier: Iterable[EarlierEntry], approval: str | None
) -> None:
    """Refuse a movement that has look-alikes, unless `approval` covers just those."""
    rivals = [entry for entry in earlier if entry.casts_doubt_on(movement)]
    if rivals and approval != (wanted := approval_token(movement, rivals)):
        raise NeedsApproval(describe_rivals(movement, rivals), wanted)


def require_approval_of_return(
    payment_id: str,
    reference: str,
    amount: Decimal,
    rivals: Mapping[str, str],
    approval: str | None,
) -> None:
    """Refuse a refund or a chargeback that has look-alikes, unless `approval` covers just those.

    `rivals` has a sentence for each look-alike's id.
    """
    wanted = event_store.digest([payment_id, reference, f"{amount.normalize():f}", sorted(rivals)])
    if rivals and approval != wanted:
        raise NeedsApproval(_first_few(list(rivals.values()), of=len(rivals)), wanted)


def describe_rivals(movement: Movement, rivals: Sequence[EarlierEntry]) -> str:
    """Describe the first few look-alikes of a movement to the person who must decide."""
    return _first_few([_describe(movement, rival) for rival in rivals[:NAMED]], of=len(rivals))


def _first_few(sentences: Sequence[str], of: int) -> str:
    more = [_("And %(count)s more.", count=of - NAMED)] if of > NAMED else []
    return " ".join([*sentences[:NAMED], *more])


def already_credited_message(movement: Movement) -> str:
    return _(
        "The bank's reference %(reference)s was already credited as %(amount)s to %(email)s.",
        **_values(movement),
    )


def brought_message(movement: Movement) -> str:
    values = _values(movement)
    return _("The transfer %(reference)s already brought %(amount)s to %(email)s.", **values)


def _describe(movement: Movement, rival: EarlierEntry) -> str:
    known, values = rival.movement, _values(rival.movement)
    if rival.is_corrected:
        return _(
            "This transfer was credited to %(email)s before, and that was corrected.", **values
        )
    if not known.reference:
        return _("The wallet of %(email)s was adjusted by %(amount)s on %(day)s.", **values)
    if known.reference != movement.reference or known.has_no_number:
        sentences = [brought_message(known)]
    else:
        sentences = [already_credited_message(known)]
    sentences.append(
        _("That was booked on %(day)s.", **values)
        if known.day
        else _("The day of that transfer is not known.")
    )
    if known.has_another_account_than(movement):
        sentences.append(_("Its statement named another account."))
    return " ".join(sentences)


def _values(movement: Movement) -> dict[str, object]:
    return {
        "reference": movement.reference,
        "amount": formats.money(movement.amount),
        "email": movement.wallet and movement.wallet.email,
        "day": movement.day and formats.day(movement.day),
    }
