"""Reads the rows of a bank statement that is a table."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from itertools import pairwise

from services.common.formats import folded
from services.common.i18n import _
from services.common.money import ZERO
from services.finance import transfers
from services.finance.look_alikes import Marks, marks_of
from services.reconciliation import bank_columns as words
from services.reconciliation.bank_entries import Entry, accounts_in, one_line
from services.tables import cells, currencies
from services.tables.cells import Cell
from services.tables.columns import key
from services.tables.table_rows import Row, RowError, Table

_MONEY = ("amount", "credit", "debit")
_DIGIT = re.compile("[0-9]")
_DAY = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}[-./][0-9]{2}[-./][0-9]{4})([ T][0-9:]+)?")
_SANTANDER = {"day": 0, "title": 2, "payer": 3, "amount": 5, "balance": 6}


def santander_columns(table: Table) -> dict[str, int] | None:
    """Recognise the export of Santander Bank Polska, which has a summary in place of a header."""
    return dict(_SANTANDER) if any(_summary_currency(row) for _at, row in table.head[:5]) else None


def _summary_currency(found: Sequence[Cell]) -> str | None:
    """Return the currency if this is Santander's summary: two days, account, holder, currency."""
    is_summary = len(found) > 7 and accounts_in([str(found[2])]) and _DIGIT.match(str(found[0]))
    return currencies.named(str(found[4])) if is_summary and str(found[4]).isalpha() else None


def entries_of(table: Table) -> tuple[list[Entry], list[int]]:
    """Return the entries, and the numbers of the rows that are headings, balances or totals."""
    entries, remarks, section, summary = [], [], None, None
    account: frozenset[str] = frozenset()
    part, stated, heading, credited = 0, set(), "", set()
    for row in table:
        if row.section is not section:
            section, part = row.section, part + 1
            above = (str(cell) for _number, found in section.above for cell in found)
            account = accounts_in(above) or account
            for _number, found in section.above:
                heading = _unbooked_heading(found, heading)
        if not table.header_row and (code := _summary_currency(row.cells)):
            summary, part = replace(row.section, currency=code), part + 1
        row.section = summary or row.section
        if (summary and _summary_currency(row.cells)) or _is_remark(row):
            remarks.append(row)
            account = accounts_in(map(str, row.cells)) or account
            heading = _unbooked_heading(row.cells, heading)
            continue
        entries.append(entry := _entry(row, account, part))
        if heading and not words.BOOKED.fullmatch(key(str(row["status"]))):
            entry.doubts.append(
                _("It stands under “%(word)s”, so it may not be booked.", word=heading)
            )
        if row["currency"] or any(cells.currency(row[name]) for name in _MONEY):
            stated.add(entry.row)
        if cells.side(str(row["amount"]))[0] > 0:
            credited.add(entry.row)
    table.ask_about_values("currency", currencies.stated, usual=table.finder.currency)
    if is_unsigned(table, entries):
        # A dash marks a debit only in a file that has a plus. Otherwise it fills an empty cell.
        has_plus = any("+" in found for _number, found in table.head)
        table.ask_about_values("direction", partial(_side_named, signs=has_plus), usual="in")
        for entry in entries:
            if credited and entry.row not in credited:
                entry.doubts.append(_("Other amounts are marked as credits, and this one is not."))
        for entry in _lowering_the_balance(entries):
            entry.doubts.append(_("The balance falls by it, so the money may have gone out."))
    if doubt := _stray_currency(table, remarks):
        for entry in entries:
            entry.doubts += [] if entry.row in stated else [doubt]
    return entries, sorted([*table.skipped, *(row.number for row in remarks)])


def is_unsigned(table: Table, entries: Sequence[Entry]) -> bool:
    """Return whether nothing in the table tells money that came from money that went."""
    has_one_column = "amount" in table.positions and "direction" not in table.positions
    return has_one_column and all(entry.amount >= 0 for entry in entries)


