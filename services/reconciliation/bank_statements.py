"""Reads a bank statement of any format as money that came or went. It knows no customers."""

import io
from dataclasses import dataclass, field

from services.reconciliation import bank_camt, bank_entries, bank_mt940, bank_tables
from services.reconciliation.bank_columns import COLUMNS
from services.reconciliation.bank_entries import Entry
from services.tables import grids, text_files
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Choices, Reading
from services.tables.table_reader import read_table
from tenants.scope import current_tenant

MAX_MIB = 2
MAX_ROWS = 2000
SAVED_CHOICES = SavedChoices("bank")


@dataclass
class Statement:
    entries: list[Entry]
    reading: Reading | None = None
    """How a table was read. MT940 and CAMT have no columns to choose."""
    encoding: str | None = None
    """The encoding of an MT940 file."""
    remarks: list[str] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)
    """The rows that are headings, balances or totals."""
    is_unsigned: bool = False


def read(data: bytes, choices: Choices | None = None) -> Statement:
    """Read a statement. Raise Ambiguous if the user must say how."""
    if len(data) > MAX_MIB * 2**20:
        raise grids.too_large(MAX_MIB * 2**20)
    choices = choices or Choices()
    start = data[:4000].replace(b"\0", b"").decode("ascii", "ignore")  # It may be UTF-16.
    if bank_camt.SIGNATURE.search(start):
        statement = Statement(bank_camt.entries_of(data))
    elif bank_mt940.SIGNATURE.search(start):
        statement = _mt940(io.BytesIO(data), choices.encoding)
    else:
        statement = _table(data, choices)
    if len(statement.entries) > MAX_ROWS:
        raise grids.too_many_rows(MAX_ROWS)
    if not statement.reading:
        bank_entries.drop_shared_numbers(statement.entries)
    bank_entries.identify(statement.entries)
    return statement


def _mt940(file: io.BytesIO, encoding: str | None) -> Statement:
    currency = current_tenant().currency
    dos_page = "cp857" if currency == "TRY" else "cp852"  # Banks still write MT940 in these.
    encoding = encoding or text_files.encoding_of(file, currency, also=[dos_page])
    entries, remarks = bank_mt940.entries_of(text_files.text_of(file, encoding).read())
    return Statement(entries, encoding=encoding, remarks=remarks)


def _table(data: bytes, choices: Choices) -> Statement:
    table = read_table(
        data,
        COLUMNS,
        choices,
        currency=current_tenant().currency,
        recall=SAVED_CHOICES.recall,
        without_header=bank_tables.santander_columns,
        max_rows=MAX_ROWS,
    )
    entries, skipped = bank_tables.entries_of(table)
    is_unsigned = bank_tables.is_unsigned(table, entries)
    return Statement(entries, table.reading(), skipped=skipped, is_unsigned=is_unsigned)
