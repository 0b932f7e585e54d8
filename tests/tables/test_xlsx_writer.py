import io
import os
from decimal import Decimal
from zipfile import ZipFile

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from services.tables import xlsx_writer


def written(*rows):
    return io.BytesIO(b"".join(xlsx_writer.workbook("ledger", ["id"], [rows], 2)))


def values(file):
    return {sheet.title: [row[0] for row in sheet.values] for sheet in openpyxl.load_workbook(file)}


@pytest.mark.parametrize(
    "text", ["=1+1", "007", "9" * 25, " <a>&amp; ", "İş\U0001f600\r\n\x01\uffff", "_x0041_"]
)
def test_text_stays_the_same_text(text):
    cell = openpyxl.load_workbook(written([text])).active["A2"]

    assert (unescape(cell.value), cell.data_type, cell.number_format) == (text, "s", "@")


def test_an_amount_is_a_number_with_its_own_digits_unless_a_spreadsheet_would_round_it():
    file = written([Decimal("0.000001")], [Decimal("12345678901234.567891")])

    assert b"<v>0.000001</v>" in ZipFile(file).read("xl/worksheets/sheet1.xml")
    assert values(file) == {"ledger": ["id", 0.000001, "12345678901234.567891"]}


@pytest.mark.parametrize(
    ("count", "sheets"),
    [
        (0, {"ledger": ["id"]}),
        (2, {"ledger": ["id", 0, 1]}),
        (5, {"ledger": ["id", 0, 1], "ledger 2": ["id", 2, 3], "ledger 3": ["id", 4]}),
    ],
)
def test_a_full_sheet_goes_on_in_the_next(monkeypatch, count, sheets):
    monkeypatch.setattr(xlsx_writer, "SHEET_ROWS", 3)

    assert values(written(*([number] for number in range(count)))) == sheets


def test_it_is_sent_long_before_its_last_row_is_read():
    batches = iter([[[os.urandom(500).hex()]] for _ in range(2000)])
    parts, sent = xlsx_writer.workbook("ledger", ["id"], batches, 2), 0

    while sent < 100_000:
        sent += len(next(parts))

    assert len(list(batches)) > 1500
