"""A sheet's XML gives the same cells however its writer spelled it."""

import io
import re
import zipfile

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from services.common.refusals import Invalid
from services.tables import workbooks
from tests.support.files.sheets import workbook

SHEET = (
    '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
    '<cols><col min="1" max="2"/></cols><sheetData>'
    '<row r="2" spans="1:4"><c r="A2" t="s"><v>1</v></c>'
    '<c r="B2" s="0"/><c r="D2"><v>2.5</v></c></row>'
    '<row r="3"/>'
    '<row r="7"><c r="B7" t="inlineStr"><is><t xml:space="preserve">İş &amp; 1</t></is></c>'
    '<c r="C7" t="str"><f>A2&amp;"x"</f><v>onex</v></c><c r="D7"><f t="shared" si="0"/><v>7</v></c>'
    '<c r="E7"><f>1+1</f></c><c r="F7" t="b"><v>1</v></c>'
    '<c r="G7" t="inlineStr"><is><r><t>a</t></r><r><t>_x000D_b</t></r>'
    '<rPh sb="0" eb="1"><t>c</t></rPh></is></c>'
    '</row></sheetData><rowBreaks count="1"/></worksheet>'
)
SPELLINGS = {
    "as Excel does": lambda xml: xml,
    "with a prefix": lambda xml: re.sub("<(/?)", r"<\1x:", xml).replace("xmlns", "xmlns:x"),
    "indented": lambda xml: re.sub("><", ">\n  <", xml),
    "in single quotes": lambda xml: xml.replace('"', "'"),
    "with the place last": lambda xml: re.sub(r'( r="\w+")([^>/]*)', r"\2\1", xml),
    "with CDATA": lambda xml: xml.replace("İş &amp; 1", "<![CDATA[İş & 1]]>"),
}


def rows_of(data):
    [sheet] = workbooks.read(io.BytesIO(data))
    return [(number, list(map(str, found))) for number, found in sheet.lines()]


def with_sheet(xml):
    with xlsxwriter.Workbook(sound := io.BytesIO()) as book:
        book.add_worksheet().write_row(0, 0, ["zero", "one"])
    with zipfile.ZipFile(sound) as source, zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, xml if name.endswith("sheet1.xml") else source.read(name))
    return file.getvalue()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_cells(spelling):
    assert rows_of(with_sheet(SPELLINGS[spelling](SHEET))) == [
        (2, ["one", "", "", "2.5"]),
        (7, ["", "İş & 1", "onex", "7", "#FORMULA!", "TRUE", "a\rb"]),
    ]


@pytest.mark.parametrize("xml", ["<worksheet><sheetData/></worksheet>", "<chartsheet/>"])
def test_a_sheet_may_have_no_rows(xml):
    assert rows_of(with_sheet(xml)) == []


def test_a_cell_that_changed_in_the_archive_is_damage():
    with (
        zipfile.ZipFile(io.BytesIO(workbook([12345]))) as sound,
        zipfile.ZipFile(file := io.BytesIO(), "w") as stored,
    ):
        for name in sound.namelist():
            stored.writestr(name, sound.read(name) + b" " * 100_000)

    with pytest.raises(Invalid, match="damaged"):
        rows_of(file.getvalue().replace(b">12345<", b">12346<"))


pieces = st.sampled_from(["a", "İ", " ", "\n", "&", "<row", "</c>", '"', "<!--", "_x000D_", "1"])
cells = st.none() | st.integers(0, 10**9) | st.lists(pieces, min_size=1, max_size=4).map("".join)


@given(st.lists(st.lists(cells, max_size=30), max_size=4), st.booleans())
def test_it_reads_what_another_reader_does(rows, texts_in_cells):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"constant_memory": texts_in_cells}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    ours = rows_of(file.getvalue())
    theirs = CalamineWorkbook.from_filelike(io.BytesIO(file.getvalue())).get_sheet_by_index(0)

    assert {(n, at): cell for n, row in ours for at, cell in enumerate(row) if cell != ""} == {
        (n, at): str(cell).removesuffix(".0").strip()
        for n, row in enumerate(theirs.to_python(skip_empty_area=False), start=1)
        for at, cell in enumerate(row)
        if str(cell).strip()
    }
