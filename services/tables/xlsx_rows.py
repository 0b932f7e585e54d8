"""Parses a worksheet's XML into rows of cells.

Patterns find the rows and cells, since an XML parser alone takes longer over six million cells than
all of this does. Whatever in a cell is more than one plain value is left to the parser.
"""

import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import lru_cache
from string import digits
from typing import TextIO
from xml.etree.ElementTree import Element, ParseError, fromstring

from services.tables.sheets import Cell, Number, Row, column_number

BLOCK_SIZE = 2**15
MAX_ELEMENT_SIZE = 8_000_000

_DATA = re.compile(r"<(\w+:|)sheetData\s*(/?)>")
_ROW_NUMBER = re.compile(r"""[^>]*?\sr\s*=\s*["']([^"']*)""")
_ATTRIBUTE = re.compile(r"""\s(\w+)\s*=\s*["']([^"']*)""")
_CELL = re.compile(
    r"""
    <c(?:\ r="([A-Z]+)[0-9]+"|\b) ([^<>]*)>  # Its column if that comes first; other attributes.
    (?: (?:<v>|<is><t[^<>]*>|<f\b[^<]*(?:</f>)?<v>) ([^<&]*) (?:</v>|</t></is>) </c>  # One value,
      | (?<=/>)                                                                       # or none,
      | (.*?</c\s*>|.+) )                                                             # or the rest.
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile("_x(?!0000)(00[0-9A-Fa-f]{2})_")


def read(sheet: TextIO, shared: Callable[[int], str], width: int) -> Iterator[Row]:
    """Yield the worksheet's numbered rows.

    Styles are not read, so a date is its serial number. A whole number is its digits, as text.
    """
    number = 0
    for row in _rows(sheet):
        numbered = _ROW_NUMBER.match(row)
        number = int(numbered[1]) if numbered else number + 1
        cells: list[Cell] = []
        for letters, attributes, text, rest in _CELL.findall(row):
            at, kind = _place_and_kind(letters, attributes)
            if at != len(cells) and at is not None:
                if at >= width:
                    break
                cells += [""] * (at - len(cells))
            if rest:
                text = _content(rest)
            if not text:
                cells.append("")
            elif kind == "s":
                cells.append(shared(int(text)))
            elif kind == "n":
                cells.append(text if text.isdecimal() else _number(text))
            else:
                cells.append("#VALUE!" if kind == "b" else unescaped(text))
        yield number, cells


def _rows(sheet: TextIO) -> Iterator[str]:
    """Yield each row's XML, without the `<row` that begins it and without its tags' prefix."""
    held = ""
    while not (data := _DATA.search(held)):
        if not (block := sheet.read(BLOCK_SIZE + len(held))):
            fromstring(held)  # Raises if it is damaged. Otherwise it is a chart, without rows.
            return
        held = _vetted(held + block)
    prefix, is_empty = data.groups()
    held, ended = held[data.end() :], is_empty
    while not ended:
        block = sheet.read(BLOCK_SIZE)
        held += block
        if prefix:
            held = held.replace(f"<{prefix}", "<").replace(f"</{prefix}", "</")
        held, ended, _after = held.partition("</sheetData")
        if not (block or ended) or "<!--" in held:
            raise ParseError("the rows do not end, or some may be commented out")
        _before, *rows = _vetted(held).split("<row")
        if rows and not ended:
            held = f"<row{rows.pop()}"  # It may be half read.
        yield from rows
    while sheet.read(BLOCK_SIZE):
        pass  # The archive verifies its checksum at the end.


def _vetted(xml: str) -> str:
    if len(xml) > MAX_ELEMENT_SIZE or "<!DOCTYPE" in xml:
        raise ParseError("no spreadsheet wrote this")
    return xml


@lru_cache(maxsize=4096)
def _place_and_kind(letters: str, attributes: str) -> tuple[int | None, str]:
    """Return a cell's column and type. A cell without a column follows the one before it."""
    named = dict(_ATTRIBUTE.findall(attributes))
    letters = letters or named.get("r", "").rstrip(digits)
    if not re.fullmatch("[A-Za-z]{0,3}", letters):
        raise ValueError(letters)
    return column_number(letters.encode()) - 1 if letters else None, named.get("t", "n")


def _content(rest: str) -> str:
    """Return a cell's value by way of the XML parser. A formula may have none."""
    cell = fromstring(f"<c>{rest}")
    inline = cell.find("is")
    return cell.findtext("v", "") if inline is None else text_of(inline)


@lru_cache(maxsize=4096)
def _number(text: str) -> Number:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return Number(Decimal(str(value)), may_be_padded=False)


def name_of(element: Element) -> str:
    """Return an element's tag without its namespace."""
    return element.tag.rpartition("}")[2]


def text_of(item: Element) -> str:
    """Return a string's text, plain or in runs of several fonts, without its phonetic hints."""
    if len(item) == 1 and not len(item[0]):
        return item[0].text or ""
    parts = (element for part in item if name_of(part) != "rPh" for element in part.iter())
    return "".join(element.text or "" for element in parts if name_of(element) == "t")


def unescaped(text: str) -> str:
    """Decode the `_xHHHH_` escapes of a workbook's text."""
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text
