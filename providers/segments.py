"""Counts the SMS segments that a text takes, in plain GSM-7 or UCS-2 (3GPP TS 23.038)."""

import re
import string
import unicodedata
from dataclasses import dataclass

_ONE_SEPTET = frozenset(
    string.ascii_letters
    + string.digits
    + " \n\r@£$¥èéùìòÇØøÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ!\"#¤%&'()*+,-./:;<=>?¡ÄÖÑÜ§¿äöñüà"
)
_TWO_SEPTETS = frozenset("^{}\\[~]|€\f")
_GSM_7 = _ONE_SEPTET | _TWO_SEPTETS

_FLAG = r"[\U0001F1E6-\U0001F1FF]{2}"
# After the picture come its variation selector, its skin tone, or the tags of a region's flag.
_EMOJI = r"[\u2190-\u2BFF\U0001F300-\U0001FAFF][\uFE0F\U0001F3FB-\U0001F3FF\U000E0020-\U000E007F]*"
_EMOJI_OR_LETTER = re.compile(rf"{_FLAG}|{_EMOJI}(?:\u200D{_EMOJI})*|.", re.DOTALL)


@dataclass(frozen=True)
class Size:
    segments: int
    room: int
    """The plain letters that the last segment still takes."""
    dear: str
    """The characters that force the whole text into the shorter segments of UCS-2, each once."""


def measure(text: str, *, lacking: str = "", whole_clusters: bool = False) -> Size:
    """Count a text's segments. `lacking` has the characters that a provider omits from GSM-7.

    With `whole_clusters`, what is shown as one character, such as a flag, stays in one segment.
    """
    dear = "".join(
        letter for letter in dict.fromkeys(text) if letter not in _GSM_7 or letter in lacking
    )
    if dear:
        alone, in_a_series = 70, 67
        pieces = _clusters(text, in_a_series) if whole_clusters else text
        sizes = [units(piece) for piece in pieces]
    else:
        alone, in_a_series = 160, 153
        sizes = [1 + (letter in _TWO_SEPTETS) for letter in text]
    if sum(sizes) <= alone:
        return Size(1, alone - sum(sizes), dear)
    # Not a division: a character of two units is never split between segments.
    segments, room = 0, 0
    for size in sizes:
        if size > room:
            segments, room = segments + 1, in_a_series
        room -= size
    return Size(segments, room, dear)


def units(piece: str) -> int:
    """Return the text's length in UTF-16 code units."""
    return sum(1 + (ord(letter) > 0xFFFF) for letter in piece)


def _clusters(text: str, most_units: int) -> list[str]:
    """Split a text into the pieces that are shown as one character.

    Each is a letter with its marks, a flag, or an emoji with its skin tone and those joined to it.
    """
    clusters: list[str] = []
    for piece in _EMOJI_OR_LETTER.findall(text):
        is_mark = unicodedata.category(piece[0]).startswith("M")
        if clusters and is_mark and units(clusters[-1] + piece) <= most_units:
            clusters[-1] += piece
        else:
            clusters += [piece] if units(piece) <= most_units else piece
    return clusters
