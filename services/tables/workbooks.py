"""Reads XLSX, XLS, ODS and HTML tables into memory, with their formats, merges and hidden rows."""

import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import Any, BinaryIO

import lxml.html
import xlrd
from lxml import etree
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, INLINE_STRING, WorkSheetParser
from python_calamine import CalamineWorkbook

from services.common import formats
from services.common.i18n import _
from services.common.refusals import Invalid
from services.tables.cells import Cell, Number, format_of
from services.tables.grids import BLANKS, HEAD_ROWS, OLE_START, Grid, too_large

MAX_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 250_000_000
MAX_ROWS = 250_000
MAX_CELLS = 3_000_000
MAX_HTML_BYTES = 20_000_000
_MOST_TAGS_HELD = 1_000_000
_LETTERS_TO_A_CELL = 50

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"

warnings.filterwarnings("ignore", module="openpyxl")  # It warns of what it could not write back.


class _Book:
    """The sheets read so far, whose rows and cells count towards one limit."""

    def __init__(self) -> None:
        self.grids: list[Grid] = []
        self._rows: dict[int, list[Cell]] = {}
        self._row_count = self._cell_count = 0

    def start(self, name: str | None, is_hidden: bool = False) -> None:
        rows = self._rows = {}
        self.grids.append(Grid(name, lambda: iter(rows.items()), is_hidden))

    def add(self, number: int, cells: list[Cell], is_hidden: bool = False) -> None:
        self.count(cells=len(cells) or 1)
        if any(cells):
            self.count(rows=1)
            self._rows[number] = cells
            if is_hidden:
                self.grids[-1].hidden_rows.add(number)

    def merge(self, first: int, last: int, position: int) -> None:
        """Note that the cell at this position of the row `first` reaches down to the row `last`."""
        for value in filter(None, self._rows.get(first, [])[position : position + 1]):
            self.count(cells=max(last - first, 0))
            for number in filter(self._rows.__contains__, range(first + 1, last + 1)):
                self.grids[-1].merged.setdefault(number, {})[position] = first, value

    def count(self, rows: int = 0, cells: int = 0) -> None:
        self._row_count += rows
        self._cell_count += cells
        if self._row_count > MAX_ROWS + HEAD_ROWS or self._cell_count > MAX_CELLS:
            raise _too_many_cells()


def _too_many_cells() -> Invalid:
    return Invalid(
        _(
            "The workbook has more than %(rows)s rows or %(cells)s cells. "
            "Save it as CSV, or split it.",
            rows=formats.number(MAX_ROWS),
            cells=formats.number(MAX_CELLS),
        )
    )


def _too_intricate() -> Invalid:
    return Invalid(_("The file has too much markup, or too long a text. Save it as CSV."))


def read(file: BinaryIO) -> list[Grid]:
    """Return the sheets of an XLSX, XLS or ODS file."""
    if file.seek(0, io.SEEK_END) > MAX_BYTES:
        most = MAX_BYTES // 10**6
        raise Invalid(_("The workbook is larger than %(most)s MB. Save it as CSV.", most=most))
    file.seek(0)
    data = file.read()
    return _read_with(_xls if data.startswith(OLE_START) else _zipped, data)


def read_html(text: str) -> list[Grid]:
    """Return a web page's tables as one sheet, in which the text between them is a row too."""
    if len(text) > MAX_HTML_BYTES:
        raise too_large(MAX_HTML_BYTES)
    return _read_with(_html, text.encode())


def _read_with(reader: Callable[[bytes, _Book], None], data: bytes) -> list[Grid]:
    book = _Book()
    try:
        reader(data, book)
    except Invalid:
        raise
    except Exception as error:  # On a damaged file, these libraries raise errors of every kind.
        message = _(
            "The file is damaged, has a password or is no workbook. Save it as XLSX or CSV."
        )
        raise Invalid(message) from error
    return book.grids


