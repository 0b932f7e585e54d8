"""Reads the cells of an XLSX workbook too large for `sheets.read`, a row at a time.

No library reads 1,000,000 rows of six columns in 60 s and 500 MB, of which the program itself takes
about 150 MB. Alone, python-calamine took 500 MB, fastexcel 540 MB for two of the columns,
opensheet-core 735 MB, and xlsx2csv 23 s of CPU for a quarter of the rows.
"""

import io
import posixpath
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from zipfile import ZipFile

from services.tables import xlsx_rows
from services.tables.sheets import Row
from services.tables.xlsx_rows import BLOCK_SIZE, MAX_ELEMENT_SIZE, name_of, text_of, unescaped

_MAX_SHEETS = 70_000


class Workbook:
    """An open workbook, whose sheets are read a row at a time.

    It raises ParseError, LookupError, ValueError or what zipfile does, also while rows are read.
    """

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._paths = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        targets = {
            relationship.get("Id"): posixpath.normpath(
                posixpath.join("/xl", relationship.attrib["Target"])
            )[1:]
            for relationship in self._listed("xl/_rels/workbook.xml.rels", "Relationships")
        }
        self.visible_sheets = {
            sheet.attrib["name"]: targets[
                next(sheet.get(key) for key in sheet.attrib if key[-3:] == "}id")
            ]
            for sheet in self._listed("xl/workbook.xml", "sheets")
            if sheet.get("state", "visible") == "visible"
        }
        self._strings: list[str] = []
        for item in self._children("xl/sharedStrings.xml", "sst"):
            self._strings.append(unescaped(text_of(item)))

    def rows(self, sheet: str, width: int) -> Iterator[Row]:
        """Yield a sheet's rows with their numbers. Cells beyond `width` may be left out."""
        member = self._archive.open(self._paths[self.visible_sheets[sheet].lower()])
        with io.TextIOWrapper(member, "utf-8") as xml:
            yield from xlsx_rows.read(xml, self._strings.__getitem__, width)

    def _listed(self, path: str, parent: str) -> Iterator[Element]:
        for count, child in enumerate(self._children(path, parent)):
            if count > _MAX_SHEETS:
                raise ParseError(f"{path} lists too much")
            yield child

    def _children(self, path: str, parent: str) -> Iterator[Element]:
        """Yield the children of `parent`, which is the root or an element right below it.

        Each is dropped from memory once it is read.
        """
        if path.lower() not in self._paths:
            return
        builder = TreeBuilder()
        document = builder.start("document", {})  # Gives access to the tree while it grows.
        parser = XMLParser(target=builder)
        found, pending = None, 0
        with self._archive.open(self._paths[path.lower()]) as file:
            while block := file.read(BLOCK_SIZE):
                pending += len(block)
                if pending > MAX_ELEMENT_SIZE or b"<!DOCTYPE" in block:
                    raise ParseError(f"no spreadsheet wrote {path}")
                parser.feed(block)
                if found is None:
                    near = (element for root in document for element in (root, *root))
                    found = next((element for element in near if name_of(element) == parent), None)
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
