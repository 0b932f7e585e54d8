"""The values in an XLSX workbook, a row at a time.

The libraries either hold a whole sheet in memory or take minutes over a million rows.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from functools import cache
from string import digits
from typing import TypeVar
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from zipfile import ZipFile

from services.packed_texts import PackedTexts

Value = float | date | None
"""What is no text. None is a time, a span of time or a truth value. An error, #N/A, is a text."""
T = TypeVar("T")

_BLOCK_BYTES = 2**15
_MAX_ELEMENT_BYTES = 8_000_000
_MAX_LISTED = 70_000
"""Of sheets, or of styles."""
_DATE_FORMATS = {*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)}
_SPAN_FORMAT = 46
_EMPTY = Element("c")
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+])[^\]]*]|general')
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
        from_1904 = any(
            it.get("date1904") in ("1", "true")
            for it in self._listed("xl/workbook.xml", "workbook")
        )
        self._epoch = datetime.fromisoformat("1904-01-01" if from_1904 else "1899-12-30")

        self.formats = {
            int(it.attrib["numFmtId"]): it.get("formatCode", "")
            for it in self._listed("xl/styles.xml", "numFmts")
        }
        self._clock_styles = {
            str(at): kind
            for at, it in enumerate(self._listed("xl/styles.xml", "cellXfs"))
            if (kind := self._clock_kind(int(it.get("numFmtId", 0))))
        }
        self._strings = PackedTexts()
        for item in self._children("xl/sharedStrings.xml", "sst"):
            self._strings.append(_text(item))

    def rows(
        self, sheet: str, width: int, convert: Callable[[Value], T]
    ) -> Iterator[tuple[int, list[str | T]]]:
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
                else self._value(cell, convert)
                for cell in (_spread(row, width) if has_gaps else row[:width])
            ]
            yield number, values

    def _value(self, cell: Element, convert: Callable[[Value], T]) -> str | T:
        if not len(cell):
            return ""
        kind, last = cell.get("t", "n"), cell[-1]
        if kind == "inlineStr":
            return _text(last)
        if not last.text or last.tag[-1] != "v":  # A formula may never have been worked out.
            return ""
        if kind != "n":
            return convert(None) if kind == "b" else last.text
        number = float(last.text)
        clock = self._clock_styles.get(cell.get("s", "0"))
        if not clock:
            return convert(number)
        moment = self._epoch + timedelta(seconds=round(number * 86400))
        if clock == "span" or number < 1:
            return convert(None)
        return convert(moment.date() if number.is_integer() else moment)

    def _clock_kind(self, format_id: int) -> str | None:
        if format_id not in self.formats:
            if format_id == _SPAN_FORMAT:
                return "span"
            return "date" if format_id in _DATE_FORMATS else None
        code = _LITERALS.sub("", self.formats[format_id].lower()).partition(";")[0]
        if re.search(r"\[[hms]", code):
            return "span"
        return "date" if re.search("[dmyhs]", code) else None

    def _listed(self, path: str, parent: str) -> Iterator[Element]:
        for count, child in enumerate(self._children(path, parent)):
            if count > _MAX_LISTED:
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


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))
