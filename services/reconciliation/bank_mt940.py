"""Reads a bank statement in SWIFT's MT940 format."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from mt940 import models, options, tags

from services.common.i18n import _
from services.common.money import ZERO
from services.finance.look_alikes import Marks
from services.reconciliation.bank_entries import Entry, accounts_in, number_in, one_line
from services.tables.table_choices import BadRow

SIGNATURE = re.compile(r":20:[^\r\n]*+(?:[\r\n]++[^\r\n]++){0,3}?[\r\n]++:(25|28C?|60[FM]):")

_PIECE = re.compile(r"^(?=:(?:20|25|6[0-5])[FM]?:)", re.MULTILINE)
_ENVELOPE = re.compile(r"^(-\}.*|\{[1-5]:.*?(?=:20:|$))|[\x01\x03\x1a\ufeff]", re.MULTILINE)
_SUBFIELD = re.compile(r"[~<>?^]([0-9]{2})")
_WHOLE_ACCOUNT = re.compile(r"(?<![0-9])[0-9]{24,26}(?![0-9])|(?<=\b[A-Z]{2})[0-9]{16,}")
_TAGS: dict[int | str, tags.Tag] = {61: tags.StatementGLS()}  # It takes long references too.


def entries_of(text: str) -> tuple[list[Entry], list[str]]:
    """Return the entries, each numbered by its line, and remarks about the file."""
    entries: list[Entry] = []
    remarks, account, currency, part, balance, opened = [], "", "", 0, ZERO, False
    for line, piece in _pieces(text):
        parsed = _parse(line, piece)
        if piece.startswith(":20:"):
            part, currency = part + 1, ""
        account = parsed.data.get("account_identification", account)
        if piece.startswith(":61:"):
            if not currency:
                raise BadRow(line, _("no opening balance above it names the currency."))
            entries.append(entry := _entry(line, parsed[0].data, account))
            balance += entry.amount
            entry.currency, entry.part, entry.balance = currency, part, balance if opened else None
        elif piece.startswith(":62"):
            if opened and _balance_of(parsed) != balance:
                remarks.append(
                    _("Row %(number)s: the entries do not add up to this balance.", number=line)
                )
            opened = False
        elif parsed.currency and not piece.startswith((":64", ":65")):
            currency = one_line([parsed.currency.upper()])
            if piece.startswith(":60"):
                balance, opened = _balance_of(parsed), True
    if opened:
        remarks.append(_("The file ends without a closing balance, so it may be cut short."))
    return entries, remarks


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Cut the text before each entry and each balance.

    The library is given one piece at a time, because it names no lines, and would add a statement's
    own note to the title of its last entry.
    """
    line = 1
    for piece in _PIECE.split(_ENVELOPE.sub("", re.sub("\r\n?", "\n", text))):
        yield line, piece
        line += piece.count("\n")


def _parse(line: int, piece: str) -> models.Transactions:
    parsed = models.Transactions(
        {"post_transaction_details": []}, _TAGS, options=options.Options.all()
    )
    try:
        parsed.parse(piece)
        is_whole = not piece.startswith(":61:") or parsed[0].data["id"]
    except (RuntimeError, ValueError, ArithmeticError):
        is_whole = False
    if not is_whole:
        start = one_line([piece.partition("\n")[0][:60]])
        raise BadRow(line, _("“%(text)s” or a line below it is not valid MT940.", text=start))
    return parsed


def _balance_of(parsed: models.Transactions) -> Decimal:
    [stated, *_more] = (value for name, value in parsed.data.items() if name.endswith("balance"))
    return Decimal(stated.amount.amount)


def _entry(line: int, data: dict[str, Any], account: str) -> Entry:
    # Lines and subfields are cut at a fixed width, even within a customer's reference.
    details = data.get("transaction_details", "")
    first, *rest = parts = _SUBFIELD.split(details.replace("\n", ""))
    is_structured = rest and re.fullmatch("[0-9]{0,8}[0-9A-Z ]{0,4}", first)
    fields = list(zip(rest[::2], rest[1::2], strict=True)) if is_structured else [("20", details)]

    def joined(lowest: str, highest: str) -> str:
        return one_line(["".join(text for code, text in fields if lowest <= code <= highest)])

    booked = data.get("entry_date") or data["date"]
    title, payer = joined("20", "28"), joined("32", "33")
    others = [data[name] or "" for name in ("customer_reference", "extra_details")]
    return Entry(
        line,
        title,
        one_line([joined("00", "19"), title, joined("29", "99"), *others]),
        payer,
        Marks(accounts_in([account]), accounts_in(_WHOLE_ACCOUNT.findall(" ; ".join(parts)))),
        day=date(booked.year, booked.month, booked.day),
        amount=data["amount"].amount,
        number=number_in(data["bank_reference"] or ""),
        is_reversal=data["status"].upper().startswith("R"),
        error=None if data["amount"].amount else _("It has no amount."),
    )
