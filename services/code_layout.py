"""Where the codes are in a supplier's sheet: its header, if it has one, and its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from services.refusals import Invalid
from services.sheets import HEAD_ROWS, Cell, Row, shown

# In English, Turkish and Polish, without spaces, punctuation and accents. For `code`, the names in
# the first list win over those in the second, which a sheet may also use for a product's code.
_NAMES = {
    "code": """pin pins pincode pinnumber epin epins epincode redeemcode redemptioncode vouchercode
        giftcode giftcardcode cardcode activationcode activationkey licensekey licencekey
        productkey cdkey pinkodu epinkodu sifre aktivasyonkodu lisansanahtari kodpin
        koddoladowania kodaktywacyjny kluczaktywacyjny kluczlicencyjny kluczproduktu""",
    "likely code": "code codes key keys voucher vouchers kod kodu kodlar anahtar kody klucz klucze",
    "serial": """serial serials serialno serialnumber sn seri serino serinumarasi numerseryjny
        nrseryjny seryjny""",
    "cost": """cost costs unitcost costprice purchaseprice buyprice maliyet birimmaliyet alis
        alisfiyati koszt kosztjednostkowy kosztzakupu cenazakupu""",
    "expiry": """expiry expires expiration expirydate expirationdate expireson expiresat expdate
        validuntil validto validthru skt sonkullanma sonkullanmatarihi sonkullanimtarihi gecerlilik
        gecerliliktarihi bitistarihi waznosc waznydo waznedo datawaznosci terminwaznosci""",
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}

_WORD = re.compile(r"(?:^|\s)[^\W\d_]{3,}[\s:,]|\s[^\W\d_]{3,}$")
_FIGURE = re.compile(r"[0-9]{1,4}|\D{0,3}[0-9][0-9 .,]{0,20}[.,][0-9]{1,4}\D{0,4}")
_DATE = re.compile(r"(20\d\d[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]20\d\d)( [0-9:]+)?")
_NAME_IT = 'Head that column "code", or name it with --column.'


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    """The position of `code`, and of `serial`, `cost` and `expiry` where the sheet has them."""
    first_row: int
    """The number of the first row below the titles and the header."""
    width: int
    """The cells in a row. A row with more has a separator in the wrong place."""
    header: Row | None = None


def _key(cell: Cell) -> str:
    if not isinstance(cell, str) or len(cell) > 60:
        return ""
    # A letter outside ASCII becomes a wildcard, so that neither case nor code page matters.
    bare = re.sub(r"[(\[].*|\b(PLN|TRY|TL|EUR|USD|GBP)$|[.\s]", "", cell)
    return re.sub("[^a-z0-9.]", "", re.sub("[^\0-\x7f]", ".", bare).lower())


def _meaning(cell: Cell) -> str | None:
    key = _key(cell)
    if "." not in key or key.count(".") * 2 > len(key):
        return _MEANINGS.get(key)
    return next((meaning for name, meaning in _MEANINGS.items() if re.fullmatch(key, name)), None)


def _named_columns(cells: Sequence[Cell]) -> dict[str, list[int]]:
    named: dict[str, list[int]] = {}
    for position, cell in enumerate(cells):
        if meaning := _meaning(cell):
            named.setdefault(meaning, []).append(position)
    if likely := named.pop("likely code", None):
        named.setdefault("code", likely)
    return named


def find_header(rows: Sequence[Row], column: str | None = None) -> Layout | None:
    """`column` is the codes' column as the user named it: by its header, or its number from 1."""
    best: tuple[Row, dict[str, list[int]]] | None = None
    for row in rows[:HEAD_ROWS]:
        named = _named_columns(row[1])
        if column and not column.isdecimal():
            wanted = column.strip().casefold()
            named["code"] = [n for n, it in enumerate(row[1]) if str(it).casefold() == wanted]
        elif column and named:
            named["code"] = [int(column) - 1]
        # A title may be the single word "Codes", so a row with more names wins over it.
        if named.get("code") and (best is None or _weight(row, named) > _weight(*best)):
            best = row, named
    if best is None:
        return None
    header, named = best
    for meaning, positions in named.items():
        if len(positions) > 1:
            names = " and ".join(repr(header[1][position]) for position in positions)
            fix = "Say which with --column." if meaning == "code" else "Rename or remove one."
            raise Invalid(f"Row {header[0]}: both {names} could hold the {meaning}. {fix}")
    columns = {meaning: found[0] for meaning, found in named.items()}
    return Layout(columns, header[0] + 1, len(header[1]), header)


