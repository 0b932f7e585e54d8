"""The cells of an XLSX workbook too large for `sheets.read`, a row at a time.

No library reads 1,000,000 rows of six columns in 60 s and 500 MB, of which the program itself takes
about 150 MB. Alone, python-calamine took 500 MB, fastexcel 540 MB for two of the columns,
opensheet-core 735 MB, and xlsx2csv 23 s of CPU for a quarter of the rows.
"""

import math
import posixpath
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache, lru_cache
from string import digits
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from zipfile import ZipFile

from services.packed_texts import PackedTexts
from services.sheets import Cell, Number, Row, column_number

_BLOCK_BYTES = 2**15
_MAX_ELEMENT_BYTES = 8_000_000
_MAX_SHEETS = 70_000
_EMPTY = Element("c")
_ESCAPE = re.compile("_x(?!0000)(00[0-9A-Fa-f]{2})_")


class Workbook:
    """Raises ParseError, LookupError, ValueError or what zipfile does, also while rows are read."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._paths = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        targets = {
            it.get("Id"): posixpath.normpath(posixpath.join("/xl", it.attrib["Target"]))[1:]
            for it in self._listed("xl/_rels/workbook.xml.rels", "Relationships")
        }
        self.visible_sheets = {
            it.attrib["name"]: targets[next(it.get(key) for key in it.attrib if key[-3:] == "}id")]
            for it in self._listed("xl/workbook.xml", "sheets")
            if it.get("state", "visible") == "visible"
        }
        self._strings = PackedTexts()
        for item in self._children("xl/sharedStrings.xml", "sst"):
            self._strings.append(_text(item))

    def rows(self, sheet: str, width: int) -> Iterator[Row]:
        """Each with its number, and up to its last cell among the first `width`."""
        path = self.visible_sheets[sheet]
        if path.lower() not in self._paths:
            raise KeyError(path)
        number, shared = 0, self._strings.__getitem__
        for row in self._children(path, "sheetData"):
            number = int(row.get("r") or number + 1)
            if not len(row):
                continue
            has_gaps = _position(row[-1].get("r", "A").rstrip(digits)) != len(row) - 1
            values = [
                shared(int(cell[0].text or ""))
                if cell.get("t") == "s" and len(cell)
                else _value(cell)
                for cell in (_spread(row, width) if has_gaps else row[:width])
            ]
            yield number, values

    def _listed(self, path: str, parent: str) -> Iterator[Element]:
        for count, child in enumerate(self._children(path, parent)):
            if count > _MAX_SHEETS:
                raise ParseError(f"{path} lists too much")
            yield child

    def _children(self, path: str, parent: str) -> Iterator[Element]:
        """Those of the root, or of an element right below it. Each is forgotten once it is read."""
        if path.lower() not in self._paths:
            return
        builder = TreeBuilder()
        document = builder.start("document", {})  # A hold on the tree while it grows.
        parser = XMLParser(target=builder)
        found, pending = None, 0
        with self._archive.open(self._paths[path.lower()]) as file:
            while block := file.read(_BLOCK_BYTES):
                pending += len(block)
                if pending > _MAX_ELEMENT_BYTES or b"<!DOCTYPE" in block:
                    raise ParseError(f"no spreadsheet wrote {path}")
                parser.feed(block)
                if found is None:
                    near = (it for root in document for it in (root, *root))
                    found = next((it for it in near if _name(it) == parent), None)
                if found is None:
                    continue
                if found is not document[0] and found is not document[0][-1]:
                    break
                if len(found) > 1:
                    yield from found[:-1]  # The last may be half read.
                    del found[:-1]
                    pending = 0
            else:
                parser.close()
        yield from () if found is None else found


def _value(cell: Element) -> Cell:
    """Styles are not read: a date is its serial number. A whole number is its digits, as text."""
    if not len(cell):
        return ""
    kind, last = cell.get("t", "n"), cell[-1]
    if kind == "inlineStr":
        return _text(last)
    if not last.text or last.tag[-1] != "v":  # A formula may never have been worked out.
        return ""
    if kind == "n":
        return last.text if last.text.isdecimal() else _number(last.text)
    return "#VALUE!" if kind == "b" else last.text


@lru_cache(maxsize=4096)
def _number(text: str) -> Number:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return Number(Decimal(str(value)), may_be_padded=False)


def _spread(row: Element, width: int) -> list[Element]:
    """Its cells, and an empty one for each that the file leaves out."""
    cells: list[Element] = []
    for cell in row:
        place = cell.get("r")
        at = _position(place.rstrip(digits)) if place else len(cells)
        if at < width:
            cells += [_EMPTY] * (at - len(cells))
            cells.append(cell)
    return cells


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(item: Element) -> str:
    """Plain, or in runs of several fonts; without the hints on how to say it."""
    if len(item) == 1 and not len(item[0]):
        text = item[0].text or ""
    else:
        parts = (it for part in item if _name(part) != "rPh" for it in part.iter())
        text = "".join(it.text or "" for it in parts if _name(it) == "t")
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


@cache
def _position(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(letters)
    return column_number(letters.encode()) - 1
