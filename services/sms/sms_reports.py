"""Reports what SMS earned and cost.

A message counts when it is billed, and its revenue is read from the ledger.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

from sqlalchemy import Row

from models import query
from services.common import shop_settings

LISTED = 100

Figures = Row[*tuple[Any, ...]]

_BILLED = """
    billed AS (
        SELECT m.direction, m.origin, m.customer_id, m.segments, m.cost,
               CASE m.direction WHEN 'in' THEN m.sender ELSE m.recipient END AS far_party,
               coalesce(l.amount, 0) AS revenue
        FROM messages m LEFT JOIN standing_ledger l ON l.message_id = m.id
        WHERE m.billed_at >= :since AND m.billed_at < :until
    ), sold AS (SELECT * FROM billed WHERE customer_id IS NOT NULL)
"""
# A sum leaves out what is NULL, and is NULL if all is: an unknown cost never counts as zero.
_SUMS = """
    count(*) AS messages, coalesce(sum(segments), 0) AS segments,
    coalesce(sum(revenue), 0) AS revenue, sum(cost) AS cost, sum(revenue - cost) AS margin,
    count(*) - count(cost) AS without_cost
"""


@dataclass(frozen=True)
class Period:
    """Whole days in the shop's time zone, the last one included."""

    first: date
    last: date

    @classmethod
    def up_to_today(cls, days: int) -> "Period":
        today = datetime.now(shop_settings.time_zone()).date()
        return cls(today - timedelta(days=days - 1), today)

    def _rows(self, sql: str, **parameters: object) -> Sequence[Figures]:
        since, until = (
            datetime.combine(day, time(), shop_settings.time_zone())
            for day in (self.first, self.last + timedelta(days=1))
        )
        return query.rows(f"WITH {_BILLED} {sql}", since=since, until=until, **parameters)

    def total(self) -> Figures:
        return self._rows(f"SELECT {_SUMS} FROM sold")[0]

    def by_corridor(self) -> Sequence[Figures]:
        """Return the figures by today's corridors. `prefix` is None for what none covers."""
        return self._rows(
            f"""
            , starts AS (
                SELECT direction, left(far_party, (SELECT max(length(prefix)) FROM rates)) AS start,
                       {_SUMS} FROM sold GROUP BY 1, 2
            )
            SELECT direction, (
                SELECT max(prefix) FROM generate_series(1, length(start)) n
                JOIN rates r ON r.direction = s.direction AND r.prefix = left(start, n)
            ) AS prefix, CAST(sum(messages) AS bigint) AS messages, sum(segments) AS segments,
            sum(revenue) AS revenue, sum(cost) AS cost, sum(margin) AS margin,
            CAST(sum(without_cost) AS bigint) AS without_cost, count(*) OVER () AS of_all
            FROM starts s GROUP BY 1, 2 ORDER BY revenue DESC, 1, 2 LIMIT {LISTED}
            """
        )

    def by_customer(self) -> Sequence[Figures]:
        return self._rows(
            f"""
            SELECT c.id, c.email, theirs.* FROM (
                SELECT customer_id, {_SUMS}, count(*) OVER () AS of_all FROM sold
                GROUP BY 1 ORDER BY revenue DESC, 1 LIMIT {LISTED}
            ) theirs JOIN customers c ON c.id = customer_id ORDER BY revenue DESC, c.email
            """
        )

    def own(self) -> Sequence[Figures]:
        """Return what no customer pays for, by `kind`: `agent`, `auto_reply` or `in`."""
        return self._rows(
            f"""
            SELECT coalesce(origin, direction) AS kind, {_SUMS} FROM billed
            WHERE customer_id IS NULL GROUP BY 1 ORDER BY 1
            """
        )
