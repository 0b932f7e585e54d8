"""Reads a provider's statement as money that came or went back, without the ledger."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, time, tzinfo
from decimal import Decimal
from typing import NamedTuple

from providers.fields import storable
from services.common import money
from services.common.i18n import _
from services.common.money import ZERO
from services.reconciliation import bank_columns, statement_columns
from services.reconciliation.statement_columns import (
    COLUMNS,
    is_debit,
    outcome_of,
    state_of,
    type_of,
)
from services.tables import cells, currencies, table_reader
from services.tables.columns import key
from services.tables.table_choices import Choices
from services.tables.table_rows import Row, RowError, Table
from tenants.scope import current_tenant

MAX_ROWS = 250_000
MAX_WORDS_NAMED = 10
LONGEST_ID = 255

_OUR_ID = re.compile("(?:ord|top)_[0-9a-f]{24}")
_DIGIT = re.compile("[0-9]")
_INSTALMENTS = re.compile("[2-9]|1[0-9]")
_WORDS = ("type", "status", "result")


class Entry(NamedTuple):
    number: int
    kind: str
    """`payment`, `refund`, `failed`, `other` (a fee, a payout, a total) or `unreadable`"""
    transaction_id: str | None = None
    reference: str | None = None
    our_id: str | None = None
    happened_at: datetime | None = None
    detail: str | None = None
    amount: Decimal | None = None
    """The amount, which is negative if the money went back."""
    refunded: Decimal | None = None
    """All that has gone back of this payment, where its own row says."""
    currency: str | None = None
    """The row's currency, or None if it is the shop's."""
    in_instalments: bool = False


def table_in(
    data: bytes, choices: Choices | None = None, recall: table_reader.Recall | None = None
) -> Table:
    table = table_reader.read_table(
        data,
        COLUMNS,
        choices,
        currency=current_tenant().currency,
        recall=recall,
        no_header=_("Pick the column of the amount, and one that holds an id."),
        max_rows=MAX_ROWS,
    )
    table.section.currency = table.section.currency or table.currency_in_name
    return table


class Reader:
    """A reader of a table's entries. Its counts are complete once it has given them all."""

    def __init__(self, table: Table, zone: tzinfo) -> None:
        self._table, self._zone, self._ours = table, zone, table.finder.currency
        self._unread = _UnreadColumns(table)
        self._amounts: dict[tuple[object, ...], tuple[Decimal | None, str]] = {}
        self.unknown_words: set[str] = set()
        """The types and states that were not recognised."""
        self._under_refunds = self.has_times = False
        self.undated = 0
        """The number of payments and refunds without a date."""

    def entries(self) -> Iterator[Entry]:
        above = None
        self._follow_heading([self._table.grid.name or ""])
        for _number, found in self._table.section.above:
            self._follow_heading(found)
        for row in self._table:
            if not above or row.section is not above.section:
                self._amounts.clear()
            is_other = self._follow_heading(row.cells) or _goes_on(above, row)
            entry = Entry(row.number, "other") if is_other else self._entry(row)
            if entry.kind in ("payment", "refund"):
                self.undated += not entry.happened_at
                self._unread.see(row, entry)
            above = row
            yield entry
        titles = (number for number, why in self._table.skipped.items() if why == "title")
        yield from (Entry(number, "other") for number in titles)

    def ask_about_unread_columns(self) -> None:
        """Raise Ambiguous if a column that is not read would have changed one of the entries."""
        for at, (meaning, number, word) in self._unread.telling.items():
            message = _(
                "The column “%(name)s” is not read, but has “%(word)s” in row %(number)s.",
                name=self._table.section.titles[at] or at + 1,
                word=storable(word[:40]),
                number=number,
            )
            advice = _("Choose “%(label)s” for it, or leave it out.", label=COLUMNS[meaning].label)
            self._table.ask_about(at, f"{message} {advice}")
            self._table.remarks.append(message)

    def _follow_heading(self, found: Sequence[cells.Cell]) -> bool:
        """Note whether a heading begins or ends the refunds. Return whether it begins them."""
        if len(found) - found.count("") != 1:
            return False
        text = "".join(map(str, found))
        if (begins := statement_columns.heads_refunds(text)) is not None:
            self._under_refunds = begins
        if begins:
            remark = _("Rows under “%(word)s” are read as refunds.", word=storable(text[:60]))
            self._table.remarks.append(remark)
        return bool(begins)

    def _entry(self, row: Row) -> Entry:
        if row.has_shifted:
            shifted = _("It has more cells than the header, so its columns have shifted.")
            return Entry(row.number, "unreadable", detail=shifted)
        (transaction_id, reference), spoiled = _ids(row)
        ours = _OUR_ID.search(f"{reference} {transaction_id}")
        known = transaction_id, reference, ours[0] if ours else None, self._moment(row)
        words = [str(row[meaning]) for meaning in _WORDS]
        kind = self._kind(row, words, has_id=bool(transaction_id or reference or spoiled))
        said = storable(" · ".join(filter(None, words)))[:100]
        try:
            amount, currency = self._paid(row)
            refunded = self._refunded(row, amount, currency) if kind == "payment" else None
            for meaning, word in zip(_WORDS, words, strict=True):
                if word and cells.is_error(word):
                    row.read(meaning, str)
        except RowError as error:
            if kind in ("other", "failed"):
                return Entry(row.number, kind, *known, said)
            return Entry(row.number, "unreadable", *known, str(error))

        if kind not in ("other", "failed") and not (transaction_id or reference):
            if spoiled or amount > 0 or row["type"]:
                return Entry(row.number, "unreadable", *known, spoiled or _("It has no id."))
            kind = "other"
        elif kind in ("refund", "reversal"):
            kind, amount = "refund", abs(amount) if kind == "reversal" else -abs(amount)
        elif kind == "adjustment" or (kind == "payment" and amount < 0):
            kind, refunded = "refund", None
        foreign = None if currency == self._ours else currency
        in_instalments = bool(_INSTALMENTS.match(str(row["instalments"])))
        detail = spoiled or said or None
        return Entry(row.number, kind, *known, detail, amount, refunded, foreign, in_instalments)

    def _kind(self, row: Row, words: list[str], has_id: bool) -> str:
        if _is_total(row, has_id):
            return "other"
        type_word, *state_words = words
        kind, states = type_of(type_word), [outcome_of(word) for word in state_words]
        if not has_id and not (kind and kind != "adjustment"):
            is_dated = _DIGIT.search(str(row["moment"])) and not type_word
            kind = kind if is_dated else "other"
        elif not (row["amount"] or row["moment"] or kind or any(states)):
            kind = "other"  # A footer's one cell.
        if kind == "other":
            return kind
        # Some providers put the state in the type column, and some the type in the status column.
        if "failed" in states or (not kind and state_of(type_word) == "failed"):
            return "failed"
        told = [None if states[at] else type_of(word) for at, word in enumerate(state_words)]
        meanings = [kind, states[0] or told[0], states[1] or told[1]]
        for word, meaning in zip(words, meanings, strict=True):
            is_unknown = word and not meaning and not cells.is_error(word)
            if is_unknown and len(self.unknown_words) < MAX_WORDS_NAMED:
                self.unknown_words.add(storable(word)[:40])
        kind = kind or told[0] or told[1]
        if kind in (None, "payment") and row["direction"] and is_debit(str(row["direction"])):
            return "refund"
        return kind or ("refund" if self._under_refunds else "payment")

    def _paid(self, row: Row) -> tuple[Decimal, str]:
        """Return the amount and its currency: the shop's own, if it was converted from that."""
        if row["amount"] == "":
            raise RowError(_("It has no amount."))
        amount, currency = self._amount(row, "amount")
        if currency != self._ours and _original_currency(row) == self._ours:
            original = abs(self._amount(row, "original")[0])
            return -original if amount < 0 else original, self._ours
        return amount, currency

    def _refunded(self, row: Row, amount: Decimal, currency: str) -> Decimal | None:
        def gone_back(meaning: str) -> Decimal:
            back, code = self._amount(row, meaning)
            if back and currency == self._ours != code:
                raise RowError(_("Its refund is in another currency than its payment."))
            return abs(back)

        if "refunded" in row.section.positions:
            refunded = gone_back("refunded")
        else:
            is_refunded = "refunded" in (state_of(str(row["status"])), state_of(str(row["result"])))
            if not (is_refunded or row["disputed"]):
                return None
            refunded = amount if is_refunded else ZERO
        if row["disputed"] and not row.read("dispute", statement_columns.is_won_or_inquiry):
            return min(refunded + gone_back("disputed"), amount)
        return refunded

    def _amount(self, row: Row, meaning: str) -> tuple[Decimal, str]:
        """Return an amount and its currency. Each is parsed once, since a shop has few prices."""
        written = meaning, row[meaning], row["currency"]
        if not (found := self._amounts.get(written)):
            row.read("currency", str)
            amount, currency = found = row.amount(meaning), row.currency(meaning)
            if amount and currency == self._ours and amount != money.rounded(amount):
                row.read(meaning, _too_precise)
            if len(self._amounts) < 10_000:
                self._amounts[written] = found
        return found[0] or ZERO, found[1]

    def _moment(self, row: Row) -> datetime | None:
        """Parse a row's time, or return None if it is unclear, since no money depends on it."""
        try:
            moment = row.moment("moment", self._zone)
        except RowError:
            return None
        if not (moment and 2000 <= moment.year < 2200):
            return None
        if isinstance(moment, datetime):
            self.has_times = True
            return moment.astimezone(UTC)
        return datetime.combine(moment, time(), self._zone)