def _cell(value: object, code: str = "General") -> Cell:
    if isinstance(value, str):
        return value.strip(BLANKS)
    if isinstance(value, datetime) and value.time() == time() and "h" not in code.lower():
        return value.date()
    if isinstance(value, date):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, (int, float)):
        return _number(value, code)
    return "" if value is None else str(value)


@lru_cache(maxsize=4096)
def _number(value: float, code: str) -> Cell:
    if not math.isfinite(value):
        return "#NUM!"
    return Number(Decimal(str(value).removesuffix(".0")), format_of(code))


def _zipped(data: bytes, book: _Book) -> None:
    """Read XLSX or ODS, once a count of its XML tags has shown that it is within the limits."""
    archive, tally = zipfile.ZipFile(io.BytesIO(data)), _Book()
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        most = MAX_UNPACKED_BYTES // 10**6
        raise Invalid(_("The workbook unpacks to over %(most)s MB. Save it as CSV.", most=most))
    for member in archive.infolist():
        with archive.open(member) as part:
            held = 0
            while block := part.read(2**20):
                filled = block.count(b"</c></row>")
                empty = block.count(b"</row>") - filled
                tally.count(filled, block.count(b"<c ") + block.count(b"<c>") + empty)
                if len(block) == 2**20 and b"<" not in block and member.filename.endswith(".xml"):
                    raise ValueError("no cell can hold a megabyte of text")
                # The parsers let go of a row or a string when it ends, and hold all else.
                is_released = re.search(rb"[/:-](row|si)>", block)
                held = 0 if is_released and "styles" not in member.filename else held
                if (held := held + block.count(b"<")) > _MOST_TAGS_HELD:
                    raise _too_intricate()
    if "content.xml" in archive.namelist():
        _ods(data, archive, book)
    else:
        _xlsx(data, book)


def _xlsx_text(item: Any) -> str:
    """Return a string's text. openpyxl's own reading is slow, and leaves `_x000D_` undecoded."""
    parts = (run for part in item if not part.tag.endswith("}rPh") for run in part.iter())
    text = "".join(part.text or "" for part in parts if part.tag.endswith("}t"))
    if "_x" in text:
        text = unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "\ufffd")


