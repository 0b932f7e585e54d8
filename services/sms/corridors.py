"""Keeps the corridors: what a segment costs and sells for, by direction and number prefix."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from phonenumbers import COUNTRY_CODE_TO_REGION_CODE, PhoneMetadata
from sqlalchemy import delete

from models import Rate, db, query
from services.catalogue import products, tiers
from services.common import formats, phones
from services.common.i18n import _
from services.common.refusals import Conflict


@dataclass(frozen=True)
class Corridor:
    direction: str
    prefix: str
    price: Decimal
    cost: Decimal | None = None
    tier_prices: Mapping[str, Decimal] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """Return the direction and the prefix together, such as `out+48`."""
        return self.direction + self.prefix

    @property
    def loses(self) -> bool:
        """Return whether any of the corridor's prices is below its cost."""
        return self.cost is not None and min([self.price, *self.tier_prices.values()]) < self.cost


def every() -> dict[str, Corridor]:
    """Return all corridors by id, outbound first and in the order of their prefixes."""
    own: dict[tuple[str, str], dict[str, Decimal]] = defaultdict(dict)
    for row in query.rows("SELECT * FROM tier_rates"):
        own[row.direction, row.prefix][row.tier_id] = row.price
    rates = query.rows("SELECT * FROM rates ORDER BY direction DESC, prefix")
    found = (
        Corridor(
            rate.direction, rate.prefix, rate.price, rate.cost, own[rate.direction, rate.prefix]
        )
        for rate in rates
    )
    return {corridor.id: corridor for corridor in found}


def add(corridor: Corridor) -> bool:
    """Add a corridor. Return False if an identical one exists, as after a double click."""
    products.lock_catalogue()
    existing = every().get(corridor.id)
    if existing is None:
        save([corridor])
    elif existing != corridor:
        why = _("There is already a corridor for %(prefix)s.", prefix=corridor.prefix)
        raise Conflict(why, field="prefix")
    return existing is None


def save(corridors: Sequence[Corridor]) -> None:
    """Save corridors, replacing those with the same ids. Accepted messages keep their prices."""
    products.lock_catalogue()
    query.run(
        """
        INSERT INTO rates (direction, prefix, price, cost)
        SELECT * FROM unnest(CAST(:directions AS text[]), CAST(:prefixes AS text[]),
                             CAST(:prices AS numeric[]), CAST(:costs AS numeric[]))
        ON CONFLICT ON CONSTRAINT rates_key
        DO UPDATE SET price = excluded.price, cost = excluded.cost
        """,
        **_keys(corridors),
        prices=[corridor.price for corridor in corridors],
        costs=[corridor.cost for corridor in corridors],
    )
    _remove_tier_prices(corridors)
    for tier in tiers.list_all():
        priced = [corridor for corridor in corridors if tier.id in corridor.tier_prices]
        query.run(
            """
            INSERT INTO tier_rates (tier_id, direction, prefix, price)
            SELECT :tier_id, * FROM unnest(
                CAST(:directions AS text[]), CAST(:prefixes AS text[]), CAST(:prices AS numeric[]))
            """,
            tier_id=tier.id,
            **_keys(priced),
            prices=[corridor.tier_prices[tier.id] for corridor in priced],
        )


def remove(corridor: Corridor) -> None:
    products.lock_catalogue()
    _remove_tier_prices([corridor])
    db.session.execute(delete(Rate).filter_by(direction=corridor.direction, prefix=corridor.prefix))


def _keys(corridors: Sequence[Corridor]) -> dict[str, list[str]]:
    return {
        "directions": [corridor.direction for corridor in corridors],
        "prefixes": [corridor.prefix for corridor in corridors],
    }


def _remove_tier_prices(corridors: Sequence[Corridor]) -> None:
    sql = "DELETE FROM tier_rates WHERE direction || prefix = ANY (:ids)"
    query.run(sql, ids=[corridor.id for corridor in corridors])


def prefix_as_written(text: str) -> str:
    """Parse a prefix as it was typed, or as a spreadsheet left it.

    The text of its ValueError is worded to follow the prefix in a sentence.
    """
    bare = re.sub(r"^['=]+|[.,]00?$", "", text)
    # Without its apostrophe, +1-242 is a sum to a spreadsheet, and a long prefix becomes 4.85E+10.
    if re.fullmatch(r"[-−][0-9]+|\+?[0-9]+[.,][0-9]+(E\+?[0-9]+)?", bare, re.IGNORECASE):
        raise ValueError(_("looks like the result of a calculation. Write the prefix as text"))
    try:
        return phones.parse_prefix(re.sub("[‐-–\u202a-\u202e]", "", bare))
    except ValueError:
        raise ValueError(
            _("is not the start of a number. Write it as +48, or + alone for every number")
        ) from None


def refuse_if_no_country(prefix: str) -> None:
    """Raise ValueError if the prefix fits no country's code.

    The error's text is worded to follow the prefix in a sentence.
    """
    codes = (f"+{code}" for code in COUNTRY_CODE_TO_REGION_CODE)
    if not any(prefix.startswith(code) or code.startswith(prefix) for code in codes):
        raise ValueError(_("does not begin with a country's code"))


def place(prefix: str) -> str:
    """Return the prefix's country in the reader's language, or "" if it has no country's code."""
    if prefix == "+":
        return _("Everywhere else")
    codes = (int(prefix[1:end]) for end in (2, 3, 4))
    code = next(
        (candidate for candidate in codes if candidate in COUNTRY_CODE_TO_REGION_CODE), None
    )
    if code is None:
        return ""
    main, *others = COUNTRY_CODE_TO_REGION_CODE[code]
    for region in others:
        known = PhoneMetadata.metadata_for_region(region)
        if known and re.match(known.leading_digits or "(?!)", prefix.removeprefix(f"+{code}")):
            return formats.country(region)
    country = formats.country(main)
    return _("%(country)s and others", country=country) if others else country
