"""Recognises a statement's columns by their names, and the currency that its words name."""

import re
from collections.abc import Mapping, Sequence

from services.common import money
from services.common.formats import folded
from services.tables.sheets import Row, cell_text
from tenants.scope import current_tenant

CURRENCY_NAMES = """currency ccy waluta walutarachunku walutaoperacji walutatransakcji parabirimi
    pb doviz dovizcinsi dovizkodu dovizturu paracinsi"""
_CURRENCY_WORDS = {
    **dict.fromkeys(("tl", "₺", "turklirasi"), "TRY"),
    **dict.fromkeys(("zl", "zloty"), "PLN"),
    **{"€": "EUR", "euro": "EUR", "$": "USD", "£": "GBP"},
}
_LAST_WORD = re.compile(r"(.+?)[ _(\[]+([^ _(\[)\]]+)[)\]]?")


def key(text: str) -> str:
    """Normalise a column's name by dropping case, accents, spaces and punctuation."""
    return re.sub(r"[\W_]", "", folded(text))


def currency_named(text: str) -> str | None:
    """Return the currency that a word names, alone or beside a number: TL, 12,50 zł, EUR."""
    word = re.sub(r"[^a-z₺€$£]", "", folded(text[:50]))
    code = _CURRENCY_WORDS.get(word, word.upper())
    return code if len(code) == 3 and money.decimal_places(code) is not None else None


def currency_of_column(title: str) -> str | None:
    """Return the currency that the last word of a column's title names."""
    parts = _LAST_WORD.fullmatch(title[:120])
    return currency_named(parts[2]) if parts else None


def currency_above(rows: Sequence[Row]) -> str | None:
    """Return the account's currency, if a title row gives it after, beside or below its label."""
    texts = [[cell_text(cell) for cell in cells] for _number, cells in rows]
    for cells, below in zip(texts, [*texts[1:], []], strict=False):
        for at, cell in enumerate(cells):
            label, _colon, rest = cell.partition(":")
            if key(label) in CURRENCY_NAMES.split():
                around = map(currency_named, [rest, *cells[at + 1 :], *below[at : at + 1]])
                if code := next(filter(None, around), None):
                    return code
    return None


class Vocabulary:
    """The names by which a statement's columns are recognised."""

    def __init__(self, names: Mapping[str, str]) -> None:
        """Take each meaning's names, normalised by `key`. Of several names, the earlier wins."""
        self._meanings = {
            name: (meaning, rank)
            for meaning, listed in names.items()
            for rank, name in enumerate(listed.split())
        }

    def named_in(self, row: Row) -> dict[str, int]:
        """Return the position of each meaning that the row names, if it were the header."""
        found: dict[str, list[tuple[bool, int, int]]] = {}
        for at, cell in enumerate(row[1]):
            title = cell_text(cell)[:120]
            currency = currency_of_column(title)
            bare = _LAST_WORD.sub(r"\1", title) if currency else re.sub(r"\(.*\)", "", title)
            if named := self._meanings.get(key(title)) or self._meanings.get(key(bare)):
                is_foreign = currency not in (None, current_tenant().currency)
                found.setdefault(named[0], []).append((is_foreign, named[1], at))
        columns = {meaning: min(ranked)[2] for meaning, ranked in found.items()}
        # A statement may have a currency after each of its amounts.
        amount = columns.get("amount", columns.get("credit"))
        if amount is not None and amount + 1 in (at for *_rank, at in found.get("currency", ())):
            columns["currency"] = amount + 1
        return columns

    def likeness_to_a_header(self, row: Row) -> tuple[int, int]:
        """Score a row as the header: by the columns that it names, and then by how full it is.

        One name counts as none, since a title row may have one as a label.
        """
        named = len(self.named_in(row))
        return named if named > 1 else 0, sum(map(bool, row[1]))