class _SheetParser(WorkSheetParser):
    """The parser behind openpyxl's read-only mode, which itself drops merges and hidden rows."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        if (inline := element.find(INLINE_STRING)) is not None:
            element.remove(inline)
        cell: dict[str, Any] = super().parse_cell(element)
        if inline is not None:
            cell["value"] = _xlsx_text(inline)
        elif cell["value"] is None and element.get("t") != "str":
            # A formula that was never calculated must not pass for an empty cell.
            cell["value"] = None if element.find(FORMULA_TAG) is None else "#FORMULA!"
        return cell


def _xlsx(data: bytes, book: _Book) -> None:
    reader: Any = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_workbook()
    apply_stylesheet(reader.archive, styles := reader.wb)
    known = BUILTIN_FORMATS | dict(enumerate(styles._number_formats, BUILTIN_FORMATS_MAX_SIZE))
    codes = {at: known.get(style.numFmtId, "") for at, style in enumerate(styles._cell_styles)}
    strings = []
    for path in (path for path in reader.valid_files if path.lower().endswith("sharedstrings.xml")):
        for item in _elements(reader.archive.open(path), "{*}si"):
            strings.append(_xlsx_text(item))
    sheets = list(reader.parser.find_sheets())
    if len({relation.target for _sheet, relation in sheets}) < len(sheets):
        raise ValueError("two sheets share one part, which would be unpacked again for each")
    for sheet, relation in sheets:
        book.start(sheet.name, sheet.state not in (None, "visible"))
        source = reader.archive.open(relation.target)
        parser = _SheetParser(source, strings, True, styles.epoch, styles._date_formats)
        for number, found in parser.parse():
            filled = [cell for cell in found if cell["value"] is not None]
            width = max((cell["column"] for cell in filled), default=0)
            cells: list[Cell] = [""] * width
            for cell in filled:
                cells[cell["column"] - 1] = _cell(cell["value"], codes.get(cell["style_id"], ""))
            hidden = parser.row_dimensions.pop(str(number), {}).get("hidden")
            book.add(number, cells, hidden in ("1", "true"))
        for area in parser.merged_cells.mergeCell if parser.merged_cells else ():
            book.merge(area.min_row, area.max_row, area.min_col - 1)


def _elements(source: Any, *tags: str) -> Iterator[Any]:
    """Yield the elements with these tags as each ends, and then free it."""
    options = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
    for _event, element in etree.iterparse(source, tag=tags, **options):
        yield element
        element.clear()


def _xls(data: bytes, book: _Book) -> None:
    source = xlrd.open_workbook(
        file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )

    def value_of(cell: Any) -> Cell:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code[cell.value])
        value = bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= value < 2_900_000:
            value = xlrd.xldate_as_datetime(value, source.datemode)
        found = source.format_map.get(source.xf_list[cell.xf_index].format_key)
        return _cell(value, getattr(found, "format_str", None) or "")

    for sheet in source.sheets():
        book.start(sheet.name, bool(sheet.visibility))
        for at in range(sheet.nrows):
            is_hidden = at in sheet.rowinfo_map and sheet.rowinfo_map[at].hidden
            book.add(at + 1, list(map(value_of, sheet.row(at))), is_hidden)
        for first, end, position, _end in sheet.merged_cells:
            book.merge(first + 1, end, position)


def _ods(data: bytes, archive: zipfile.ZipFile, book: _Book) -> None:
    """Read the values with calamine, after a pass over the XML for what calamine leaves out."""
    shown: dict[tuple[int, int], dict[int, str]] = {}  # By sheet and row, and then by position.
    hidden, merges, tally = set[tuple[int, int]](), [], _Book()
    sheet = number = width = height = 0
    for row in _elements(archive.open("content.xml"), f"{_TABLE}table-row", f"{_TABLE}table"):
        if row.tag == f"{_TABLE}table":
            tally.count(cells=width * height)  # calamine makes room for all of them.
            sheet, number, width, height = sheet + 1, 0, 0, 0
            continue
        first, position = number + 1, 0
        number += max(int(row.get(f"{_TABLE}number-rows-repeated", 1)), 1)
        rows, texts = range(first, number + 1), dict[int, str]()
        for cell in row:
            start = position
            position += max(int(cell.get(f"{_TABLE}number-columns-repeated", 1)), 1)
            if not len(cell) and not any(name.startswith(_OFFICE) for name in cell.attrib):
                continue
            width, height = max(width, position), number
            if width * height > MAX_CELLS:
                raise _too_many_cells()
            if span := int(cell.get(f"{_TABLE}number-rows-spanned", 1)) - 1:
                merges.append((sheet, first, first + span, start))
            text = "".join("".join(line.itertext()) for line in cell.iterfind("{*}p"))
            if (copies := len(rows) * (position - start) - 1) > 0:  # calamine makes each of them.
                letters = len(text) + len(cell.get(f"{_OFFICE}string-value", ""))
                tally.count(cells=copies * (letters // _LETTERS_TO_A_CELL))
            if cell.get(f"{_OFFICE}value") or text.startswith(("#", "Err:")):
                text = f"{text}\t{cell.get(f'{_OFFICE}currency', '')}"
                texts |= dict.fromkeys(range(start, position), text)
        if height == number:  # The row is not empty.
            shown |= {(sheet, at): texts for at in rows}
            if row.get(f"{_TABLE}visibility", "visible") != "visible":
                hidden.update((sheet, at) for at in rows)
    source = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for sheet, about in enumerate(source.sheets_metadata):
        book.start(about.name, about.visible != type(about.visible).Visible)
        values = source.get_sheet_by_index(sheet).to_python(skip_empty_area=False)
        for number, found in enumerate(values, start=1):
            texts = shown.pop((sheet, number), {})
            cells = [_ods_cell(value, texts.get(at)) for at, value in enumerate(found)]
            book.add(number, cells, (sheet, number) in hidden)
        for _sheet, *area in (merge for merge in merges if merge[0] == sheet):
            book.merge(*area)


@lru_cache(maxsize=4096, typed=True)
def _ods_cell(value: object, shown: str | None) -> Cell:
    """Return a cell, with the format that its shown text implies."""
    text, _tab, currency = (shown or "").rpartition("\t")
    if text.startswith(("#", "Err:")) and not value:
        return text
    if not (shown and isinstance(value, (int, float)) and abs(value) < 1e15):
        return _cell(value)
    digits, exact = re.sub("[^0-9]", "", text), Decimal(str(abs(value)))
    rounded = (exact.scaleb(places).to_integral_value(ROUND_HALF_UP) for places in range(12))
    places = next((at for at, whole in enumerate(rounded) if whole == int(digits[:40] or -1)), None)
    sign = currency or re.sub(r'[-−0-9\s.,()"]', "", text)
    if places == 0 and re.fullmatch("[0-9][0-9-]*", text):
        return _cell(value, re.sub("[0-9]", "0", text))
    code = "General" if places is None else f"#.{'0' * places}"
    return _cell(value, "0%" if "%" in text else f'{code}"{sign}"')


def _html(data: bytes, book: _Book) -> None:
    if data.count(b"<") - data.count(b"</") > _MOST_TAGS_HELD:
        raise _too_intricate()
    parser = lxml.html.HTMLParser(encoding="utf-8")
    page = lxml.html.document_fromstring(data, parser)
    if parser.error_log.filter_from_fatals():  # Past its own limits, it drops the rest of the page.
        raise _too_intricate()
    etree.strip_elements(page, "head", "script", "style", etree.Comment, with_tail=False)
    for element in page.iter("br", "p", "div"):
        element.tail = f" {element.tail or ''}"
    for element in list(filter(_is_hidden, page.iter("span"))):
        element.text, element[:] = None, []
    # Unmarked, raised cents or an old price that is struck out would run into the amount.
    for element in page.iter("sup", "s", "strike", "del"):
        if element.text_content().strip():
            element.text = f"{'^' if element.tag == 'sup' else '~'}{element.text or ''}"
    book.start(None)
    merges: list[tuple[int, int, int]] = []
    covered: dict[int, int] = {}  # By position, the last row that a cell from above reaches.
    for number, row in enumerate(_html_rows(page), start=1):
        cells: list[Cell] = [row] if isinstance(row, str) else []
        for cell in () if isinstance(row, str) else row.iter("td", "th"):
            while covered.get(len(cells), 0) >= number:
                cells.append("")
            across, down = (_span(cell.get(name, "")) for name in ("colspan", "rowspan"))
            book.count(cells=across - 1)
            if down > 1:
                merges.append((number, number + down - 1, len(cells)))
                covered |= dict.fromkeys(range(len(cells), len(cells) + across), number + down - 1)
            cells += [_cell(" ".join(cell.text_content().split())), *[""] * (across - 1)]
        book.add(number, cells, not isinstance(row, str) and _is_hidden(row))
    for area in merges:
        book.merge(*area)


def _html_rows(element: Any) -> Iterator[Any]:
    """Yield the innermost `tr` elements, and each text between them."""
    if element.find(".//tr") is not None:
        parts: Iterable[Any] = (part for child in element for part in (child, child.tail))
        for part in (element.text, *parts):
            if hasattr(part, "tag"):
                yield from _html_rows(part)
            elif part and part.strip():
                yield " ".join(part.split())
    elif element.tag in ("tr", "thead"):  # A header often lacks its `tr`.
        yield element
    elif text := " ".join("".join(element.itertext()).split()):
        yield text


def _span(text: str) -> int:
    return max(int(text), 1) if re.fullmatch("[0-9]{1,4}", text) else 1


def _is_hidden(element: Any) -> bool:
    return "hidden" in element.attrib or "display:none" in element.get("style", "").replace(" ", "")
