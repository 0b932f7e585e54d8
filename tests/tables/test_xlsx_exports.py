import io
import tempfile
from decimal import Decimal
from types import SimpleNamespace

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from services.orders import code_downloads
from services.tables import exports


@pytest.fixture(params=[list, iter], ids=["in memory", "in batches"])
def written(request):
    def written(*rows):
        table = exports.Table("ledger", ["id"], request.param([rows]))
        return io.BytesIO(b"".join(exports.workbook(table, 2)))

    return written


def values(file):
    return {sheet.title: [row[0] for row in sheet.values] for sheet in openpyxl.load_workbook(file)}


@pytest.mark.parametrize(
    "text",
    ["=1+1", "007", "9" * 25, " <a>&amp; ", "İş\U0001f600\r\n\x01\uffff", "_x0041_", "<r><b&</r>"],
)
def test_text_stays_the_same_text(written, text):
    cell = openpyxl.load_workbook(written([text])).active["A2"]
    # openpyxl decodes the escapes of a shared string by half, so the text is read with calamine.
    _header, [value] = (
        CalamineWorkbook.from_filelike(written([text])).get_sheet_by_index(0).to_python()
    )

    assert (value.replace("_xFFFF_", "\uffff"), cell.data_type, cell.number_format) == (
        text,
        "s",
        "@",
    )


def test_an_amount_is_a_number_with_its_own_digits_unless_a_spreadsheet_would_round_it(written):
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
def test_a_full_sheet_goes_on_in_the_next(written, monkeypatch, count, sheets):
    monkeypatch.setattr(exports, "SHEET_ROWS", 3)

    assert values(written(*([number] for number in range(count)))) == sheets


def test_no_file_outlasts_the_writing_even_if_nobody_reads_on(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    parts = exports.workbook(exports.Table("ledger", ["id"], iter([[["A"]]])), 2)

    assert next(parts).startswith(b"PK")
    assert not list(tmp_path.iterdir())


def test_an_orders_codes_never_reach_the_disk(monkeypatch):
    for name in ("mkstemp", "TemporaryFile"):
        monkeypatch.delattr(tempfile, name)
    slot = SimpleNamespace(product="Card", sku="A", code="K-1", serial=None, expires_on=None)
    file = io.BytesIO(b"".join(exports.workbook(code_downloads.as_table("order", [slot]), 2)))

    assert openpyxl.load_workbook(file).active["C2"].value == "K-1"
