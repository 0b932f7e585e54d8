"""Chooses Netgsm's encoding for a text, and counts the segments that it charges for."""

from dataclasses import dataclass
from math import ceil

from providers import segments

MAX_SEGMENTS = 6
NAME_COSTS = 5
"""The characters of the code that operators add to whatever is sent under a sender name."""

_COUNT_TWICE = frozenset("çğışĞİŞ")
# Although GSM-7 has these five, Netgsm promises to keep them only in its Turkish encoding.
_TURKISH_LETTERS = _COUNT_TWICE | frozenset("öüÇÖÜ")


@dataclass(frozen=True)
class Encoding:
    name: str
    alone: int
    in_a_series: int
    longest: int


DEFAULT = Encoding("DEFAULT", 160, 153, 917)
TURKISH = Encoding("TURKISH", 155, 148, 888)
UNICODE = Encoding("UNICODE", 70, 66, 396)


def encoding(text: str) -> Encoding:
    """Return the cheapest encoding that changes no character."""
    if _dear(text):
        return UNICODE
    return DEFAULT if _TURKISH_LETTERS.isdisjoint(text) else TURKISH


def measure(text: str, *, under_a_name: bool) -> segments.Size:
    chosen = encoding(text)
    length = segments.units(text) + NAME_COSTS * under_a_name
    if chosen is TURKISH:
        length += sum(letter in _COUNT_TWICE for letter in text)
    if length <= chosen.alone:
        return segments.Size(1, chosen.alone - length, _dear(text))
    count = ceil(length / chosen.in_a_series)
    if length > chosen.longest:
        return segments.Size(max(count, MAX_SEGMENTS + 1), 0, _dear(text))
    room = min(count * chosen.in_a_series, chosen.longest) - length
    return segments.Size(count, room, _dear(text))


def _dear(text: str) -> str:
    return "".join(
        letter for letter in segments.measure(text).dear if letter not in _TURKISH_LETTERS
    )