class _UnreadColumns:
    """Watches the unread columns that seem to hold states, types, debits or currencies."""

    def __init__(self, table: Table) -> None:
        self._section, self._ours = table.section, table.finder.currency
        self._watched: dict[int, str] = {}
        self.telling: dict[int, tuple[str, int, str]] = {}
        """By column, its likely meaning, and the first row and word that would change an entry."""
        knows: dict[str, Callable[[str], str | None]] = {"status": state_of, "type": type_of}
        knows["currency"] = currencies.alone
        read = table.positions
        has_states = any(
            table.mostly_has(read[name], state_of) for name in _WORDS[1:] if name in read
        )
        for at in table.unread():
            named = table.finder.name([table.section.titles[at]]).meanings
            is_status = not (has_states and named.isdisjoint(_WORDS[1:]))
            for meaning in knows:
                is_open = is_status if meaning == "status" else meaning not in read
                if is_open and table.mostly_has(at, knows[meaning]):
                    self._watched.setdefault(at, meaning)
            if "direction" not in read and _may_mark_debits(table, at):
                self._watched.setdefault(at, "direction")

    def see(self, row: Row, entry: Entry) -> None:
        for at, meaning in self._watched.items():
            if at in self.telling or row.section.titles is not self._section.titles:
                continue
            word = str(row.cells[at]) if at < len(row.cells) else ""
            if meaning == "status":
                would_change = state_of(word) == "failed"
            elif meaning == "type":
                would_change = entry.kind == "payment" and type_of(word) not in (None, "payment")
            elif meaning == "direction":
                would_change = entry.kind == "payment" and is_debit(word)
            else:
                would_change = currencies.named(word) not in (None, entry.currency or self._ours)
            if would_change:
                is_second = meaning == "status" and meaning in row.section.positions
                self.telling[at] = "result" if is_second else meaning, row.number, word


