"""Streams a CSV or XLSX table too large for memory, as the rows that `sheets` describes."""

import csv
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO
from xml.etree.ElementTree import ParseError

from services.tables import sheets, xlsx_reader
from services.tables.sheets import Row, Sheet

MAX_BYTES = 1_500_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1000
MAX_PACKING_RATIO = 100

_BLOCK_BYTES = 2**20
_POLISH_PAGE = "cp1250"
_TURKISH_LETTERS = str.maketrans("ĞİŞğış".encode("cp1254").decode(_POLISH_PAGE), "ĞİŞğış")
"""The Polish code page lacks only these, and has no Polish letter there. So it reads both."""


def read(file: BinaryIO) -> list[Sheet]:
    """Return the file's sheets, whose rows differ in length. The file must stay open for them."""
    size = file.seek(0, io.SEEK_END)
    if size > MAX_BYTES:
        raise sheets.too_large(MAX_BYTES)
    file.seek(0)
    start = file.read(_BLOCK_BYTES)
    sheets.refuse_if_old_workbook(start)
    if sheets.is_workbook(start):
        with _as_damage():
            archive = zipfile.ZipFile(file)
            plausible = max(sheets.MAX_BYTES, size * MAX_PACKING_RATIO)
            sheets.refuse_if_unpacks_to_over(min(MAX_BYTES, plausible), archive)
            book = xlsx_reader.Workbook(archive)
        found = [Sheet(name, _sheet_rows(book, name)) for name in book.visible_sheets]
    else:
        _refuse_if_too_many_lines(file)
        found = [Sheet(None, _text_rows(file, start))]
    return [Sheet(sheet.name, sheets.tidied(sheet.rows, MAX_ROWS, MAX_COLUMNS)) for sheet in found]


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (*sheets.BROKEN_ZIP, ParseError, LookupError, StopIteration) as error:
        raise sheets.damaged() from error


def _sheet_rows(book: xlsx_reader.Workbook, name: str) -> Iterator[Row]:
    with _as_damage():
        yield from book.rows(name, MAX_COLUMNS)


def _refuse_if_too_many_lines(file: BinaryIO) -> None:
    """Refuse a file of too many lines at once, unless quotes may give a row several lines."""
    file.seek(0)
    lines = 0
    while (block := file.read(_BLOCK_BYTES)) and b'"' not in block:
        lines += block.count(b"\n")
        if lines > MAX_ROWS + sheets.HEAD_ROWS:
            raise sheets.too_many_rows(MAX_ROWS)


def _text_rows(file: BinaryIO, start: bytes) -> Iterator[Row]:
    end = len(start)
    while end > _BLOCK_BYTES - 1000 and start[end - 1] > 127:
        end -= 2  # Not in the middle of a character.
    sample, encoding = sheets.decoded(start[:end], _POLISH_PAGE)
    file.seek(0)
    codec = encoding.replace("utf_8", "utf_8_sig")
    with io.TextIOWrapper(file, codec, errors="backslashreplace", newline="") as text:
        lines = _lines(text)
        if encoding == _POLISH_PAGE:
            lines = (line.translate(_TURKISH_LETTERS) for line in lines)
        yield from sheets.csv_rows(lines, _separator(sample[: sheets.SAMPLE_CHARACTERS]))


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(_BLOCK_BYTES):
        if len(line) == _BLOCK_BYTES:
            raise csv.Error
        if "\0" in line:
            raise sheets.not_text()
        yield line


def _separator(sample: str) -> str:
    """Guess the separator. A mark that the header lacks only parts the values within a cell."""
    mark, lines = sheets.separator_of(sample), sheets.unquoted_lines(sample)
    first = next((at for at, line in enumerate(lines) if mark in line), 0)
    commas = {line.count(",") for line in lines[first - 1 : first + 2]} if first else {0}
    return "," if len(commas) == 1 and commas != {0} else mark
