"""Tells a code from the words around it. No cell is judged alone: its neighbours count."""

import re
from collections import Counter
from collections.abc import Sequence

from services.common.i18n import _
from services.tables.sheets import AmbiguousFile, in_row

_WORD = re.compile(r"(?:^|[\s_./@])[^\W\d_]{3,}(?:$|[\s_.,:!/@])")
_FIGURE = re.compile(r"[0-9]{1,4}|\D{0,3}[0-9][0-9 .,]{0,20}([.,][0-9]{1,4}\D{0,4}| \D{1,3})")
_DATE = re.compile(r"(20\d\d[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]20\d\d)( [0-9:]+)?")
_REFERENCE = re.compile(r"\w+/\w+/\w+|\+[0-9 ]+")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_AS_X = {point: "x" for point in range(0x500) if chr(point).isalnum()}

Numbered = tuple[int, str]
"""A row's number, and the text in its column of codes."""


def shape(text: str) -> str:
    """Return the text with an x for every letter and digit."""
    return text.translate(_AS_X)


def has_substance(text: str) -> bool:
    """Return whether the text is more than a blank, a ruled line or a word for nothing."""
    nothing = ("n/a", "null", "none", "yok", "brak")
    return bool(_LETTER_OR_DIGIT.search(text)) and text.lower() not in nothing


def has_words(text: str) -> bool:
    return len(text) <= 500 and bool(_WORD.search(text))


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def is_figure(text: str) -> bool:
    """Return whether the text is a row number, an amount or a date."""
    return bool(_FIGURE.fullmatch(text)) or is_date(text)


def remarks(rows: Sequence[Numbered], *, has_header: bool) -> set[int]:
    """Return the rows that hold a title, a count or a remark, and no code. Raises where unsure."""
    wordy = {number for number, text in rows if has_words(text)}
    if len(wordy) * 2 > len(rows):  # Words are what these codes look like.
        return set()
    shapes = Counter(shape(text) for number, text in rows if number not in wordy)

    def is_odd(number: int, text: str) -> bool:
        if number in wordy:
            return shape(text) not in shapes
        is_count = text == str(len(rows) - 1) and len(rows) > 2
        is_label = is_count or is_date(text) or bool(_REFERENCE.fullmatch(text))
        return is_label and shapes[shape(text)] == 1 and len(shapes) > 1

    found = {n for n, text in rows if n in wordy and _is_prose(text) and is_odd(n, text)}
    first = next((at for at, row in enumerate(rows) if not is_odd(*row)), 0)
    last = next((at for at in reversed(range(len(rows))) if not is_odd(*rows[at])), len(rows) - 1)
    if not has_header:
        stands_apart = first > 0 and rows[first][0] > rows[first - 1][0] + 1
        for number, text in rows[:first]:
            if text.isalpha() and text.isupper() and not stands_apart:
                message = _(
                    "it is unlike the others, and could be a title or a code. "
                    'Remove it, or put a row that says "code" above the first code.'
                )
                raise AmbiguousFile(in_row(number, message), "lines")
            found.add(number)
    for at in range(last + 1, len(rows)):
        if rows[at][0] > rows[last][0] + at - last or rows[at][1].isdecimal():
            found.add(rows[at][0])
    return found


def _is_prose(text: str) -> bool:
    return " " in text and not text.isupper()


def unusual(rows: Sequence[Numbered]) -> list[int]:
    """Return the rows whose code has another shape than the one that nine codes in ten share."""
    shapes = [shape(text) for _number, text in rows]
    [(usual, count)] = Counter(shapes).most_common(1)
    if count < 0.9 * len(rows):
        return []
    return [
        number
        for (number, _text), own_shape in zip(rows, shapes, strict=True)
        if own_shape != usual
    ]
