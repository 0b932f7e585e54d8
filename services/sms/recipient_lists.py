"""Reads the recipients in a pasted text or a file, as written. A quote then checks each one."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from services.common import formats, phones
from services.common.i18n import _, current_language
from services.common.refusals import Invalid
from services.sms import senders
from services.sms.sms_quotes import MAX_RECIPIENTS
from services.tables import sheets
from services.tables.sheets import HEAD_ROWS, MAX_COLUMNS, Row, cell_text
from tenants.scope import current_tenant

MAX_BYTES = 5_000_000
LONGEST_ENTRY = 60
SAMPLE_NUMBERS = 50
ROWS_NAMED = 10

# Words in a header, without accents, the best first: a sheet may have a mobile and a fixed line.
_HEADERS = (
    re.compile(r"mobil|\bcell|gsm|msisdn|\bsms|\bcep|kom.rk|\bkom\b"),
    re.compile(r"phone|telefon|\btel\b"),
    re.compile(r"^(number|numbers|numara|numaralar|numer|numery|to|recipients?|alici|odbiorca)$"),
)
_SHORTENED = re.compile(r"\+?[0-9]+([.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)
_WITH_EXPONENT = re.compile(r"([1-9])[.,]([0-9]+)E\+?([0-9]{1,2})", re.IGNORECASE)
_NUMBERING = re.compile(r"^[1-9][0-9]{0,4}[.)] (?=(\D*\d){9})")
_DATE = re.compile(r"[0-9]{4}([-./])[0-9]{2}\1[0-9]{2}|[0-9]{1,2}([-./])[0-9]{1,2}\2[0-9]{4}")
_NAMED = re.compile(r"([^\d+]*?[\s:<])?(?P<number>[+(\d][\d\s().+/-]{5,28}\d)([\s>]\D*)?")
_PIECE = re.compile(r"[0-9],[0-9]+[Ee]\+[0-9]+|[^,;|]+")

Table = Sequence[tuple[int, list[str]]]


@dataclass
class Listed:
    entries: list[str]
    remarks: list[str] = field(default_factory=list)
    """How a table was read, for the sender to check."""


def is_shortened(entry: str) -> bool:
    """Return whether a spreadsheet has turned a number into 4.85E+10, losing its last digits."""
    return bool(_SHORTENED.fullmatch(entry))


def pasted(text: str) -> Listed:
    """Read numbers on lines or between commas, or rows that were copied from a spreadsheet."""
    lines = [line for raw_line in text.splitlines() if (line := raw_line.strip())]
    _refuse_if_over(len(lines) - HEAD_ROWS)
    has_header = any(
        _rank(piece) is not None for piece in _PIECE.findall(lines[0] if lines else "")
    )
    if len(lines) > 1 and ("\t" in text or has_header):
        [sheet] = sheets.read(text.encode(), code_page="utf_8")
        if listed := _column(_table(list(sheet.rows))):
            return listed
    return _on_lines(lines)


def uploaded(data: bytes) -> Listed:
    """Read the recipients in a TXT, CSV or XLSX file."""
    if len(data) > MAX_BYTES:
        raise Invalid(_("The file is larger than %(most)s MB. Split it.", most=MAX_BYTES // 10**6))
    tables, is_text = _tables(data, whole_lines=False), not sheets.is_workbook(data)
    if is_text and any(map(_runs_across, tables.values())):
        return _as_lines(data)
    found = {name: listed for name, table in tables.items() if (listed := _column(table))}
    if len(found) > 1:
        raise Invalid(
            _(
                "Several sheets hold phone numbers: %(names)s. Keep one of them.",
                names=", ".join(f"“{name}”" for name in found),
            )
        )
    if found:
        return next(iter(found.values()))
    if is_text and any(map(_is_like_a_number, (lines := _as_lines(data)).entries)):
        return lines
    raise Invalid(_("The file has no column of phone numbers."))


def _as_lines(data: bytes) -> Listed:
    lines = [
        line for table in _tables(data, whole_lines=True).values() for _number, [line] in table
    ]
    _refuse_if_over(len(lines) - HEAD_ROWS)
    return _on_lines(lines)


def _tables(data: bytes, *, whole_lines: bool) -> dict[str | None, Table]:
    opened = sheets.open_sheets(data, current_tenant().currency, current_language(), whole_lines)
    most = MAX_RECIPIENTS + HEAD_ROWS + 1
    return {
        sheet.name: _table([*head, *itertools.islice(sheet.rows, most - len(head))])
        for sheet, head in opened
    }


def _table(rows: Sequence[Row]) -> Table:
    table = [(number, [_tidied(cell_text(cell)) for cell in cells]) for number, cells in rows]
    for _number, cells in table:
        # A comma in 4,85E+10 splits it, in a file that has no other separator.
        if len(cells) == 2 and len(cells[0]) == 1 and is_shortened(",".join(cells)):
            cells[:] = [",".join(cells)]
    return table


def _tidied(cell: str) -> str:
    """Strip what exports add: an apostrophe, thousands marks, decimals or a harmless exponent."""
    text = " ".join(cell.split()).strip("'\"")
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3}){2,4}(\.00?)?", text):
        text = text.replace(",", "")
    elif (match := _WITH_EXPONENT.fullmatch(text)) and len(match[2]) == int(match[3]):
        return match[1] + match[2]
    return re.sub(r"^(\+?[0-9]{7,})[.,]00?$", r"\1", text)


def _runs_across(table: Table) -> bool:
    """Return whether the table is really a list with commas in the place of line ends."""
    widest = [cell for cell in max((cells for _number, cells in table), key=len) if cell]
    is_too_wide = len(widest) >= MAX_COLUMNS - 1
    return (len(table) == 1 or is_too_wide) and sum(map(_is_like_a_number, widest)) * 2 > len(
        widest
    )


def _on_lines(lines: Sequence[str]) -> Listed:
    found = (entry for line in lines for entry in _on_line(line))
    entries = list(itertools.islice(found, MAX_RECIPIENTS + 1))
    _refuse_if_over(len(entries))
    return Listed(entries)


def _on_line(line: str) -> list[str]:
    """Return the entries on a line, without the names beside its numbers.

    A line without a number is kept, so that it is reported as skipped.
    """
    pieces: list[str] = []
    cut = _NUMBERING.sub("", _tidied(line.replace("\t", ";")))
    for piece in _PIECE.findall(cut.replace(" +", ";+")):
        words = piece.split()
        pieces += words if all(map(_is_like_a_number, words)) else [piece]
    with_digits = [_without_name(piece) for piece in pieces if re.search(r"\d", piece)]
    entries = with_digits or ([line] if any(map(str.isalpha, line)) else [])
    return [_tidied(entry)[:LONGEST_ENTRY] for entry in entries]


def _without_name(piece: str) -> str:
    named = _NAMED.fullmatch(piece.strip())
    return named["number"] if named and _is_like_a_number(named["number"]) else piece


def _is_like_a_number(text: str) -> bool:
    if len(text) > LONGEST_ENTRY:
        return False
    if is_shortened(text):
        return True
    is_only_digits = not any(map(str.isalpha, text)) and not _DATE.match(text)
    return is_only_digits and 7 <= sum(map(str.isdigit, text)) <= 17


def _rank(cell: str) -> int | None:
    """Return how well a header fits the column of recipients: 0 is best, and None is no fit."""
    words = " ".join(re.findall(r"[^\W_]+", formats.folded(cell[:LONGEST_ENTRY])))
    if sum(map(str.isdigit, words)) > 3:
        return None
    return next((rank for rank, names in enumerate(_HEADERS) if names.search(words)), None)


def _column(table: Table) -> Listed | None:
    """Find and read the table's column of phone numbers. Return None if it has none."""
    numbers: dict[int, list[str]] = {}
    for _number, cells in table:
        for position, cell in enumerate(cells):
            if _is_like_a_number(cell):
                numbers.setdefault(position, []).append(cell)
    # A title may be the one word "Phones", so the fuller row wins. Of equals, the first.
    header_row, header = max(
        (row for row in table[:HEAD_ROWS] if _ranks(row[1], numbers)),
        key=lambda row: sum(map(bool, row[1])),
        default=(0, []),
    )
    ranks = _ranks(header, numbers)
    best = [column for column in ranks if ranks[column] == min(ranks.values())] or _likeliest(
        numbers
    )
    if not best:
        return None
    names = [header[column][:LONGEST_ENTRY] if header else numbers[column][0] for column in best]
    if len(best) > 1:
        raise Invalid(
            _(
                "Several columns could hold the recipients: %(names)s. "
                "Head the right one “mobile”, or remove the others.",
                names=", ".join(f"“{name}”" for name in names[:5]),
            )
        )
    _refuse_if_over(len(table) - HEAD_ROWS)
    listed = _read(table, best[0], header_row)
    if any(len(cells) > 1 for _number, cells in table):
        said = (
            _("The numbers were read from the column “%(name)s”.", name=names[0])
            if header
            else _("The numbers were read from column %(number)s.", number=best[0] + 1)
        )
        listed.remarks.insert(0, said)
    return listed


