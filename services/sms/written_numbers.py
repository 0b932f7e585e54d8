"""Finds the phone numbers on a line or in a cell, as people and spreadsheets write them."""

import re

from services.tables.cells import Cell

LONGEST_ENTRY = 60
PIECE = re.compile(r"[0-9],[0-9]+[Ee]\+[0-9]+|[^,;|]+")

_PLAIN = re.compile(r"\+?[0-9](?: ?[0-9]){8,12}")
"""The fast path: one number and nothing else."""
_SHORTENED = re.compile(r"\+?[0-9]+([.,][0-9]+)?E\+[0-9]+", re.IGNORECASE)
_WITH_EXPONENT = re.compile(r"([1-9])[.,]([0-9]+)E\+?([0-9]{1,2})", re.IGNORECASE)
_NUMBERING = re.compile(r"^[1-9][0-9]{0,4}[.)] (?=(\D*\d){9})")
_DATE = re.compile(r"[0-9]{4}([-./])[0-9]{2}\1[0-9]{2}|[0-9]{1,2}([-./])[0-9]{1,2}\2[0-9]{4}")
_NAMED = re.compile(r"([^\d+]*?[\s:<])?(?P<number>[+(\d][\d\s().+/-]{5,28}\d)([\s>]\D*)?")
_BETWEEN_NUMBERS = re.compile(
    r"[/\\&]| [-–—] "
    r"| (?=(?:or|and|ve|veya|i|lub|albo|oraz|tel|mobile|gsm|cep|kom|home|work|ev|iş|dom|praca)\b)",
    re.IGNORECASE,
)
_MARKS = " -–—/\\&"


def on_line(line: str) -> list[str]:
    """Return the entries on a line, without the names beside its numbers.

    A line without a number is kept, so that it is reported as skipped.
    """
    if _PLAIN.fullmatch(line):
        return [line]
    pieces: list[str] = []
    cut = _NUMBERING.sub("", tidied(re.sub("[\t\r\n]", ";", line)))
    for piece in PIECE.findall(re.sub(r" (?=\(?\+)", ";", cut)):
        pieces += _apart(piece)
    with_digits = [_without_name(piece) for piece in pieces if re.search(r"\d", piece)]
    entries = with_digits or ([line] if any(map(str.isalpha, line)) else [])
    return [tidied(entry)[:LONGEST_ENTRY] for entry in entries]


def holds_number(cell: Cell) -> bool:
    """Return whether a cell has a number, or what may be several that cannot be told apart."""
    text = str(cell)[:200]
    if (digits := _digits(text)) > 17 and not re.search(r"[^\W\d]|:", text):
        return True
    return digits > 2 and any(map(is_like_a_number, on_line(text)))


def is_shortened(entry: str) -> bool:
    """Return whether a spreadsheet has turned a number into 4.85E+10, losing its last digits."""
    return bool(_SHORTENED.fullmatch(entry))


def is_like_a_number(text: str) -> bool:
    if len(text) > LONGEST_ENTRY:
        return False
    if is_shortened(text):
        return True
    is_only_digits = not any(map(str.isalpha, text)) and not _DATE.match(text)
    return is_only_digits and 7 <= _digits(text) <= 17


def is_words(text: str) -> bool:
    return _digits(text) * 2 <= len(text)


def tidied(cell: str) -> str:
    """Strip what exports add: an apostrophe, thousands marks, decimals or a harmless exponent."""
    text = " ".join(cell.split()).strip("'\"")
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3}){2,4}(\.00?)?", text):
        text = text.replace(",", "")
    elif (match := _WITH_EXPONENT.fullmatch(text)) and len(match[2]) == int(match[3]):
        return match[1] + match[2]
    return re.sub(r"^(\+?[0-9]{7,})[.,]00?$", r"\1", text)


def _apart(piece: str) -> list[str]:
    """Split a piece into the numbers that it holds, if each part is a whole one."""
    words = piece.split()
    if all(map(is_like_a_number, words)):
        return words
    if _digits(piece) < 18:
        # Joined, "601234567 / 68" would be a number in Malaysia.
        first, *endings = piece.split("/")
        is_whole = _digits(first) >= 9 and not re.match(r"\D*(\+|00)", first)
        return [first, *endings] if is_whole else [piece]
    parts = [_without_name(part) for part in _BETWEEN_NUMBERS.split(piece) if _digits(part)]
    if all(is_like_a_number(part) and _digits(part) >= 9 for part in parts):
        return parts
    # Where the same marks stand within the numbers and between them, their length must tell.
    for length in range(9, 14) if len(piece) <= 200 else ():
        parts = re.findall(rf"(?:\D*\d){{{length}}}(?!\d)", piece)
        if "".join(parts) == piece.rstrip(_MARKS) and all(map(is_like_a_number, parts)):
            return parts
    return [piece]


def _without_name(piece: str) -> str:
    piece = piece.strip(_MARKS)
    named = _NAMED.fullmatch(piece) if len(piece) <= 200 else None
    return named["number"] if named and is_like_a_number(named["number"]) else piece


def _digits(text: str) -> int:
    return sum(map(str.isdigit, text))
