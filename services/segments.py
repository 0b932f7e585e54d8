"""How many SMS segments a text takes, in plain GSM-7 or UCS-2 (3GPP TS 23.038)."""

import string

_ONE_SEPTET = frozenset(
    string.ascii_letters
    + string.digits
    + " \n\r@£$¥èéùìòÇØøÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ!\"#¤%&'()*+,-./:;<=>?¡ÄÖÑÜ§¿äöñüà"
)
_TWO_SEPTETS = frozenset("^{}\\[~]|€\f")


def count_segments(text: str) -> int:
    if set(text) <= _ONE_SEPTET | _TWO_SEPTETS:
        sizes, alone, in_a_series = [1 + (letter in _TWO_SEPTETS) for letter in text], 160, 153
    else:
        sizes, alone, in_a_series = [1 + (ord(letter) > 0xFFFF) for letter in text], 70, 67
    if sum(sizes) <= alone:
        return 1
    # Not a division: a character of two units is never split between segments.
    segments, room = 0, 0
    for size in sizes:
        if size > room:
            segments, room = segments + 1, in_a_series
        room -= size
    return segments
