"""Defines the two made-up shops of the demo."""

from dataclasses import dataclass
from typing import NamedTuple


class Range(NamedTuple):
    """A range of products, with one for each face value, sold at that value."""

    name: str
    category: str
    colours: tuple[str, str]
    values: tuple[int, ...]


@dataclass(frozen=True)
class Sample:
    slug: str
    name: str
    currency: str
    tagline: str
    colour: str
    banner_colour: str
    tax_rate: int
    orders: int
    ranges: tuple[Range, ...]


GAMES = Sample(
    "sample-games",
    "Sample Games",
    "PLN",
    "Game credit and gift cards",
    colour="#6d3df0",
    banner_colour="#1d1440",
    tax_rate=23,
    orders=110,
    ranges=(
        Range("Sample Arcade", "Games", ("#7c3aed", "#db2777"), (25, 100)),
        Range("Sample Quest", "Games", ("#047857", "#65a30d"), (40, 120)),
        Range("Sample Racer", "Games", ("#dc2626", "#f59e0b"), (60,)),
        Range("Sample Cinema", "Film and music", ("#0f172a", "#be123c"), (60, 120)),
        Range("Sample Tunes", "Film and music", ("#0e7490", "#10b981"), (20,)),
        Range("Sample Books", "Gift cards", ("#92400e", "#d97706"), (30,)),
        Range("Sample Cloud", "Software", ("#1d4ed8", "#06b6d4"), (90, 180)),
    ),
)
MOBILE = Sample(
    "sample-sms",
    "Sample SMS",
    "EUR",
    "Airtime and data for every phone",
    colour="#f5b700",
    banner_colour="#064e45",
    tax_rate=20,
    orders=40,
    ranges=(
        Range("Sample Mobile", "Airtime", ("#0f766e", "#22c55e"), (5, 10, 25)),
        Range("Sample Talk", "Airtime", ("#c2410c", "#eab308"), (10, 20)),
        Range("Sample Data", "Data", ("#1e3a8a", "#0ea5e9"), (8, 15)),
        Range("Sample Roaming", "Data", ("#581c87", "#6366f1"), (30,)),
    ),
)
