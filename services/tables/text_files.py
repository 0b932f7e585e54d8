"""Turns bytes into text, and streams CSV or plain text as rows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, BinaryIO, TextIO

import chardet

from services.common import shop_settings
from services.common.i18n import _, current_language
from services.common.refusals import Invalid
from services.tables import grids
from services.tables.grids import BLANKS, Grid, Line
from services.tables.table_choices import SEPARATORS, BadRow
from tenants.scope import has_tenant

_BLOCK = 2**20
_LONGEST_LINE = 8 * _BLOCK
_WIDE, _MOST_WIDE_CELLS = 1000, 1_000_000
"""Rows of over a thousand cells share a limit, since a table's first rows stay in memory."""
_ASCII = bytes(range(1, 128))
_POLISH, _TURKISH = ("cp1250", "iso8859_2"), ("cp1254",)
_CODE_PAGES = {"PLN": _POLISH, "pl": _POLISH, "TRY": _TURKISH, "tr": _TURKISH}


def encoding_of(file: BinaryIO, currency: str = "", also: Sequence[str] = ()) -> str:
    """Return the encoding that chardet finds in the lines that are not ASCII.

    A few letters say little, so the shop's language and currency and the user's language name the
    candidates. Lines with the same letters count once, or a repeated name would outvote the header.
    """
    file.seek(0)
    lines = iter(partial(file.readline, 2**15), b"")
    telling: dict[bytes, bytes] = {}
    for line in islice((line for line in lines if 0 in line or not line.isascii()), 1000):
        telling.setdefault(line.translate(None, _ASCII), line)
    sample = b"".join(telling.values())
    hints = shop_settings.current().language if has_tenant() else "", currency, current_language()
    local = [page for hint in hints for page in _CODE_PAGES.get(hint, ())]
    pages = local or ["cp1252", *_POLISH, *_TURKISH]
    found = chardet.detect(
        sample,
        max_bytes=len(sample) + 1,
        include_encodings=["utf_8", "utf_16", "utf_16_le", *pages, *also],
        no_match_encoding=pages[0],
        compat_names=False,
    )
    return (found["encoding"] or "utf-8").replace("-", "_").removesuffix("_le")


