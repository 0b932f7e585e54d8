"""Describes how a file was read, what the user can choose about that, and what must be asked."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, Self

from pydantic import BaseModel

from services.common.i18n import _
from services.common.refusals import Invalid

NO_COLUMN = "none"
ENCODINGS = {
    "utf_8": "UTF-8",
    "utf_16": "UTF-16",
    "cp1250": "Windows-1250",
    "iso8859_2": "ISO-8859-2",
    "cp1254": "Windows-1254",
    "cp1252": "Windows-1252",
    "cp852": "CP852",
    "cp857": "CP857",
}
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "none": "\0", "lines": ""}
"""With `none` a line is one cell that may be quoted. With `lines` even its quotes are kept."""

Question = Literal["column", "sheet", "separator", "day_first", "decimal_mark"]


class Choices(BaseModel):
    """The user's answers. Whatever is left out is worked out from the file."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    """The header's row, or 0 if the file has none."""
    hidden_rows: bool | None = None
    """Whether hidden rows are read."""
    currency: str | None = None
    """The currency to assume instead of the one that a title names."""
    day_first: bool | None = None
    decimal_mark: Literal[".", ","] | None = None
    """This and `day_first` count only where the column itself does not show it."""
    columns: dict[str, str] = {}
    """A header, a column's number from 1 or NO_COLUMN, by meaning, as a command takes them."""
    ignored: list[str] = []
    """The headers or numbers of columns that are not to be read."""
    header: str | None = None
    positions: dict[str, int] = {}
    """Every column that is read, as a preview gives them. It counts only for that `header`."""
    ties: dict[str, list[int]] = {}
    """The meanings that the user gave to several columns, which is asked about again."""
    own: dict[str, str] = {}
    """The answers to an importer's own questions, which are remembered with the columns."""

    @classmethod
    def placed(cls, titles: Sequence[str], positions: Mapping[str, int]) -> Self:
        """Return the choice of exactly these columns, in a file with these titles."""
        return cls(header=header_key(titles), positions=dict(positions))


def header_key(titles: Sequence[str]) -> str:
    """Return a hash by which a header is recognised again, and which keeps none of its text."""
    return hashlib.sha256(json.dumps(list(titles)).encode()).hexdigest()[:32]


class ShownColumn(BaseModel):
    position: int
    title: str
    samples: list[str]
    meaning: str | None


class Reading(BaseModel):
    """How a file was read, for the preview. Its samples may hold codes or personal data."""

    encodings: ClassVar[dict[str, str]] = ENCODINGS

    choices: Choices
    currency: str
    reads_hidden: bool
    first_rows: list[int]
    """The numbers of the rows that could be chosen as the header."""
    sheets: list[str]
    sheet: str | None
    encoding: str | None
    separator: str | None
    header_row: int
    header: str
    columns: list[ShownColumn]
    labels: dict[str, str]
    """What each meaning is called."""
    remarks: list[str]
    offers: list[str]
    """Which of `hidden_rows`, `currency`, `day_first` and `decimal_mark` matter for this file."""
    is_own_choice: bool
    """Whether the user has corrected or answered something, which is then worth remembering."""


class Ambiguous(Invalid):
    """A refusal of a file that may be sound, until the user says how to read it."""

    def __init__(self, message: str, asks: Question, reading: Reading, meaning: str = "") -> None:
        super().__init__(message)
        self.asks, self.reading, self.meaning = asks, reading, meaning


class BadRow(Invalid):
    def __init__(self, number: int, message: str) -> None:
        super().__init__(in_row(number, message))


def in_row(number: int, message: object) -> str:
    """Put the row's number before an error message."""
    return _("Row %(number)s: %(fault)s", number=number, fault=message)
