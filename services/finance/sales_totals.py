"""Adds sales up by the quarter of an hour, so that the dashboard need not read each one.

A worker stores the sums of past quarters. A reader takes those, and computes the rest from the
books with the same SQL: the newest quarters, and any whose rows have changed since they were
stored (see `models/sql/3_totals.sql`). It does both in one statement, so its figures are exact
however far behind the worker is.
"""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any

from sqlalchemy import Row

from models import query
from services.finance.order_margins import KEPT, MARGIN, STANDS, WITH_COSTS

LEDGER_ROWS_AT_ONCE = 10_000
STALE_QUARTERS_AT_ONCE = 20

Rows = Sequence[Row[*tuple[Any, ...]]]

IN_DEBT = """
    id = ANY (ARRAY(SELECT DISTINCT customer_id FROM ledger WHERE balance_after < 0))
    AND balance < 0
"""
"""The condition that a customer is in debt. An index of balances would slow every sale down."""

_PRODUCT_QUARTERS = "product_totals WHERE span = 'quarter'"
_QUARTER = "interval '15 minutes'"
_FIGURES = (
    *("orders", "sales", "margin", "codes_without_cost", "sales_without_cost"),
    *("sms_sales", "sms_without_cost", "fees", "into_wallets"),
)
_COLUMNS = ", ".join(_FIGURES)
_SUMS = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in _FIGURES)


def _in_span(moment: str) -> str:
    return f"{moment} >= span.starts_at AND {moment} < span.ends_at"


def _part(moment: str, rows: str, **figures: str) -> str:
    """Return SQL for what each of these rows adds to the figures, if its moment is in `span`."""
    values = ", ".join(f"{figures.get(name, 0)} AS {name}" for name in _FIGURES)
    return f"SELECT {moment} AS moment, {values} FROM {rows} AND {_in_span(moment)}"


_ORDERS = _part(
    "o.created_at",
    f"{WITH_COSTS} WHERE o.transaction_id IS NOT NULL",
    orders=f"CAST({STANDS} AS int)",
    sales=KEPT,
    margin=MARGIN,
    codes_without_cost="codes.without_cost",
    sales_without_cost="left_out.sales",
)
_SMS = _part(
    "m.billed_at",
    """messages m, LATERAL (
        SELECT coalesce(sum(amount), 0) AS revenue FROM standing_ledger WHERE message_id = m.id
    ) charged WHERE m.customer_id IS NOT NULL""",
    sales="revenue",
    margin="revenue - m.cost",
    sms_sales="revenue",
    sms_without_cost="CAST(m.cost IS NULL AS int)",
)
_FEES = _part(
    "l.posted_at",
    "standing_ledger l WHERE l.kind = 'payment'",
    fees="(SELECT fee FROM payments WHERE id = l.payment_id)",
)
_WALLETS = _part(
    "posted_at",
    "ledger WHERE true",
    into_wallets="CASE to_account WHEN 'wallet' THEN amount ELSE -amount END",
)
_UNITS = f"""
    SELECT o.created_at AS moment, l.product_id, l.quantity - l.failed AS sold
    FROM orders o, LATERAL (SELECT * FROM order_lines WHERE order_id = o.id OFFSET 0) l
    WHERE {STANDS} AND {_in_span("o.created_at")}
"""


def _from_the_books(*parts: str) -> str:
    """Return SQL for the rows of these parts in each of the `spans`."""
    return f"(SELECT part.* FROM spans span, LATERAL ({' UNION ALL '.join(parts)} OFFSET 0) part)"


_ADDED_UNTIL = f"(SELECT coalesce(max(starts_at) + {_QUARTER}, 'epoch') FROM sales_totals)"
_NOT_STORED = f"""
    stale AS (
        SELECT DISTINCT starts_at FROM stale_totals
        WHERE starts_at >= :since AND starts_at < {_ADDED_UNTIL}
    ), spans (starts_at, ends_at) AS (
        SELECT starts_at, starts_at + {_QUARTER} FROM stale
        UNION ALL SELECT greatest({_ADDED_UNTIL}, :since), 'infinity'
    )
"""
_STORED = """
    sales_totals WHERE starts_at >= :since AND starts_at NOT IN (SELECT starts_at FROM stale)
"""


def by_day(midnights: Sequence[datetime]) -> Rows:
    """Return the figures of each day that has any, with the `position` of its first midnight."""
    _without_compiling()
    return query.rows(
        f"""
        WITH {_NOT_STORED}
        SELECT width_bucket(moment, CAST(:midnights AS timestamptz[])) - 1 AS position, {_SUMS}
        FROM (
            SELECT starts_at AS moment, {_COLUMNS} FROM {_STORED}
            UNION ALL {_from_the_books(_ORDERS, _SMS, _FEES)}
        ) figures GROUP BY position
        """,
        midnights=list(midnights),
        since=midnights[0],
    )


def wallets() -> Row[*tuple[Any, ...]]:
    """Return the `credit` in all wallets that have any, and the `debts` of the others."""
    [row] = query.rows(
        f"""
        WITH {_NOT_STORED}
        SELECT debts, debts + (SELECT coalesce(sum(into_wallets), 0) FROM {_STORED}) + (
            SELECT coalesce(sum(into_wallets), 0) FROM {_from_the_books(_WALLETS)} moved
        ) AS credit
        FROM (SELECT coalesce(-sum(balance), 0) AS debts FROM customers WHERE {IN_DEBT}) owed
        """,
        since=datetime.fromtimestamp(0, UTC),
    )
    return row


