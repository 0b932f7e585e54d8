import io
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from services.tables import exports


def written(*rows):
    return io.BytesIO(b"".join(exports.workbook(exports.Table("ledger", ["id"], [rows]), 2)))


def values(file):
    return {sheet.title: [row[0] for row in sheet.values] for sheet in openpyxl.load_workbook(file)}


@pytest.mark.parametrize(
    "text",
    ["=1+1", "007", "9" * 25, " <a>&amp; ", "İş\U0001f600\r\n\x01\uffff", "_x0041_", "<r><b&</r>"],
)
def test_text_stays_the_same_text(text):
    cell = openpyxl.load_workbook(written([text])).active["A2"]

    assert (unescape(cell.value), cell.data_type, cell.number_format) == (text, "s", "@")


def test_an_amount_is_a_number_with_its_own_digits_unless_a_spreadsheet_would_round_it():
    file = written([Decimal("0.000001")], [Decimal("12345678901234.567891")])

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
    monkeypatch.setattr(exports, "SHEET_ROWS", 3)

    assert values(written(*([number] for number in range(count)))) == sheets