def _lowering_the_balance(entries: Sequence[Entry]) -> list[Entry]:
    """Return the rows by which the balance falls, in the order that explains more balances."""

    def moves(rows: Sequence[Entry]) -> tuple[int, int, list[Entry]]:
        steps = [
            (entry.balance - before.balance, entry)
            for before, entry in pairwise(rows)
            if entry.balance is not None and before.balance is not None
        ]
        came = sum(step == entry.amount for step, entry in steps)
        went = [entry for step, entry in steps if step == -entry.amount]
        return came + len(went), came, went

    return max(moves(entries), moves(entries[::-1]), key=lambda found: found[:2])[2]


def _unbooked_heading(found: Sequence[Cell], last: str) -> str:
    """Return the heading, such as "Pending transactions", that holds below this row, if any."""
    filled = [folded(str(cell)[:80]) for cell in found if cell]
    if len(filled) != 1 or words.SUMMARY.search(filled[0]) or re.search(": *-?[0-9]", filled[0]):
        return last
    said = re.findall("[a-z]{4,}", filled[0])
    if any(words.PENDING.fullmatch(word) or words.FAILED.fullmatch(word) for word in said):
        return one_line(map(str, found))[:60]
    return "" if any(map(words.BOOKED.fullmatch, said)) else last


def _is_remark(row: Row) -> bool:
    """Say whether a row is a heading, a balance or a total.

    A transfer has digits in its reference, its amount and its day, or lacks only one of them.
    """
    if _awaits_booking(row):
        return False
    lacking = [
        names
        for names in (("reference",), _MONEY, ("day",))
        if not row.section.positions.keys().isdisjoint(names)
        and not any(_DIGIT.search(str(row[name])) for name in names)
    ]
    if lacking and words.SUMMARY.search(folded(str(row["reference"]) or _text(row))):
        return True
    return len(lacking) > 1 or sum(map(bool, row.cells)) == 1


def _awaits_booking(row: Row) -> bool:
    """Say whether a row has the day on which it was ordered, but no booking day yet."""
    return (
        "day" in row.section.positions
        and row["day"] in cells.NO_VALUE
        and key(row.section.title("day")) in words.BOOKING_DAYS.split()
        and sum(map(bool, row.cells)) > 2
        and any(isinstance(cell, date) or _DAY.fullmatch(str(cell)) for cell in row.cells)
    )


def _text(row: Row) -> str:
    return one_line(cell for cell in row.cells if isinstance(cell, str))


def _entry(row: Row, account: frozenset[str], part: int) -> Entry:
    at = row.section.positions.get("reference")
    payer = accounts_in(str(cell) for position, cell in enumerate(row.cells) if position != at)
    entry = Entry(row.number, _title(row), _text(row), one_line([str(row["payer"])]), part=part)
    entry.marks = Marks(account, payer, marks_of([str(row["day"])]))
    try:
        _read_day(entry, row)
    except RowError as error:
        entry.day_error = str(error)
    try:
        _read_status(entry, row)
        _read_money(entry, row)
        entry.number = row.read("reference", lambda cell: _number(cell, entry))
    except RowError as error:
        entry.error = str(error)
    return entry


def _title(row: Row) -> str:
    """Return the title, with the columns without a header that follow it."""
    titles = row.section.titles
    if (at := row.section.positions.get("title")) is None:
        return ""
    named = (position for position in range(at + 1, len(titles)) if titles[position])
    end = next(named, len(row.cells)) if row.table.header_row else at + 1
    return one_line(map(str, row.cells[at:end]))


def _read_day(entry: Entry, row: Row) -> None:
    written = str(row["day"])
    try:
        moment = row.moment("day", UTC)
    except RowError:
        # Polish banks write 01-12-2026, and none of them puts the month first.
        title = key(row.section.titles[row.section.positions["day"]])
        is_polish = title.startswith("data") or (not title and santander_columns(row.table))
        if not (is_polish and re.match("[0-9]{2}-[0-9]{2}-[0-9]{4}", written)):
            raise
        moment = row.read("day", lambda cell: cells.moment(cell, UTC, day_first=True))
    entry.day = moment.date() if isinstance(moment, datetime) else moment
    # 01/12/2026 counts as written, so that the row is the same whichever order is chosen.
    entry.moment = written if "/" in written else str(moment).removesuffix(" 00:00:00+00:00")