def _weight(row: Row, named: dict[str, list[int]]) -> tuple[int, int]:
    return len(named), sum(map(bool, row[1]))


def is_wording(cell: Cell) -> bool:
    """Whether it reads like a title or a remark: words, and not all in capitals as codes are."""
    if not isinstance(cell, str) or len(cell) > 500 or cell.isupper():
        return False
    return bool(_WORD.search(cell)) or (len(cell) > 3 and cell.isalpha() and cell.istitle())


def without_header(rows: Sequence[Row], column: str | None = None) -> Layout:
    """From the first rows of a sheet in which no header names the codes."""
    if column and not column.isdecimal():
        raise Invalid(f"No column is headed {column!r} in the first {HEAD_ROWS} rows.")
    body = _below_the_titles(rows)
    first_row = body[0][0]
    width = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    if column:
        return Layout({"code": int(column) - 1}, first_row, width)

    for number, cells in rows[:HEAD_ROWS]:
        if _named_columns(cells):  # Or the serials beside a missing column would be sold.
            raise Invalid(f"Row {number} is a header that names no column of codes. {_NAME_IT}")
    filled = {n for _, cells in body for n, cell in enumerate(cells[:width]) if cell}
    candidates = [n for n in filled if len(filled) == 1 or _could_hold_codes(body, n)]
    if len(candidates) != 1:
        raise Invalid(
            f"Row {first_row} has several columns, and no header says which holds the codes. "
            f"{_NAME_IT} If each whole line is a code, use --lines."
        )
    if _first_stands_out(_texts(body, candidates[0])):
        raise Invalid(
            f"Row {first_row} is unlike the others, and could be a title or a code. "
            'Remove it, or put a row that says "code" above the first code.'
        )
    return Layout({"code": candidates[0]}, first_row, width)


def _below_the_titles(rows: Sequence[Row]) -> Sequence[Row]:
    is_title = [_could_be_a_title(cells) for _, cells in rows]
    first = is_title.index(False) if False in is_title else 0
    # Where most rows read like words, words are what these codes look like.
    return rows[first:] if sum(is_title[first:]) * 2 < len(rows) - first else rows


def _could_be_a_title(cells: Sequence[Cell]) -> bool:
    said = [cell for cell in cells if has_substance(cell) and not _is_date(cell)]
    rest = [cell for cell in said if not (is_wording(cell) or _meaning(cell))]
    return not rest or (len(rest) < len(said) and all(_FIGURE.fullmatch(shown(it)) for it in rest))


def has_substance(cell: Cell) -> bool:
    """Not empty, a ruled line or a word for nothing."""
    if not isinstance(cell, str):
        return True
    return any(map(str.isalnum, cell)) and cell.lower() not in (
        "n/a",
        "null",
        "none",
        "yok",
        "brak",
    )


def _is_date(cell: Cell) -> bool:
    return isinstance(cell, date) or (isinstance(cell, str) and bool(_DATE.fullmatch(cell)))


def _texts(rows: Sequence[Row], position: int) -> list[str]:
    cells = [cells[position] for _, cells in rows if position < len(cells) and cells[position]]
    return [shown(cell) for cell in cells]


def _could_hold_codes(rows: Sequence[Row], position: int) -> bool:
    """Not if it is all row numbers, amounts, dates or one name over and over."""
    texts = _texts(rows, position)
    repeats_itself = len(texts) > 1 and len(set(texts)) == 1 and is_wording(texts[0])
    return not repeats_itself and not all(_FIGURE.fullmatch(it) or _is_date(it) for it in texts)


def _first_stands_out(texts: Sequence[str]) -> bool:
    """The others are all of one length, and it is words of another."""
    lengths = {len(text) for text in texts[1:]}
    is_words = bool(_WORD.search(texts[0])) or texts[0].isalpha()
    return len(texts) > 2 and len(lengths) == 1 and len(texts[0]) not in lengths and is_words
