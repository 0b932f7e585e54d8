"""Finds the codes in a supplier's sheet: its header, if it has one, and its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from services.common.i18n import _
from services.stock.code_heuristics import has_substance, has_words, is_figure, shape
from services.tables.sheets import HEAD_ROWS, AmbiguousFile, BadRow, Cell, Row, cell_text, in_row

# In English, Turkish and Polish, without spaces, punctuation and accents.
_NAMES = {
    "code": """code codes key keys voucher vouchers pin pins pincode pinnumber epin epins epincode
        redeemcode redemptioncode vouchercode giftcode giftcardcode cardcode cardnumber
        activationcode activationkey licensekey licencekey productkey cdkey steamkey
        kod kodu kodlar anahtar pinkodu epinkodu sifre epinsifresi aktivasyonkodu lisansanahtari
        kody klucz klucze haslo kodpin koddoladowania kodaktywacyjny kluczaktywacyjny
        kluczlicencyjny kluczproduktu""",
    "serial": """serial serials serialno serialnumber sn seri serino serinumarasi numerseryjny
        nrseryjny seryjny""",
    "cost": """cost costs unitcost costprice purchaseprice buyprice maliyet birimmaliyet alis
        alisfiyati koszt kosztjednostkowy kosztzakupu kosztnetto kosztbrutto cenazakupu""",
    "expiry": """expiry expires expiration expirydate expirationdate expireson expiresat expdate
        validuntil validto validthru skt sonkullanma sonkullanmatarihi sonkullanimtarihi gecerlilik
        gecerliliktarihi bitistarihi waznosc waznydo waznydodnia waznedo datawaznosci
        terminwaznosci""",
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
# Numbered or lettered, as in CODE-1 and CODE-S, it is a code and no header.
_ONE_OF_A_SERIES = re.compile(r"[^(\[0-9]*[0-9]|.*[-_ ]\w$")


@dataclass(frozen=True)
class Layout:
    columns: dict[str, int]
    """The position of `code`, and of `serial`, `cost` and `expiry` where the sheet has them."""
    first_row: int
    """The number of the first row below the titles and the header."""
    width: int
    """The cells in a row. A row with more has a separator in the wrong place."""
    header: Row | None = None


def meaning(cell: Cell) -> str | None:
    """Return what a column is for, if this cell is a header that we know."""
    if not isinstance(cell, str) or len(cell) > 60 or _ONE_OF_A_SERIES.match(cell):
        return None
    bare = re.sub(r"[(\[].*|(?<= )(PLN|TRY|TL|EUR|USD|GBP)$|[.\s]", "", cell)
    # A letter outside ASCII becomes a wildcard, so that neither case nor code page matters.
    key = re.sub("[^a-z.]", "", re.sub("[^\0-\x7f]", ".", bare).lower())
    if "." not in key or key.count(".") * 2 > len(key):
        return _MEANINGS.get(key)
    return next((purpose for name, purpose in _MEANINGS.items() if re.fullmatch(key, name)), None)


def named_columns(cells: Sequence[Cell]) -> dict[str, list[int]]:
    """Return the positions of the cells that are known headers, by their meaning."""
    named: dict[str, list[int]] = {}
    for position, cell in enumerate(cells):
        if found := meaning(cell):
            named.setdefault(found, []).append(position)
    return named


def _is_a_number(column: str) -> bool:
    return column.isdecimal() and len(column) <= 5


def find_header(rows: Sequence[Row], column: str | None = None) -> Layout | None:
    """Return the layout that the sheet's header gives, or None if no header names the codes.

    `column` is the codes' column as the user named it: by its header, or its number from 1.
    """
    headers = []
    for at, (_number, cells) in enumerate(rows[:HEAD_ROWS]):
        named = named_columns(cells)
        if column and not _is_a_number(column):
            wanted = column.strip().casefold()
            named["code"] = [
                n for n, cell in enumerate(cells) if cell_text(cell).casefold() == wanted
            ]
        elif column and named:
            named["code"] = [int(column) - 1]
        if named.get("code"):
            # A title may be the single word "Codes", so a row with more names wins over it.
            labels = sum(
                bool(cell) and not any(map(str.isdigit, cell_text(cell))) for cell in cells
            )
            headers.append(((len(named), labels), at, named))
    if not headers:
        return None
    _score, at, named = max(headers, key=lambda found: found[0])  # Of equals, the first.
    header, body = rows[at], rows[at + 1 :]
    if not column:
        named["code"] = _code_columns(header, named, body)
    for what, positions in named.items():
        if len(positions) > 1:
            first, second = (header[1][position] for position in positions[:2])
            if what == "code":
                message = _(
                    "both %(one)r and %(other)r could hold the code. Choose which.",
                    one=first,
                    other=second,
                )
                raise AmbiguousFile(in_row(header[0], message), "column")
            message = _(
                "the headers %(one)r and %(other)r mean the same. Rename or remove one.",
                one=first,
                other=second,
            )
            raise BadRow(header[0], message)
    columns = {what: positions[0] for what, positions in named.items()}
    return Layout(columns, header[0] + 1, len(header[1]), header)


def _code_columns(header: Row, named: dict[str, list[int]], body: Sequence[Row]) -> list[int]:
    """Return the columns that are named for codes and can hold them.

    A sheet may also head a product's code "Code", but that column repeats itself.
    """
    varied = [position for position in named["code"] if not _repeats(_texts(body, position))]
    known = {position for positions in named.values() for position in positions}
    others = set(range(len(header[1]))) - known
    if not varied and any(_could_hold_codes(_texts(body, position)) for position in others):
        message = _(
            "the column named for the codes repeats itself. "
            'Head the column of codes "code", or choose it.'
        )
        raise AmbiguousFile(in_row(header[0], message), "column")
    shapes = {shape(text) for position in named["code"] for text in _texts(body, position)}
    unheaded = {n for _number, cells in body for n in range(len(cells))} - {
        n for n, title in enumerate(header[1]) if title
    }
    if any(len(text) > 5 and shape(text) in shapes for n in unheaded for text in _texts(body, n)):
        raise BadRow(
            header[0],
            _("a column without a header seems to hold codes too. Head it, or move them."),
        )
    return varied or named["code"]


def without_header(rows: Sequence[Row], column: str | None = None) -> Layout:
    """Guess the layout from the first rows of a sheet in which no header names the codes."""
    if column and not _is_a_number(column):
        raise AmbiguousFile(
            _(
                "No column is headed %(name)r in the first %(rows)s rows.",
                name=column,
                rows=HEAD_ROWS,
            )
        )
    body = _below_the_titles(rows)
    first_row = body[0][0]
    width = Counter(len(cells) for _number, cells in body).most_common(1)[0][0]
    if column:
        return Layout({"code": int(column) - 1}, first_row, width)

    for number, cells in rows[:HEAD_ROWS]:
        words = re.split(r"[\s:]+", cell_text(cells[0]))
        # Or the serials would be sold, in the codes' place or as a part of them.
        if named_columns(cells) or {"code", "serial"} <= named_columns(words).keys():
            message = _(
                "the header names no separate column of codes. "
                'Head the column of codes "code", or choose it.'
            )
            raise AmbiguousFile(in_row(number, message), "column")
    filled = [position for position in range(width) if _texts(body, position)]
    candidates = [n for n in filled if len(filled) == 1 or _could_hold_codes(_texts(body, n))]
    if len(candidates) != 1:
        message = _(
            "it has several columns, and no header says which holds the codes. "
            "Choose the column, or read each whole line as a code."
        )
        raise AmbiguousFile(in_row(first_row, message), "column", "lines")
    return Layout({"code": candidates[0]}, first_row, width)


def _below_the_titles(rows: Sequence[Row]) -> Sequence[Row]:
    """Return the rows below any titles that a separator has split, or that span several columns."""
    usual = Counter(sum(map(bool, cells)) for _number, cells in rows).most_common(1)[0][0]
    for at, (_number, cells) in enumerate(rows[:HEAD_ROWS]):
        texts = [text for text in map(cell_text, cells) if text]
        is_title = all(
            has_words(text) or is_figure(text) or not has_substance(text) for text in texts
        )
        if len(texts) == usual or not is_title:
            return rows[at:]
    return rows


def _texts(rows: Sequence[Row], position: int) -> list[str]:
    return [
        cell_text(cells[position])
        for _number, cells in rows
        if position < len(cells) and cells[position]
    ]


def _repeats(texts: Sequence[str]) -> bool:
    return len(set(texts)) * 2 <= len(texts)


def _could_hold_codes(texts: Sequence[str]) -> bool:
    """Return whether a column is more than row numbers, amounts, dates or a few repeated names."""
    return not _repeats(texts) and sum(map(is_figure, texts)) * 2 <= len(texts)