def _may_mark_debits(table: Table, at: int) -> bool:
    """Return whether a column is named for debits, or says debit and credit, but not of cards."""
    name = key(currencies.in_header(table.section.titles[at])[1])
    if bank_columns.COLUMNS["debit"].rank(name, [name]) is not None:
        return True
    words = [key(str(cell)) for cell in table.samples(at)]
    are_sides = all(bank_columns.CAME.fullmatch(w) or bank_columns.WENT.fullmatch(w) for w in words)
    return are_sides and not re.search("card|kart|funding|method|metod|yontem", name)


def _ids(row: Row) -> tuple[list[str | None], str | None]:
    """Return a row's usable ids, and the error message for an id that cannot be used."""
    ids: list[str | None] = []
    fault = None
    for meaning in ("transaction", "reference"):
        try:
            text = row.read(meaning, cells.identifier) if row[meaning] else ""
        except RowError as error:
            text, fault = "", str(error)
        ids.append(None if text in cells.NO_VALUE else storable(text)[:LONGEST_ID])
    return ids, fault


def _is_total(row: Row, has_id: bool) -> bool:
    """Return whether a total's label stands where an id or a date should, or heads a bare row."""
    texts = [str(row[meaning]) for meaning in ("transaction", "reference", "moment")]
    is_undated = "moment" in row.section.positions and not texts[2]
    if (is_undated or not has_id) and row.is_total:
        return True
    words = " ".join([*texts, "" if has_id and texts[2] else str(row["type"])]).split()
    return any(cells.is_total(word) for word in words if not word[-1].isdigit())


def _goes_on(above: Row | None, row: Row) -> bool:
    """Return whether a row only continues the one above, into which its amount is merged."""
    merged = row.table.grid.merged.get(row.number, ())
    if not above or row.section.positions["amount"] not in merged:
        return False
    return all(row[name] in ("", above[name]) for name in ("transaction", "reference", *_WORDS))


def _original_currency(row: Row) -> str | None:
    if row["original"] in cells.NO_VALUE:
        return None
    stated = currencies.stated(str(row["original_currency"])) or cells.currency(row["original"])
    return stated or row.section.header_currencies["original"]


def _too_precise(_cell: cells.Cell) -> None:
    raise ValueError(_("has more decimal places than the currency"))
