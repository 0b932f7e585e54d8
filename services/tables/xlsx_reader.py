"""The cells of an XLSX workbook too large for `sheets.read`, a row at a time.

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
from services.tables.packed_texts import PackedTexts
from services.tables.sheets import Row
from services.tables.xlsx_rows import BLOCK_SIZE, MAX_ELEMENT_SIZE, name_of, text_of, unescaped

_MAX_SHEETS = 70_000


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
            self._strings.append(unescaped(text_of(item)))

    def rows(self, sheet: str, width: int) -> Iterator[Row]:
        """Each with its number. Cells that lie beyond `width` may be left out."""
        member = self._archive.open(self._paths[self.visible_sheets[sheet].lower()])
        with io.TextIOWrapper(member, "utf-8") as xml:
            yield from xlsx_rows.read(xml, self._strings.__getitem__, width)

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
            while block := file.read(BLOCK_SIZE):
                pending += len(block)
                if pending > MAX_ELEMENT_SIZE or b"<!DOCTYPE" in block:
                    raise ParseError(f"no spreadsheet wrote {path}")
                parser.feed(block)
                if found is None:
                    near = (it for root in document for it in (root, *root))
                    found = next((it for it in near if name_of(it) == parent), None)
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