class _Pass(io.RawIOBase):
    """A view of a file with a position of its own, so that two passes can overlap."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def text_of(file: BinaryIO, encoding: str) -> io.TextIOWrapper:
    """Open a file as text. A byte that the encoding lacks becomes U+FFFD."""
    raw = io.BufferedReader(_Pass(file), _BLOCK // 16)
    if encoding == "utf_16" and raw.peek(2)[:2] not in (b"\xff\xfe", b"\xfe\xff"):
        encoding = "utf_16_le"
    return io.TextIOWrapper(raw, encoding.replace("utf_8", "utf_8_sig"), "replace", newline="")


def grid(file: BinaryIO, encoding: str, separator: str | None, most_rows: int) -> Grid:
    """Return a text file as a sheet. The file must stay open for its rows."""
    file.seek(0)
    count = 0
    # Too many lines are refused at once, unless quotes may give a row several lines.
    while (block := file.read(_BLOCK)) and b'"' not in block and encoding != "utf_16":
        if (count := count + block.count(b"\n")) > most_rows + grids.HEAD_ROWS:
            raise grids.too_many_rows(most_rows)
    separator = separator or _separator_of(text_of(file, encoding).read(8000))
    lines = partial(_rows, file, encoding, SEPARATORS[separator], most_rows)
    return Grid(None, lines, separator=separator)


def unwrapped(grid: Grid) -> Grid | None:
    """Return the table within a file whose rows are each quoted as one cell, if it is such a file.

    A spreadsheet saves a file so after opening it with the wrong separator.
    """
    head = [found for _number, found in islice(grid.lines(), grids.HEAD_ROWS)]
    lone = [str(found[0]) for found in head if not any(found[1:])]
    name = _separator_of("\n".join(lone))
    if name == "none" or sum(SEPARATORS[name] in text for text in lone) * 2 < len(head):
        return None

    def lines() -> Iterator[Line]:
        for number, found in grid.lines():
            if not any(found[1:]):
                try:
                    [texts] = _records(io.StringIO(str(found[0])), SEPARATORS[name])
                except (csv.Error, ValueError):
                    raise BadRow(number, _("a quote is left open or a cell is too long.")) from None
                found = _cells(texts, SEPARATORS[name])
            if any(found):
                yield number, found

    return replace(grid, lines=lines, separator=name)


def _separator_of(sample: str) -> str:
    """Guess the separator. The comma is last, since Turkish and Polish amounts have one too."""
    sample = re.sub('"[^"]*"', "x", sample)
    if not re.search(r"[^\s,;][ \t]*\t *[^\s,;]", sample):
        sample = sample.replace("\t", "")  # They only indent a line, or pad a cell.
    lines = list(filter(str.strip, sample.splitlines()))
    names = ("none", "tab", "semicolon", "bar", "comma")
    counts = {name: sum(SEPARATORS[name] in line for line in lines) for name in names}
    common = (name for name in names if counts[name] * 2 >= len(lines))
    name = next(common, max(names, key=counts.__getitem__))
    # A mark that the header lacks only parts the values within a cell.
    first = next((at for at, line in enumerate(lines) if SEPARATORS[name] in line), 0)
    commas = {line.count(",") for line in lines[first - 1 : first + 2]} if first else {0}
    return "comma" if len(commas) == 1 and commas != {0} else name


def _rows(file: BinaryIO, encoding: str, separator: str, most: int) -> Iterator[Line]:
    text, number, wide_cells = text_of(file, encoding), 0, 0
    records = _records(text, separator) if separator else ([line] for line in _lines(text, []))
    try:
        for number, texts in enumerate(records, start=1):
            if len(texts) > _WIDE:
                while len(texts) > _WIDE and not texts[-1]:
                    texts.pop()
                wide_cells += len(texts) - _WIDE
                if wide_cells > _MOST_WIDE_CELLS:
                    raise BadRow(number, _("it has too many cells. Is the separator right?"))
            cells = _cells(texts, separator)
            if number > most + grids.HEAD_ROWS:
                raise grids.too_many_rows(most)
            if any(cells):
                yield number, cells
    except csv.Error:
        raise BadRow(number + 1, _("a quote is left open or a cell is too long.")) from None


def _cells(texts: list[str], separator: str) -> list[Any]:
    # ="007" is how exports keep a spreadsheet from dropping the zeros.
    return [
        cell[2:-1] if separator and cell[:2] == '="' and cell[-1] == '"' else cell
        for raw in texts
        for cell in [raw.strip(BLANKS)]
    ]


def _records(text: TextIO, separator: str) -> Iterator[list[str]]:
    """Parse CSV. Text may follow a closed quote, as in `"ABC" Ltd`, if the row is one line.

    Only that line is read leniently, since an open quote would swallow the rows below it.
    """
    taken: list[str] = []
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    strict = reader(_lines(text, taken), strict=True)
    while True:
        taken.clear()
        try:
            yield next(strict)
        except StopIteration:
            return
        except csv.Error:
            record = next(reader([taken[0].rstrip("\r\n") + "\n"]))
            if len(taken) > 1 or record[-1].endswith("\n"):
                raise
            yield record


def _lines(text: TextIO, taken: list[str]) -> Iterator[str]:
    """Yield the lines, and note in `taken` the first two since it was cleared."""
    while line := text.readline(_LONGEST_LINE):
        if "\0" in line or len(line) == _LONGEST_LINE:
            raise _not_text()
        if len(taken) < 2:
            taken.append(line)
        yield line


def _not_text() -> Invalid:
    return Invalid(_("The file is not text or XLSX. Save it as CSV in UTF-8."))
