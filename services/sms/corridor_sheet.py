"""Exports corridors as the rows of a sheet, and works out what an import would change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from services.catalogue import price_columns, tiers
from services.catalogue.price_changes import Change, Plan
from services.catalogue.price_sheet import PriceSheet, RowError
from services.common.i18n import _, current_language, lazy
from services.sms import corridors, keywords
from services.sms.corridors import Corridor
from services.tables import headers
from services.tables.csv_writer import Value
from services.tables.sheets import Cell, cell_text
from tenants.scope import current_tenant

# These are not in the .po files: a reworded translation must not make a saved sheet unreadable.
_EXPORT_HEADERS = {
    "en": ("Direction", "Prefix", "Country", "Cost"),
    "tr": ("Yön", "Ön ek", "Ülke", "Maliyet"),
    "pl": ("Kierunek", "Prefiks", "Kraj", "Koszt"),
}
_VOCABULARY = price_columns.SheetFormat(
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
    """The corridor as it would be after the import."""
    is_new: bool
    changes: Sequence[Change]

    @property
    def identity(self) -> object:
        return self.corridor.id


def rows() -> list[Sequence[Value]]:
    """Return the header and a row for each corridor, in the reader's language."""
    every_tier = tiers.list_all()
    *texts, cost = _EXPORT_HEADERS[current_language()]
    return [
        [*texts, f"{cost} ({current_tenant().currency})", *price_columns.price_titles(every_tier)],
        *(
            [
                corridor.direction,
                corridor.prefix,
                corridors.place(corridor.prefix),
                corridor.cost,
                corridor.price,
            ]
            + [corridor.tier_prices.get(tier.id) for tier in every_tier]
            for corridor in corridors.every().values()
        ),
    ]


def plan(data: bytes) -> Plan[CorridorChanges]:
    """Return what importing the file would change, with the errors of its rows.

    A file that is not a sheet of corridors is refused.
    """
    sheet = PriceSheet(data, _VOCABULARY)
    return sheet.plan(_Comparison(sheet).compare)


class _Comparison:
    """A comparison of a sheet's rows with the stored corridors. It remembers earlier rows."""

    def __init__(self, sheet: PriceSheet) -> None:
        self.sheet, self.fields = sheet, sheet.columns.fields
        self.known = corridors.every()
        self.prefixes = {corridor.prefix for corridor in self.known.values()}
        self.seen: dict[str, tuple[int, Corridor]] = {}

    def compare(self, number: int, cells: list[Cell]) -> CorridorChanges | None:
        sheet = self.sheet
        written = cell_text(sheet.field(cells, "prefix"))
        if not re.fullmatch(r"[\W\d]+", written) and sheet.is_remark(cells, written):
            return None
        sheet.refuse_if_shifted(cells)
        if not written:
            raise RowError(_("the prefix is missing."))
        self._refuse_if_foreign(cells)
        prefix, direction = sheet.read(cells, self.fields["prefix"], self._prefix), "out"
        if "direction" in self.fields:
            direction = sheet.read(cells, self.fields["direction"], _direction)

        old = self.known.get(direction + prefix)
        new = self._with_amounts(cells, direction, prefix, old)
        first, said = self.seen.setdefault(new.id, (number, new))
        if said != new:
            raise RowError(
                _("%(prefix)s has other prices in row %(row)s.", prefix=prefix, row=first)
            )
        if first != number:
            return None
        return CorridorChanges(number, new, old is None, self._changes(old, new))

    def _refuse_if_foreign(self, cells: list[Cell]) -> None:
        """Refuse a row in another currency than the shop's.

        A provider's list often names its currency only in a column of its own.
        """
        named = headers.currency_named(cell_text(self.sheet.field(cells, "currency")))
        if named not in (None, self.sheet.currency):
            why = _(
                "the prices are in %(other)s, and this shop's currency is %(ours)s.",
                other=named,
                ours=self.sheet.currency,
            )
            raise RowError(why)

    def _prefix(self, cell: Cell) -> str:
        if isinstance(cell, date):
            raise ValueError(_("is a date. Keep this column as text"))
        prefix = corridors.prefix_as_written(cell_text(cell))
        if prefix not in self.prefixes:
            corridors.refuse_if_no_country(prefix)
        return prefix

    def _with_amounts(
        self, cells: list[Cell], direction: str, prefix: str, old: Corridor | None
    ) -> Corridor:
        sheet = self.sheet
        price, cost = (
            sheet.read(cells, self.fields[column], sheet.amount) if column in self.fields else None
            for column in ("price", "cost")
        )
        if old:
            price, cost = old.price if price is None else price, old.cost if cost is None else cost
        if price is None:
            raise RowError(
                _("%(prefix)s is a new corridor, so it needs a list price.", prefix=prefix)
            )
        given = {
            tier_id: sheet.read(cells, at, sheet.amount)
            for tier_id, at in sheet.columns.tiers.items()
        }
        own = {**(old.tier_prices if old else {}), **given}
        kept = {tier_id: amount for tier_id, amount in own.items() if amount is not None}
        return Corridor(direction, prefix, price, cost, kept)

    def _changes(self, old: Corridor | None, new: Corridor) -> list[Change]:
        before, after, tier_ids = _amounts(old), _amounts(new), self.sheet.columns.tiers
        return [
            Change(
                column,
                before.get(column),
                after.get(column),
                new.price if column in tier_ids else None,
            )
            for column in ("cost", "price", *tier_ids)
            if before.get(column) != after.get(column)
        ]


def _amounts(corridor: Corridor | None) -> dict[str, Decimal | None]:
    return (
        {"cost": corridor.cost, "price": corridor.price, **corridor.tier_prices} if corridor else {}
    )


def _direction(cell: Cell) -> str:
    if direction := _DIRECTIONS.get(keywords.normalise(cell_text(cell)[:40])):
        return direction
    raise ValueError(_("is no direction. Write “out” or “in”"))
