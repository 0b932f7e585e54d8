"""Prices a segment by the corridor with the longest prefix, at the customer's tier."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from models import query

_LONGEST_NUMBER = len("+123456789012345")


@dataclass(frozen=True)
class Tariff:
    price: Decimal
    cost: Decimal | None

    def times(self, segments: int) -> "Tariff":
        return Tariff(self.price * segments, None if self.cost is None else self.cost * segments)


def per_segment(
    direction: str, far_parties: Collection[str], customer_id: str | None
) -> dict[str, Tariff]:
    """Return the tariff of one segment for each party that a corridor covers."""
    found = query.rows(
        """
        SELECT r.prefix, coalesce(t.price, r.price) AS price, r.cost FROM rates r
        LEFT JOIN tier_rates t ON (t.direction, t.prefix) = (r.direction, r.prefix)
             AND t.tier_id = (SELECT tier_id FROM customers WHERE id = :customer_id)
        WHERE r.direction = :direction
          AND r.prefix IN (SELECT unnest(string_to_array(:prefixes, ' ')))
        """,
        direction=direction,
        customer_id=customer_id,
        prefixes=" ".join({prefix for party in far_parties for prefix in _prefixes(party)}),
    )
    corridors = {row.prefix: Tariff(row.price, row.cost) for row in found}
    longest = {
        party: next((prefix for prefix in _prefixes(party) if prefix in corridors), None)
        for party in far_parties
    }
    return {party: corridors[prefix] for party, prefix in longest.items() if prefix}


def _prefixes(party: str) -> list[str]:
    return [party[:length] for length in range(min(len(party), _LONGEST_NUMBER), 0, -1)]