def _ranks(cells: Sequence[str], numbers: dict[int, list[str]]) -> dict[int, int]:
    """Return the rank of each column of numbers that this row heads as phone numbers."""
    if any(map(_is_like_a_number, cells)):
        return {}
    ranks = {position: _rank(cell) for position, cell in enumerate(cells) if position in numbers}
    return {position: rank for position, rank in ranks.items() if rank is not None}


def _likeliest(numbers: dict[int, list[str]]) -> list[int]:
    """Return the columns most likely to hold the recipients, in a table without a header.

    It counts the numbers that can be dialled, since a tax number has as many digits as a phone's.
    """
    country = senders.home_country()
    dialled = {
        position: sum(
            is_shortened(cell) or bool(phones.parse_recipient(cell, country))
            for cell in cells[:SAMPLE_NUMBERS]
        )
        for position, cells in numbers.items()
    }
    most = max(dialled.values(), default=0)
    return [position for position, count in sorted(dialled.items()) if count * 2 >= most]


def _read(table: Table, position: int, header_row: int) -> Listed:
    entries: list[str] = []
    empty, shortened, headings = [], [], []
    for number, cells in table:
        cell = cells[position] if position < len(cells) else ""
        found = _on_line(cell)
        is_title = number <= header_row if header_row else not entries and _is_words(cell)
        if is_title and not any(map(_is_like_a_number, [cell] if header_row else found)):
            # The header of a table is named as its column.
            if cell and not (number == header_row and len(cells) > 1):
                headings.append(f"“{cell[:LONGEST_ENTRY]}”")
            continue
        entries += found
        if not found:
            empty.append(number)
        elif is_shortened(cell):
            shortened.append(number)
    _refuse_if_over(len(entries))
    listed = Listed(entries)
    if shortened:
        listed.remarks.append(
            _(
                "A spreadsheet has shortened the number in these rows: %(rows)s. "
                "Format the column as text, and fill it in again.",
                rows=_first_few(shortened),
            )
        )
    if empty:
        listed.remarks.append(_("These rows have no number: %(rows)s.", rows=_first_few(empty)))
    if headings:
        said = _("Taken for a heading, and left out: %(words)s.", words=_first_few(headings))
        listed.remarks.append(said)
    return listed


def _is_words(cell: str) -> bool:
    return sum(map(str.isdigit, cell)) * 2 <= len(cell)


def _first_few(rows: Sequence[int | str]) -> str:
    named = ", ".join(map(str, rows[:ROWS_NAMED]))
    return f"{named} … ({formats.number(len(rows))})" if len(rows) > ROWS_NAMED else named


def _refuse_if_over(count: int) -> None:
    if count > MAX_RECIPIENTS:
        raise Invalid(
            _(
                "The list has more than %(most)s recipients. Split it.",
                most=formats.number(MAX_RECIPIENTS),
            )
        )