def best_sellers(since: datetime, at_most: int) -> Rows:
    """Return the `name` and the units `sold` of the products that sold most since a midnight."""
    return query.rows(
        f"""
        WITH {_NOT_STORED}
        SELECT (SELECT name FROM products WHERE id = product_id), CAST(sold AS bigint) FROM (
            SELECT product_id, sum(sold) AS sold FROM (
                SELECT product_id, sold FROM product_totals
                WHERE span = 'quarter' AND starts_at >= :since AND starts_at < :whole_days_from
                UNION ALL SELECT product_id, sold FROM product_totals
                WHERE span = 'day' AND starts_at >= :whole_days_from
                UNION ALL SELECT product_id, -sold FROM product_totals
                WHERE span = 'quarter' AND starts_at = ANY (ARRAY(SELECT starts_at FROM stale))
                UNION ALL SELECT product_id, sold FROM {_from_the_books(_UNITS)} units
            ) counts GROUP BY product_id HAVING sum(sold) > 0
            ORDER BY sold DESC, product_id LIMIT :at_most
        ) best ORDER BY sold DESC, product_id
        """,
        since=since,
        whole_days_from=datetime.combine(since.astimezone(UTC) + timedelta(days=1), time(), UTC),
        at_most=at_most,
    )


def _without_compiling() -> None:
    """Turn PostgreSQL's compiler off for this transaction. It takes longer than these sums do."""
    query.run("SET LOCAL jit = off")


def add_up() -> bool:
    """Store the sums of some quarters that are due, and return whether there were any."""
    if not (query.try_lock_name("totals") and (due := _due_spans(committed_until()))):
        return False
    _without_compiling()
    spans = """
        spans (starts_at, ends_at) AS (
            SELECT * FROM unnest(CAST(:starts AS timestamptz[]), CAST(:ends AS timestamptz[]))
        )
    """
    bounds = {"starts": [span.starts_at for span in due], "ends": [span.ends_at for span in due]}
    # The notes go before the books are read, so a change that commits meanwhile keeps its note.
    for span in due:
        for rows in ("stale_totals WHERE", "sales_totals WHERE", f"{_PRODUCT_QUARTERS} AND"):
            sql = f"DELETE FROM {rows} starts_at >= :starts_at AND starts_at < :ends_at"
            query.run(sql, **span._asdict())
    # A span's last quarter gets a row even if it is empty, which records how far the work has come.
    query.run(
        f"""
        WITH {spans} INSERT INTO sales_totals (starts_at, {_COLUMNS})
        SELECT quarter_of(moment), {_SUMS} FROM (
            {_from_the_books(_ORDERS, _SMS, _FEES, _WALLETS)}
            UNION ALL SELECT ends_at - {_QUARTER}{", 0" * len(_FIGURES)} FROM spans
        ) figures GROUP BY 1
        """,
        **bounds,
    )
    query.run(
        f"""
        WITH {spans} INSERT INTO product_totals (span, starts_at, product_id, sold)
        SELECT 'quarter', quarter_of(moment), product_id, sum(sold)
        FROM {_from_the_books(_UNITS)} units GROUP BY 2, 3
        """,
        **bounds,
    )
    for days in {_days_around(*span) for span in due}:
        _add_up_days(*days)
    return True


def committed_until() -> datetime:
    """Return a time such that all which was written before it has committed, or never will."""
    until: datetime = query.value(
        """
        SELECT min(complete_until(book, now()))
        FROM unnest(CAST('{orders, ledger, messages}' AS regclass[])) book
        """
    )
    return until


def _due_spans(committed: datetime) -> Rows:
    """Return some quarters that have changed, and a stretch of those that are not yet added up."""
    return query.rows(
        f"""
        (SELECT DISTINCT starts_at, starts_at + {_QUARTER} AS ends_at FROM stale_totals
         WHERE starts_at < {_ADDED_UNTIL} ORDER BY starts_at LIMIT {STALE_QUARTERS_AT_ONCE})
        UNION ALL SELECT {_ADDED_UNTIL}, least(closed_by(:committed), (
            SELECT quarter_of(posted_at) + {_QUARTER} FROM ledger WHERE posted_at >= {_ADDED_UNTIL}
            ORDER BY posted_at OFFSET :rows LIMIT 1
        )) WHERE {_ADDED_UNTIL} < closed_by(:committed)
        """,
        committed=committed,
        rows=LEDGER_ROWS_AT_ONCE,
    )


def _days_around(starts_at: datetime, ends_at: datetime) -> tuple[datetime, datetime]:
    """Return the midnights in UTC between which a span lies."""
    return _utc_midnight(starts_at), _utc_midnight(ends_at + timedelta(days=1, seconds=-1))


def _utc_midnight(moment: datetime) -> datetime:
    return datetime.combine(moment.astimezone(UTC), time(), UTC)


def _add_up_days(since: datetime, until: datetime) -> None:
    """Add the products' quarters up to days, of which a long period has far fewer."""
    within = "starts_at >= :since AND starts_at < :until"
    days = {"since": since, "until": until}
    query.run(f"DELETE FROM product_totals WHERE span = 'day' AND {within}", **days)
    query.run(
        f"""
        INSERT INTO product_totals (span, starts_at, product_id, sold)
        SELECT 'day', date_trunc('day', starts_at, 'UTC'), product_id, sum(sold)
        FROM {_PRODUCT_QUARTERS} AND {within} GROUP BY 2, 3
        """,
        **days,
    )
