"""Writes an XLSX file as its rows come.

XlsxWriter gives its first byte only after the last row, which for a long ledger is after a proxy
has given up. It also passes each amount through a float.
"""

import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from string import ascii_uppercase
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

from services.tables.sheets import EXACT_DIGITS

MIMETYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
SHEET_ROWS = 1_048_576
SHEET_BYTES = 2_000_000_000
"""A larger sheet would need ZIP64, which not every spreadsheet reads."""

Cell = str | int | Decimal | datetime | None

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_TEXT, _AMOUNT, _TIME, _HEADER = 1, 2, 3, 4
# What XML cannot hold is written as _xHHHH_, and so is the start of text that looks like that.
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class _Pipe(io.RawIOBase):
    """A stream that cannot seek, so that `ZipFile` never goes back to what has been sent."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._parts.append(bytes(data))
        return len(data)

    def drain(self) -> Iterator[bytes]:
        parts, self._parts = self._parts, []
        if parts:
            yield b"".join(parts)


def workbook(
    name: str, header: Sequence[str], batches: Iterable[Sequence[Sequence[Cell]]], places: int
) -> Iterator[bytes]:
    """Stream a workbook of up to 26 columns, whose amounts show at least `places` decimals.

    The rows that do not fit into one sheet continue on the next.
    """
    pipe, rows, sheets = _Pipe(), itertools.chain.from_iterable(batches), list[str]()
    with ZipFile(pipe, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        row = next(rows, None)
        while row is not None or not sheets:
            sheets.append(f"{name} {len(sheets) + 1}" if sheets else name)
            with archive.open(f"xl/worksheets/sheet{len(sheets)}.xml", "w") as sheet:
                number, size = 1, sheet.write(_sheet_start(header).encode())
                while row is not None and number < SHEET_ROWS and size < SHEET_BYTES:
                    number += 1
                    size += sheet.write(_row(number, row).encode())
                    yield from pipe.drain()
                    row = next(rows, None)
                sheet.write(b"</sheetData></worksheet>")
        for path, xml in _frame(sheets, places).items():
            archive.writestr(path, _DECLARATION + xml)
    yield from pipe.drain()


def _sheet_start(header: Sequence[str]) -> str:
    return (
        f'{_DECLARATION}<worksheet {_MAIN}><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
        f'</sheetView></sheetViews><cols><col min="1" max="{len(header)}" width="24" '
        f'customWidth="1"/></cols><sheetData>{_row(1, header, _HEADER)}'
    )


def _row(number: int, row: Sequence[Cell], text_style: int = _TEXT) -> str:
    cells = (
        f'<c r="{column}{number}" {_content(cell, text_style)}</c>'
        for column, cell in zip(ascii_uppercase, row, strict=False)
        if cell is not None
    )
    return f'<row r="{number}">{"".join(cells)}</row>'


def _content(cell: str | int | Decimal | datetime, text_style: int) -> str:
    if isinstance(cell, datetime):
        return f's="{_TIME}"><v>{(cell - _DAY_ZERO) / timedelta(days=1)}</v>'
    if isinstance(cell, int):
        return f's="0"><v>{cell}</v>'
    if isinstance(cell, Decimal):
        if len(cell.normalize().as_tuple().digits) <= EXACT_DIGITS:
            return f's="{_AMOUNT}"><v>{cell:f}</v>'
        cell = f"{cell:f}"  # As a number, a spreadsheet would round it.
    text = _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", escape(cell))
    return f's="{text_style}" t="inlineStr"><is><t xml:space="preserve">{text}</t></is>'


def _frame(sheets: Sequence[str], places: int) -> dict[str, str]:
    """Return the small XML parts that make a workbook of the sheets, by path."""
    parts = [("worksheet", f"worksheets/sheet{n}.xml") for n in range(1, len(sheets) + 1)]
    parts.append(("styles", "styles.xml"))
    types = "".join(
        f'<Override PartName="/xl/{path}" ContentType="{MIMETYPE.removesuffix("sheet")}{tag}+xml"/>'
        for tag, path in [("sheet.main", "workbook.xml"), *parts]
    )
    listed = "".join(
        f'<sheet name="{name}" sheetId="{n}" r:id="rId{n}"/>' for n, name in enumerate(sheets, 1)
    )
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>'
        ),
        "_rels/.rels": _relations([("officeDocument", "xl/workbook.xml")]),
        "xl/_rels/workbook.xml.rels": _relations(parts),
        "xl/workbook.xml": (
            f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><bookViews><workbookView/></bookViews>'
            f"<sheets>{listed}</sheets></workbook>"
        ),
        "xl/styles.xml": _styles(places),
    }


def _relations(parts: Sequence[tuple[str, str]]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{n}" Type="{_RELATIONS}/{kind}" Target="{path}"/>'
        for n, (kind, path) in enumerate(parts, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


def _styles(places: int) -> str:
    amount = f"0.{'0' * places:#<6}" if places else "General"
    # In the order of the style numbers above. Format 49 is a spreadsheet's own "Text".
    formats = "".join(
        f'<xf numFmtId="{format_id}" fontId="{font}" fillId="0" borderId="0" xfId="0" '
        'applyNumberFormat="1" applyFont="1"/>'
        for format_id, font in ((0, 0), (49, 0), (164, 0), (165, 0), (49, 1))
    )
    face = '<sz val="11"/><name val="Calibri"/>'
    return (
        f'<styleSheet {_MAIN}><numFmts count="2"><numFmt numFmtId="164" formatCode="{amount}"/>'
        '<numFmt numFmtId="165" formatCode="yyyy\\-mm\\-dd\\ hh:mm:ss"/></numFmts>'
        f'<fonts count="2"><font>{face}</font><font><b/>{face}</font></fonts>'
        '<fills count="2"><fill><patternFill patternType="none"/></fill>'
        '<fill><patternFill patternType="gray125"/></fill></fills>'
        '<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>'
        '<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>'
        f'</cellStyleXfs><cellXfs count="5">{formats}</cellXfs><cellStyles count="1">'
        '<cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
    )
