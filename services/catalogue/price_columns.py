"""Writes the price sheet's header, and recognises one as people write it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from models import Tier
from services.catalogue.products import name_key
from services.common import parsing
from services.common.i18n import _, current_language, lazy
from services.tables.sheets import BadRow, Row, cell_text
from tenants.scope import current_tenant

# Not in the .po files: a reworded translation must not make a saved sheet unreadable.
_WRITTEN = {
    "en": ("SKU", "Name", "Category", "List price", "Tier"),
    "tr": ("Stok kodu", "Ürün adı", "Kategori", "Liste fiyatı", "Kademe"),
    "pl": ("SKU", "Nazwa", "Kategoria", "Cena katalogowa", "Poziom"),
}
# Without spaces, punctuation and accents. Each list's plainest names come last.
PRICE_NAMES = """listprice listefiyati cenakatalogowa price saleprice sellingprice retailprice
    unitprice priceinclvat grossprice fiyat fiyati satisfiyati birimfiyat birimfiyati
    fiyatkdvdahil cena cenabrutto cenasprzedazy cenadetaliczna cenajednostkowa"""
_READ = {
    "sku": """sku stokkodu productsku skucode skukodu kodsku productcode itemcode urunkodu
        kodproduktu kodtowaru symbol indeks code kod""",
    "name": """name urunadi nazwa productname itemname urunismi nazwaproduktu nazwatowaru ad adi
        isim title product item urun produkt towar""",
    "category": "category kategori kategoria productcategory urunkategorisi kategoriaproduktu",
    "price": PRICE_NAMES,
}
_AMOUNTS = ("price", "cost")
_TIER_WORD = "tier|kademe|poziom"
_AROUND_A_TIER = re.compile(rf"^({_TIER_WORD}|price|cena)\W*|\W+(tier|price|fiyati?)$")
_CURRENCIES = r"pln|zl|try|tl|₺|eur|€|usd|\$|gbp|£"


@dataclass(frozen=True)
class SheetFormat:
    key: str
    """The field that tells the rows apart."""
    names: Mapping[str, str]
    """What each field's column may be called."""
    without_header: str

    @cached_property
    def meanings(self) -> dict[str, tuple[str, int]]:
        return {
            name: (meaning, rank)
            for meaning, names in self.names.items()
            for rank, name in enumerate(names.split())
        }


PRODUCTS = SheetFormat(
    "sku",
    _READ,
    lazy("No header was found. One row must name the columns, such as “SKU” and “Price”."),
)


@dataclass(frozen=True)
class Columns:
    header: Row
    fields: dict[str, int]
    """The position of the key, and of each other field that the sheet has."""
    tiers: dict[str, int]

    @property
    def read(self) -> list[int]:
        return [*self.fields.values(), *self.tiers.values()]

    @property
    def prices(self) -> list[int]:
        return [
            *self.tiers.values(),
            *(self.fields[name] for name in _AMOUNTS if name in self.fields),
        ]

    def title(self, position: int) -> str:
        return cell_text(self.header[1][position])[:80]

    def ignored(self) -> list[str]:
        titled = (at for at, title in enumerate(self.header[1]) if title)
        return [self.title(at) for at in titled if at not in self.read]


def header_row(tiers: Sequence[Tier]) -> list[str]:
    """Return the header row of an exported price sheet."""
    return [*_WRITTEN[current_language()][:3], *price_titles(tiers)]


def price_titles(tiers: Sequence[Tier]) -> list[str]:
    """Return the titles of the price columns: the list price's, and then each tier's."""
    price, tier_word = _WRITTEN[current_language()][3:]
    price = f"{price} ({current_tenant().currency})"
    return [price, *(f"{tier_word}: {tier.name}" for tier in tiers)]


@dataclass(frozen=True)
class _Named:
    rank: int
    """Of several columns for one thing, the lowest is read."""
    meaning: str
    """A field's name, or a tier's id."""
    foreign_currency: str | None = None


def find(
    rows: Sequence[Row], tiers: Sequence[Tier], vocabulary: SheetFormat = PRODUCTS
) -> Columns | None:
    """Return the columns of the first row that names the key and something to change."""
    tier_ids = {name_key(tier.name): tier.id for tier in tiers}
    for row in rows:
        found: dict[str, dict[int, _Named]] = {}
        for position, cell in enumerate(row[1]):
            if named := _named(cell_text(cell), tier_ids, vocabulary):
                found.setdefault(named.meaning, {})[position] = named
        if vocabulary.key in found and len(found) > 1:
            chosen = {meaning: _choose(row, candidates) for meaning, candidates in found.items()}
            fields = {meaning: at for meaning, at in chosen.items() if meaning in vocabulary.names}
            return Columns(
                row,
                fields,
                {tier_id: at for tier_id, at in chosen.items() if tier_id not in fields},
            )
    return None


def _named(title: str, tier_ids: dict[str, str], vocabulary: SheetFormat) -> _Named | None:
    if len(title) > 120:
        return None
    text, currency = name_key(title), current_tenant().currency
    if (ours := re.fullmatch(f"(?:{_TIER_WORD}): (.*)", text)) and ours[1] in tier_ids:
        return _Named(0, tier_ids[ours[1]])
    bare = re.sub(rf"[ (\[]+({currency.lower()}|{_CURRENCIES})[)\]]?$", "", text.replace("_", " "))
    meaning, rank = vocabulary.meanings.get(re.sub(r"\W", "", bare), (None, 0))
    if meaning and meaning not in _AMOUNTS:
        return _Named(rank, meaning)
    if not meaning and text in tier_ids:
        return _Named(0, tier_ids[text])
    # Prices all have one rank: which of two is meant is never guessed from their names.
    meaning = meaning or tier_ids.get(bare) or tier_ids.get(_AROUND_A_TIER.sub("", bare))
    foreign = parsing.foreign_currency(title.replace("_", " "), currency)
    return _Named(1 if foreign else 0, meaning, foreign) if meaning else None


def _choose(row: Row, candidates: dict[int, _Named]) -> int:
    """Choose among columns of one meaning, refusing a tie or a foreign currency."""
    number, cells = row
    best, *others = sorted(candidates, key=lambda at: candidates[at].rank)
    if foreign := candidates[best].foreign_currency:
        message = _(
            "the prices are in %(other)s, and this shop's currency is %(ours)s.",
            other=foreign,
            ours=current_tenant().currency,
        )
        raise BadRow(number, message)
    if others and candidates[others[0]].rank == candidates[best].rank:
        message = _(
            "the columns “%(one)s” and “%(other)s” mean the same. Keep one of them.",
            one=cells[best],
            other=cells[others[0]],
        )
        raise BadRow(number, message)
    return best