def _read_status(entry: Entry, row: Row) -> None:
    """Read the status column, and any other cell that is nothing but a status or a kind."""
    own = row.read("status", str)
    free = {row.section.positions.get(name) for name in ("title", "payer", "direction")}
    others = [c for at, c in enumerate(row.cells) if at not in free and isinstance(c, str)]
    for text in filter(None, [own, *others]):
        name = key(text[:60])
        if words.FAILED.fullmatch(name) or words.PENDING.fullmatch(name):
            entry.status = "failed" if words.FAILED.fullmatch(name) else "pending"
            entry.status_text = one_line([text[:60]])
            return
        if words.OUTGOING_KIND.fullmatch(name):
            entry.doubts.append(
                _("It says “%(word)s”, so the money may have gone out.", word=one_line([text[:60]]))
            )
    if _awaits_booking(row) or words.UNSETTLED.search(folded(entry.text)):
        entry.status = "pending"
    elif own not in cells.NO_VALUE and not words.BOOKED.fullmatch(key(own)):
        entry.doubts.append(
            _("Its status “%(word)s” is not known to mean booked.", word=one_line([own[:60]]))
        )


def _read_money(entry: Entry, row: Row) -> None:
    positions = row.section.positions
    # PKO BP spreads a title over as many columns as it needs.
    is_spread = "title" in positions and not any(row.section.titles[positions["title"] + 1 :])
    if row.has_shifted and not (is_spread and row.section.titles[-2:] == ["", ""]):
        raise RowError(_("It has more cells than the header, so its columns have shifted."))
    if "amount" in positions:
        entry.currency = row.currency("amount", "balance")
        entry.amount = row.amount("amount") or ZERO
        if row.amount("debit") and not row.amount("credit"):
            entry.amount = -abs(entry.amount)
    else:
        entry.currency = row.currency("credit", "debit", "balance")
        credit = row.amount("credit") or ZERO
        entry.amount, entry.is_reversal = credit - abs(row.amount("debit") or ZERO), credit < 0
    if "direction" in positions and entry.amount > 0:
        entry.amount *= row.read("direction", _side)
    if not entry.amount and entry.status == "booked":
        raise RowError(_("It has no amount."))
    with contextlib.suppress(RowError):  # It only tells equal rows apart.
        entry.balance = row.amount("balance")


def _side_named(text: str, signs: bool = True) -> str | None:
    if (signs and text == "+") or words.CAME.fullmatch(key(text)):
        return "in"
    return "out" if (signs and text == "-") or words.WENT.fullmatch(key(text)) else None


def _side(cell: Cell) -> int:
    if not (side := _side_named(str(cell))):
        raise ValueError(_("does not say whether the money came or went"))
    return 1 if side == "in" else -1


def _number(cell: Cell, entry: Entry) -> str:
    """Return the bank's reference. A row that has a day can do without one."""
    if not cell or (entry.day and not re.search("[1-9]", str(cell))):
        return ""
    try:
        return transfers.bank_reference(cells.identifier(cell))
    except ValueError:
        if entry.is_incoming:
            raise
        return ""


def _stray_currency(table: Table, remarks: Sequence[Row]) -> str | None:
    """Return a doubt if a total, a heading or the sheet's name has another currency."""
    ours = table.finder.currency
    if table.choices.currency:
        return None
    for row in remarks:
        code = currencies.in_titles([[re.sub("[0-9]", "", str(cell)) for cell in row.cells]])
        if code not in (None, ours, row.section.currency):
            values = {"number": row.number, "code": code}
            return _("Row %(number)s names %(code)s. Check the account's currency.", **values)
    code = table.currency_in_name
    if code not in (None, ours) and not table.section.currency:
        return _("The sheet's name has %(code)s. Check the account's currency.", code=code)
    return None
