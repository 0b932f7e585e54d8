"""Defines a sheet as every format gives it, and the limits on a file's size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from services.common import formats
from services.common.i18n import _
from services.common.refusals import Invalid
from services.tables.cells import Cell

HEAD_ROWS = 60
"""How many rows are searched for the header. They are allowed on top of a limit of rows."""
BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b\u200e\u200f\x1a"
ZIP_START, OLE_START = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Line = tuple[int, list[Cell]]
"""A row's number as the user sees it, and its cells, whose text is stripped."""
Merged = dict[int, tuple[int, Cell]]
"""By position, the first row and the value of each merged cell that reaches down into a row."""


@dataclass
class Grid:
    name: str | None
    lines: Callable[[], Iterator[Line]]
    """Starts a new pass over the rows that are not empty."""
    is_hidden: bool = False
    hidden_rows: set[int] = field(default_factory=set)
    merged: dict[int, Merged] = field(default_factory=dict)
    encoding: str | None = None
    separator: str | None = None


def is_workbook(start: bytes) -> bool:
    return start.startswith((ZIP_START, OLE_START))


def too_large(most: int) -> Invalid:
    megabytes = most // (2**20 if most % 2**20 == 0 else 10**6)
    return Invalid(_("The file is larger than %(most)s MB. Split it.", most=megabytes))


def too_many_rows(most: int) -> Invalid:
    return Invalid(_("The file has more than %(most)s rows. Split it.", most=formats.number(most)))
