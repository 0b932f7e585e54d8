"""A sheet's XML gives the same cells however its writer spelled it."""

import io
import re
import zipfile
from decimal import Decimal

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from services.common.refusals import Invalid
from services.tables import sheet_streams, xlsx_reader, xlsx_rows
from services.tables.sheets import Number, cell_text
from tests.support.files.sheets import workbook

SHEET = (
    '<worksheet xmlns="urn:main"><cols><col min="1" max="2"/></cols><sheetData>'
    '<row r="2" spans="1:4" x14ac:dyDescent="0.25"><c r="A2" s="1" t="s"><v>1</v></c>'
    '<c r="B2" s="1"/><c r="D2"><v>2.5</v></c></row>'
    '<row r="3"/>'
    '<row r="7"><c r="B7" t="inlineStr"><is><t xml:space="preserve">İş &amp; 1</t></is></c>'
    '<c r="C7" t="str"><f>A2&amp;"x"</f><v>onex</v></c><c r="D7"><f t="shared" si="0"/><v>7</v></c>'
    '<c r="E7"><f>1+1</f></c><c r="F7" t="b"><v>1</v></c>'
    '<c r="G7" t="inlineStr"><is><r><t>a</t></r><r><t>_x000D_b</t></r><rPh><t>c</t></rPh></is></c>'
    '</row></sheetData><rowBreaks count="1"/></worksheet>'
)
SPELLINGS = {
    "as Excel does": lambda xml: xml,
    "with a prefix": lambda xml: re.sub("<(/?)", r"<\1x:", xml),
    "indented": lambda xml: re.sub("><", ">\n  <", xml),
    "in single quotes": lambda xml: xml.replace('"', "'"),
    "with the place last": lambda xml: re.sub(r'( r="\w+")([^>/]*)', r"\2\1", xml),
    "with CDATA": lambda xml: xml.replace("İş &amp; 1", "<![CDATA[İş & 1]]>"),
}


@pytest.mark.parametrize("block_size", [1, 7, xlsx_rows.BLOCK_SIZE])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_cells(spelling, block_size, monkeypatch):
    monkeypatch.setattr(xlsx_rows, "BLOCK_SIZE", block_size)
    xml = io.StringIO(SPELLINGS[spelling](SHEET))

    assert list(xlsx_rows.read(xml, ["zero", "one"].__getitem__, 100)) == [
        (2, ["one", "", "", Number(Decimal("2.5"), may_be_padded=False)]),
        (3, []),
        (7, ["", "İş & 1", "onex", "7", "", "#VALUE!", "a\rb"]),
    ]


@pytest.mark.parametrize("xml", ["<worksheet><sheetData/></worksheet>", "<chartsheet/>"])
def test_a_sheet_may_have_no_rows(xml):
    assert list(xlsx_rows.read(io.StringIO(xml), str, 100)) == []


def test_a_cell_that_changed_in_the_archive_is_damage():
    with (
        zipfile.ZipFile(io.BytesIO(workbook([12345]))) as sound,
        zipfile.ZipFile(file := io.BytesIO(), "w") as stored,
    ):
        for name in sound.namelist():
            stored.writestr(name, sound.read(name) + b" " * 100_000)
    [sheet] = sheet_streams.read(io.BytesIO(file.getvalue().replace(b">12345<", b">12346<")))

    with pytest.raises(Invalid, match="damaged"):
        list(sheet.rows)


pieces = st.sampled_from(["a", "İ", " ", "\n", "&", "<row", "</c>", '"', "<!--", "_x000D_", "1"])
cells = st.none() | st.integers(0, 10**9) | st.lists(pieces, min_size=1, max_size=4).map("".join)


@given(st.lists(st.lists(cells, max_size=30), max_size=4), st.booleans())
def test_it_reads_what_another_reader_does(rows, texts_in_cells):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"constant_memory": texts_in_cells}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    ours = xlsx_reader.Workbook(zipfile.ZipFile(file)).rows("Sheet1", 100)
    theirs = CalamineWorkbook.from_filelike(io.BytesIO(file.getvalue())).get_sheet_by_index(0)

    assert {
        (n, at): cell_text(cell) for n, row in ours for at, cell in enumerate(row) if cell != ""
    } == {
        (n, at): str(cell).removesuffix(".0")
        for n, row in enumerate(theirs.to_python(skip_empty_area=False), start=1)
        for at, cell in enumerate(row)
        if cell != ""
    }
