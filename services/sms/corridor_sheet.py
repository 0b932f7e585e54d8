"""Exports corridors as the rows of a sheet, and works out what an import would change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from services.catalogue import price_columns, tiers
from services.catalogue.price_changes import Change, Plan
from services.catalogue.price_sheet import PriceSheet
from services.common.i18n import _, current_language, lazy
from services.sms import corridors, country_codes, keywords
from services.sms.corridors import Corridor
from services.tables.cells import Cell
from services.tables.columns import Column, in_order
from services.tables.csv_writer import Value
from services.tables.saved_choices import SavedChoices
from services.tables.table_choices import Choices
from services.tables.table_rows import Row, RowError
from tenants.scope import current_tenant

# These are not in the .po files: a reworded translation must not make a saved sheet unreadable.
_EXPORT_HEADERS = {
    "en": ("Direction", "Prefix", "Country", "Cost"),
    "tr": ("Yön", "Ön ek", "Ülke", "Maliyet"),
    "pl": ("Kierunek", "Prefiks", "Kraj", "Koszt"),
}
_DIAL_CODES = "dialcode diallingcode dialingcode callingcode kierunkowy numerkierunkowy"
_COLUMNS = {
    "prefix": Column(
        in_order(f"""prefix onek prefiks numberprefix phoneprefix {_DIAL_CODES} operatorprefix
        networkprefix areacode alankodu operatorkodu operatorcode ndc prefiksoperatora prefikssieci
        code kod"""),
        required="prefix",
        label=lazy("Prefix"),
    ),
    # A dial code is the prefix, unless a better column is. Then it is the country's part of it.
    "country_code": Column(
        f"""countrycode countryprefix countrycallingcode countrydialcode countrydiallingcode cc
        ulkekodu ulketelefonkodu kodkraju prefikskraju kierunkowykraju numerkierunkowykraju
        {"|" * 30} {_DIAL_CODES}""",
        required="prefix",
        label=lazy("Country code"),
    ),
    "country": Column(
        in_order("country countryname ulke ulkeadi kraj panstwo countryiso iso"),
        label=lazy("Country"),
        first_wins=True,
    ),
    "direction": Column("direction yon kierunek", label=lazy("Direction")),
    "price": Column(
        f"{price_columns.PRICE_NAMES} pricepersegment pricepersms pricesms smsprice cenazasms"
        " cenasms smsfiyati fiyatsms rate pricepermessage pricemessage smsucreti stawka ratein",
        price_columns.CHANGE,
        lazy("List price"),
        is_money=True,
        is_exact=True,
    ),
    "cost": Column(
        """cost maliyet koszt unitcost costprice buyprice purchaseprice alisfiyati cenazakupu
        costpersegment costpersms costsms kosztsms maliyetsms costin kosztw""",
        price_columns.CHANGE,
        lazy("Cost"),
        is_money=True,
        is_exact=True,
    ),
    "currency": price_columns.CURRENCY,
}
_RANGE = re.compile(r"\+?(([0-9])[0-9]{2,}) ?[-–] ?\+?(\2[0-9]{2,})")
_SEVERAL = re.compile(r"\+?([0-9]{2})[0-9 ]{2,20}[ /]+\+?\1[0-9 /+]{2,}|.*[0-9] / .*")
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


def plan(data: bytes, choices: Choices | None = None) -> Plan[CorridorChanges]:
    """Return what importing the file would change, with the errors of its rows.

    A file that is not a sheet of corridors is refused.
    """
    no_header = _(
        "No header was found. One row must name the columns, such as “Prefix” and “Price”."
    )
    sheet = PriceSheet(data, _COLUMNS, choices, SavedChoices("corridors"), no_header)
    sheet.table.ask_about_values("direction", _direction_named, usual="out")
    return sheet.plan(_Comparison(sheet).compare)


class _Comparison:
    """A comparison of a sheet's rows with the stored corridors. It remembers earlier rows."""

    def __init__(self, sheet: PriceSheet) -> None:
        self.sheet = sheet
        self.known = corridors.every()
        self.prefixes = {corridor.prefix for corridor in self.known.values()}
        self.seen: dict[str, tuple[int, Corridor]] = {}
        parts = [(_country_code(row), _digits(row["prefix"])) for row in sheet.table]
        whole = [rest.startswith(code) for code, rest in parts if code and rest]
        # A territory may be listed under another's code, so mere names need only a majority.
        has_codes = "country_code" in sheet.table.positions
        self.prefixes_are_whole = all(whole) if has_codes else sum(whole) * 2 >= len(whole)
        """Whether the prefixes already begin with their rows' country codes."""

    def compare(self, row: Row) -> CorridorChanges | None:
        number, written = row.number, str(row["prefix"] or row["country_code"])
        if not re.fullmatch(r"[\W\d]+", written) and self.sheet.is_remark(row, written):
            return None
        self.sheet.refuse_if_shifted(row)
        if not written:
            raise RowError(_("the prefix is missing."))
        if row["prefix"]:
            country = row.read("country_code", lambda _cell: _country_code(row))
            prefix = row.read("prefix", lambda cell: self._prefix(cell, country))
        else:
            prefix = row.read("country_code", self._prefix)
        has_direction = "direction" in row.section.positions
        direction = row.read("direction", _direction) if has_direction else "out"

        old = self.known.get(direction + prefix)
        new = self._with_amounts(row, direction, prefix, old)
        first, said = self.seen.setdefault(new.id, (number, new))
        if said != new:
            raise RowError(
                _("%(prefix)s has other prices in row %(row)s.", prefix=prefix, row=first)
            )
        if first != number:
            return None
        return CorridorChanges(number, new, old is None, self._changes(row, old, new))

    def _prefix(self, cell: Cell, country: str | None = None) -> str:
        """Return a prefix, after its country's code if that has a column of its own."""
        if isinstance(cell, date):
            raise ValueError(_("is a date. Keep this column as text"))
        text = str(cell)
        if (ends := _RANGE.fullmatch(text)) and len(ends[1]) == len(ends[3]) and ends[1] < ends[3]:
            raise ValueError(_("looks like a range. Give each prefix a row of its own"))
        if _SEVERAL.fullmatch(text[:100]):
            raise ValueError(_("looks like several prefixes. Give each a row of its own"))
        if not (country is None or self.prefixes_are_whole or re.match(r"'?(\+|00)", text)):
            if _digits(cell).startswith(country):  # Also if its row names no country.
                raise ValueError(
                    _("may or may not include the country code. Write it whole, with a +")
                )
            # Only Italy keeps a number's first zero after the country code.
            text = f"+{country}{text if country == '39' else text.removeprefix('0')}"
        prefix = corridors.prefix_as_written(text)
        if prefix not in self.prefixes:
            corridors.refuse_if_no_country(prefix)
        return prefix

    def _with_amounts(
        self, row: Row, direction: str, prefix: str, old: Corridor | None
    ) -> Corridor:
        sheet = self.sheet
        price, cost = sheet.amount(row, "price"), sheet.amount(row, "cost")
        if old:
            price, cost = old.price if price is None else price, old.cost if cost is None else cost
        if price is None:
            raise RowError(
                _("%(prefix)s is a new corridor, so it needs a list price.", prefix=prefix)
            )
        given = {tier: sheet.amount(row, tier) for tier in sheet.tiers_in(row.section.positions)}
        own = {**(old.tier_prices if old else {}), **given}
        kept = {tier_id: amount for tier_id, amount in own.items() if amount is not None}
        return Corridor(direction, prefix, price, cost, kept)

    def _changes(self, row: Row, old: Corridor | None, new: Corridor) -> list[Change]:
        before, after = _amounts(old), _amounts(new)
        tier_ids = self.sheet.tiers_in(row.section.positions)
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


def _digits(cell: Cell) -> str:
    return re.sub(r"[.,]00?$|\D", "", str(cell)).removeprefix("00")


def _country_code(row: Row) -> str:
    """Return the digits of a row's country code, which may be written as +48, PL or Poland."""
    cell = row["country_code"] or row["country"]
    return _digits(cell) or str(country_codes.calling_code(str(cell)) or "")


def _direction_named(text: str) -> str | None:
    return _DIRECTIONS.get(keywords.normalise(text[:40]))


def _direction(cell: Cell) -> str:
    if direction := _direction_named(str(cell)):
        return direction
    raise ValueError(_("is no direction. Write “out” or “in”"))
