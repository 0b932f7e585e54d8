"""Corridors as a sheet: its rows for an export, and what an import of it would change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from services.catalogue import price_columns, tiers
from services.catalogue.price_changes import Change, Plan
from services.catalogue.price_sheet import Fault, PriceSheet
from services.common.i18n import _, current_language, lazy
from services.sms import corridors, keywords
from services.sms.corridors import Corridor
from services.tables import headers
from services.tables.csv_writer import Value
from services.tables.sheets import Cell, shown
from tenants.scope import current_tenant

# Not in the catalogues: a reworded translation must not make a saved sheet unreadable.
_WRITTEN = {
    "en": ("Direction", "Prefix", "Country", "Cost"),
    "tr": ("Yön", "Ön ek", "Ülke", "Maliyet"),
    "pl": ("Kierunek", "Prefiks", "Kraj", "Koszt"),
}
_VOCABULARY = price_columns.Vocabulary(
    "prefix",
    {
        "prefix": """prefix onek prefiks numberprefix phoneprefix dialcode diallingcode dialingcode
            callingcode kierunkowy numerkierunkowy countrycode ulkekodu kodkraju code kod""",
        "direction": "direction yon kierunek",
        "country": "country ulke kraj",
        "currency": "currency currencycode ccy waluta parabirimi doviz dovizcinsi",
        "cost": """cost maliyet koszt unitcost costprice buyprice purchaseprice alisfiyati
            cenazakupu costpersegment costpersms""",
        "price": f"{price_columns.PRICE_NAMES} pricepersegment pricepersms rate",
    },
    lazy("No header was found. One row must name the columns, such as “Prefix” and “Price”."),
)
_DIRECTIONS = {
    word: direction
    for direction, words in {
        "out": "out outbound outgoing send sent sending mt giden wychodzace wychodzacy wysylka",
        "in": "in inbound incoming receive received receiving mo gelen przychodzace przychodzacy",
    }.items()
    for word in words.split()
}


@dataclass(frozen=True)
class CorridorChanges:
    row: int
    corridor: Corridor
    """As it would be."""
    is_new: bool
    changes: Sequence[Change]

    @property
    def identity(self) -> object:
        return self.corridor.id


def rows() -> list[Sequence[Value]]:
    every_tier = tiers.every()
    *texts, cost = _WRITTEN[current_language()]
    return [
        [*texts, f"{cost} ({current_tenant().currency})", *price_columns.of_prices(every_tier)],
        *(
            [it.direction, it.prefix, corridors.place(it.prefix), it.cost, it.price]
            + [it.tier_prices.get(tier.id) for tier in every_tier]
            for it in corridors.every().values()
        ),
    ]


def plan(data: bytes) -> Plan[CorridorChanges]:
    """A file that is no sheet of corridors is refused. The faults of rows are in the plan."""
    sheet = PriceSheet(data, _VOCABULARY)
    return sheet.plan(_Comparison(sheet).of)


class _Comparison:
    """Takes the rows in order, and remembers the corridors of those before."""

    def __init__(self, sheet: PriceSheet) -> None:
        self.sheet, self.fields = sheet, sheet.columns.fields
        self.known = corridors.every()
        self.prefixes = {it.prefix for it in self.known.values()}
        self.seen: dict[str, tuple[int, Corridor]] = {}

    def of(self, number: int, cells: list[Cell]) -> CorridorChanges | None:
        sheet = self.sheet
        written = shown(sheet.field(cells, "prefix"))
        if not re.fullmatch(r"[\W\d]+", written) and sheet.is_remark(cells, written):
            return None
        sheet.refuse_if_shifted(cells)
        if not written:
            raise Fault(_("the prefix is missing."))
        self._refuse_if_foreign(cells)
        prefix, direction = sheet.read(cells, self.fields["prefix"], self._prefix), "out"
        if "direction" in self.fields:
            direction = sheet.read(cells, self.fields["direction"], _direction)

        old = self.known.get(direction + prefix)
        new = self._with_amounts(cells, direction, prefix, old)
        first, said = self.seen.setdefault(new.id, (number, new))
        if said != new:
            raise Fault(_("%(prefix)s has other prices in row %(row)s.", prefix=prefix, row=first))
        if first != number:
            return None
        return CorridorChanges(number, new, old is None, self._changes(old, new))

    def _refuse_if_foreign(self, cells: list[Cell]) -> None:
        """A provider's list often names its currency only in a column of its own."""
        named = headers.currency_named(shown(self.sheet.field(cells, "currency")))
        if named not in (None, self.sheet.currency):
            why = _(
                "the prices are in %(other)s, and this shop's currency is %(ours)s.",
                other=named,
                ours=self.sheet.currency,
            )
            raise Fault(why)

    def _prefix(self, cell: Cell) -> str:
        if isinstance(cell, date):
            raise ValueError(_("is a date. Keep this column as text"))
        prefix = corridors.prefix_as_written(shown(cell))
        if prefix not in self.prefixes:
            corridors.refuse_if_nowhere(prefix)
        return prefix

    def _with_amounts(
        self, cells: list[Cell], direction: str, prefix: str, old: Corridor | None
    ) -> Corridor:
        sheet = self.sheet
        price, cost = (
            sheet.read(cells, self.fields[it], sheet.amount) if it in self.fields else None
            for it in ("price", "cost")
        )
        if old:
            price, cost = old.price if price is None else price, old.cost if cost is None else cost
        if price is None:
            raise Fault(_("%(prefix)s is a new corridor, so it needs a list price.", prefix=prefix))
        given = {it: sheet.read(cells, at, sheet.amount) for it, at in sheet.columns.tiers.items()}
        own = {**(old.tier_prices if old else {}), **given}
        kept = {tier_id: it for tier_id, it in own.items() if it is not None}
        return Corridor(direction, prefix, price, cost, kept)

    def _changes(self, old: Corridor | None, new: Corridor) -> list[Change]:
        before, after, tier_ids = _amounts(old), _amounts(new), self.sheet.columns.tiers
        return [
            Change(it, before.get(it), after.get(it), new.price if it in tier_ids else None)
            for it in ("cost", "price", *tier_ids)
            if before.get(it) != after.get(it)
        ]


def _amounts(it: Corridor | None) -> dict[str, Decimal | None]:
    return {"cost": it.cost, "price": it.price, **it.tier_prices} if it else {}


def _direction(cell: Cell) -> str:
    if direction := _DIRECTIONS.get(keywords.of(shown(cell)[:40])):
        return direction
    raise ValueError(_("is no direction. Write “out” or “in”"))
