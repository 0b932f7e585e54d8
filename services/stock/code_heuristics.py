"""Tells codes from the lines around them. No line is judged alone: the others count."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from services.common.formats import folded
from services.stock.code_parts import main_part

PLAIN = re.compile(r"(?=[^0-9]*[0-9])(?!20..-..-..$|..-..-20..$)[A-Za-z0-9][A-Za-z0-9-]{7,499}")
"""What most codes look like, and no word does. Such a code needs few of the checks."""

_WORD = re.compile(r"(?:^|[\s_./@(])[^\W\d_]{3,}(?:$|[\s_.,:;!?/@)])")
_FIGURE = re.compile(r"[0-9]{1,4}[.)]?|\D{0,3}[0-9][0-9 .,]{0,20}([.,][0-9]{1,4}\D{0,4}| \D{1,3})")
_DATE = re.compile(r"(20\d\d[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]20\d\d)( [0-9:+]+)?")
_REFERENCE = re.compile(r"\w+/\w+/\w+|\+[0-9 ]+|[0-9.,]{1,7} ?[^\W\d]{2}\.?|[$€£₺] ?[0-9.,]{1,7}")
_MARKED = re.compile(
    r"""
      [^\w\x00-\x7f€£₺¥] | [-*+>\#]+\s | [*>]\w+-                 # a bullet or an emoji
    | \(?\#?[0-9]{1,6}(\)|[.:]\s|\.\w{3,}-|\s?[-–]\s(?![0-9]{5}))  # a number
    | \#[0-9]+\s | \[[0-9]+] | [a-z]\)\s
    | .*(</?[A-Za-z][A-Za-z0-9]*(\ [^<>]*)?/?>|&(nbsp|amp|\#[0-9]+);)  # markup
    | (\*\*|`).*(\*\*|`)$ | \[\S+]$ | \w+(-\w+){2,}\.$
    | .*\*{4} | X{4}(-X{4,}){2,}$                                  # a mask
    """,
    re.VERBOSE,
)
_LABEL = re.compile(
    r"(gift |your |redeem )?(code|key|e-?pin|pin|kod|kodu|sifre|klucz|serial|seri|sn)"
    r"( ?(no|kodu|code|number))?( ?#?[0-9]{1,4})? ?[:=]."
)
_LONG_CODE = re.compile(r"(^|\s)(?=\S*[0-9])(\w{3,}(-\w{3,}){2,}|[0-9]{12,})($|\s)")
_DOCUMENT = re.compile(r"(ref|inv|invoice|ord|order|po|fv|fat|sip|zam)[-_ ]?[0-9]", re.IGNORECASE)
_COUNTER = re.compile("(?<![0-9])(0|[1-9][0-9]{0,6})(?![0-9])")
_PAGE = re.compile(r"\W*(page|sayfa|strona|total|toplam|razem|suma|ilosc|adet|qty|quantity)\b.*")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_DIGIT = re.compile("[0-9]")
_AS_X = {point: "x" for point in range(0x500) if chr(point).isalnum()}


def shape(text: str) -> str:
    """Return the text with an x for every letter and digit."""
    return text.translate(_AS_X)


def _outline(text: str) -> str:
    """Return the shape without the lengths of its parts."""
    return re.sub("x+", "x", shape(text))


def has_substance(text: str) -> bool:
    """Return whether the text is more than a blank, a ruled line or a word for nothing."""
    nothing = ("n/a", "null", "none", "yok", "brak")
    return bool(_LETTER_OR_DIGIT.search(text)) and text.lower() not in nothing


def has_words(text: str) -> bool:
    return bool(_WORD.search(text[:500]))


def is_sentence(text: str) -> bool:
    return (" " in text or text[-1] in ",:!") and (has_words(text) or text[:-1].isalpha())


def is_figure(text: str) -> bool:
    """Return whether the text is a row number, an amount or a date."""
    return bool(_FIGURE.fullmatch(text) or _DATE.fullmatch(text))


def is_marked(text: str) -> bool:
    """Return whether a line has a bullet, a number, a label or markup beside its code."""
    is_labelled = _LABEL.match(folded(text[:40]))
    has_words_too = " " in text and _LONG_CODE.search(text[:600]) and has_words(text)
    return bool(_MARKED.match(text[:600]) or is_labelled or has_words_too)


@dataclass
class Verdict:
    """The lines that are unlike the codes, by their place in the list."""

    remarks: set[int] = field(default_factory=set)
    """Titles, greetings and other words."""
    unusual: set[int] = field(default_factory=set)
    """Lines that could be codes, but have another shape or a mark."""
    marked: set[int] = field(default_factory=set)
    """Lines with a bullet, a number, a label or markup, where most of the codes have one."""

    @property
    def held(self) -> set[int]:
        return self.remarks | self.unusual


def judge(texts: Sequence[str], is_record: Sequence[int] = b"") -> Verdict:
    """Find the lines that are unlike the codes. A record, as with a serial, is never a remark."""
    odd = {at: main_part(text) for at, text in enumerate(texts) if not PLAIN.fullmatch(text)}
    tokens = _random_tokens(texts) if odd else set()
    odd = {at: text for at, text in odd.items() if at not in tokens}
    marked = {at for at, text in odd.items() if is_marked(text)}
    remarks = _words(texts, odd, marked)
    remarks = {at for at in remarks if not (is_record and is_record[at])}
    marked |= _numbered(texts, remarks)
    marked_codes = {at for at in marked if any(map(PLAIN.search, texts[at].split()))}
    if len(marked_codes or marked) * 2 > len(texts) - len(remarks) - len(marked - marked_codes):
        return Verdict(remarks, marked=marked)
    usual, unusual = _by_shape(texts, remarks | marked)
    if usual is None:  # Too few are alike to tell by, so only an order's number stands out.
        documents = {at for at, text in enumerate(texts) if _DOCUMENT.match(text)} - remarks
        unusual = documents if len(documents) * 2 <= len(texts) - len(remarks) else set()
    with_a_code = {at for at in remarks if usual in set(map(shape, re.split("[ :]", texts[at])))}
    return Verdict(remarks - with_a_code - marked, (unusual - tokens) | marked | with_a_code)


def are_pairs(texts: Sequence[str]) -> bool:
    """Return whether two kinds of lines take turns, as a card's number and its PIN would."""
    shapes = [set(map(shape, texts[start::2])) for start in (0, 1)]
    return (
        len(texts) >= 4
        and len(shapes[0]) == len(shapes[1]) == 1
        and shapes[0] != shapes[1]
        and any(text.isdecimal() for text in texts[:2])
        and any(map(PLAIN.fullmatch, texts[:2]))
    )


def _random_tokens(texts: Sequence[str]) -> set[int]:
    """Return the codes of a list whose signs fall anywhere, as in Base64, by their length."""
    [(length, count)] = Counter(map(len, texts)).most_common(1)
    alike = {at: text for at, text in enumerate(texts) if len(text) == length and " " not in text}
    first = list(islice(alike.values(), 200))
    is_mixed = sum(text not in (text.upper(), text.lower()) for text in first) * 2 > len(first)
    if count * 2 <= len(texts) or count < 3 or not (is_mixed or len(set(map(shape, first))) > 5):
        return set()
    return {at for at, text in alike.items() if not ("<" in text and _MARKED.match(text))}


def _words(texts: Sequence[str], odd: dict[int, str], marked: set[int]) -> set[int]:
    """Return the lines that are words, dates or amounts, unless the codes look like that."""
    sentences = {at for at, text in odd.items() if is_sentence(text)} - marked
    words = {
        at
        for at, text in odd.items()
        if has_words(text) or _DATE.fullmatch(text) or _REFERENCE.fullmatch(text)
    } - marked
    if not (words := words | sentences):
        return set()
    others = [odd.get(at, text) for at, text in enumerate(texts) if at not in words]
    shapes, outlines = set(map(shape, others)), Counter(_outline(odd[at]) for at in words)
    own_shapes = Counter(shape(odd[at]) for at in words)
    has_clear_codes = any(len(text) >= 8 and _DIGIT.search(text) for text in others)
    has_capitals = any(text != text.lower() for text in others)
    has_small_letters = any(text != text.upper() for text in others)

    def is_word(at: int) -> bool:
        text = odd[at]
        if shape(text) in shapes:
            has_other_letters = not has_small_letters and not (has_capitals and text.isupper())
            return has_clear_codes and has_other_letters and not _DIGIT.search(text)
        could_be_a_code = at not in sentences or bool(re.search("[0-9@]", text))
        if could_be_a_code and outlines[_outline(text)] > max(len(others), 2):
            return text.istitle() and text.isalpha() and own_shapes[shape(text)] < 3
        if not others:
            is_one_of_many = own_shapes[shape(text)] > 1 or text.isupper()
            return not could_be_a_code and not is_one_of_many
        return at in sentences or has_clear_codes

    return set(filter(is_word, words))


def _numbered(texts: Sequence[str], remarks: set[int]) -> set[int]:
    """Return the lines of a list that is counted from 1, or has a hyphen before each code."""
    first = list(islice((text for at, text in enumerate(texts) if at not in remarks), 3))
    counted = (re.match(rf"(0*{at}[-.:) ]|-)\s*\S{{6}}", text) for at, text in enumerate(first, 1))
    return set(range(len(texts))) - remarks if len(first) > 1 and all(counted) else set()


def _by_shape(texts: Sequence[str], left_out: set[int]) -> tuple[str | None, set[int]]:
    """Return the shape that most codes have, if any, and the lines with a rare one."""
    distinct = {text for at, text in enumerate(texts) if at not in left_out}
    shapes = Counter(map(shape, distinct))
    if not shapes:
        return None, set()
    (usual, count), (_next, rival) = [*shapes.most_common(2), ("", 0)][:2]
    is_most = count * 2 > len(distinct) or (count * 3 >= len(distinct) and count > rival * 2)
    digits = sum(map(str.isdecimal, distinct))
    are_pins = digits >= max(count * 0.7, 3) and not distinct >= {"1", "2"}
    is_telling = (are_pins or len(usual) > 5) and count >= (2 if len(usual) >= 10 else 3)
    form = shape if is_most and is_telling else _outline
    if form is _outline:  # The codes differ in length, or are too short to have a shape.
        shapes = Counter(map(_outline, distinct))
        [(usual, count)] = shapes.most_common(1)
        if count < 5 or count * 5 < len(distinct) * 4:
            return None, set()
    # A second kind of code, in numbers, is no accident.
    rare = {one for one, n in shapes.items() if n < 3 or n * 10 < len(distinct)} - {usual}
    found = {at for at, text in enumerate(texts) if form(text) in rare} if rare else set()
    if found := found - left_out:  # CARD-9 is like CARD-10.
        stems = {_stem(text) for text in distinct if form(text) == usual} - {""}
        found = {at for at in found if _stem(texts[at]) not in stems}
    if are_pins and len(distinct) - digits < 3:  # Letters among codes that are all digits.
        found |= {at for at, text in enumerate(texts) if text.isalpha()} - left_out
    return usual, found


def _stem(text: str) -> str:
    """Return what the codes of a counted series share, or nothing if it has no letters."""
    stem = _COUNTER.sub("#", text) if main_part(text) == text else ""
    return stem if re.search(r"[^\W\d]", stem) else ""


def starts_another_product(title: str, titles_above: Sequence[str]) -> bool:
    """Return whether a line between codes reads like the title of another product's list."""
    plain = folded(title)
    if plain in map(folded, titles_above) or _PAGE.fullmatch(plain) or _DATE.fullmatch(title):
        return False
    has_face_value = bool(_DIGIT.search(title) and re.search(r"[^\W\d]{2}|[$€£₺]", title))
    is_short = len(title.split()) <= 4 and title[-1] not in ".,!?"
    return has_face_value or (is_short and (bool(titles_above) or title[-1] == ":"))
