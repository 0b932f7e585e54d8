"""Computes the dashboard's figures.

An order counts on the day it was placed, net of what went back. An SMS counts on the day it was
billed, and a payment's fee on the day it was credited. Money that was spent from a wallet and then
taken back counts on the day it went, until the debt is paid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import Row

from models import query
from models.inbox import IN_THE_QUEUE
from services.common import shop_settings
from services.common.money import ZERO
from services.finance import sales_totals
from services.finance.order_margins import KEPT

LISTED = 6

Rows = Sequence[Row[*tuple[Any, ...]]]


@dataclass(frozen=True)
class Day:
    day: date
    orders: int = 0
    sales: Decimal = ZERO
    margin: Decimal = ZERO
    """The sales of delivered orders, less what their goods cost, `fees` and `lost`.

    Codes that were replaced count as a cost too.
    """
    codes_without_cost: int = 0
    """The number of codes with no known cost. `margin` leaves out what they sold for."""
    sales_without_cost: Decimal = ZERO
    sms_sales: Decimal = ZERO
    """The part of `sales` that came from SMS."""
    sms_without_cost: int = 0
    """The number of messages with no known cost, which `margin` leaves out."""
    fees: Decimal = ZERO
    """The fees of all payments, top-ups included. A refund gives no fee back."""
    lost: Decimal = ZERO
    """Money spent from wallets and then charged back or corrected. It is taken off `sales`."""


def _midnights(count: int) -> list[datetime]:
    zone = shop_settings.time_zone()
    today = datetime.now(zone).date()
    return [
        datetime.combine(today - timedelta(days=back), time(), zone)
        for back in reversed(range(count))
    ]


def daily_figures(count: int) -> list[Day]:
    """Return the figures of the last `count` days, up to today in the shop's time zone."""
    midnights = _midnights(count)
    result = [Day(midnight.date()) for midnight in midnights]
    for row in sales_totals.by_day(midnights):
        result[row.position] = Day(
            result[row.position].day,
            orders=int(row.orders),
            sales=row.sales,
            margin=row.margin - row.fees,
            codes_without_cost=int(row.codes_without_cost),
            sales_without_cost=row.sales_without_cost,
            sms_sales=row.sms_sales,
            sms_without_cost=int(row.sms_without_cost),
            fees=row.fees,
        )
    for position, lost in _losses(midnights):
        day = result[position]
        result[position] = replace(day, sales=day.sales - lost, margin=day.margin - lost, lost=lost)
    return result


def _losses(midnights: list[datetime]) -> Rows:
    """Return the losses by day, charging each wallet's debt to the rows that put it in debt.

    The newest top-up is charged first. What the wallet's orders' own payments lack is already off
    their sales, and what an account holds of a guest's money is not lost.
    """
    return query.rows(
        f"""
        SELECT width_bucket(taken.posted_at, CAST(:midnights AS timestamptz[])) - 1 AS position,
               sum(least(taken.amount, debtor.lost - taken.before))
        FROM (
            SELECT id, -balance - (
                SELECT coalesce(sum(o.total - o.returned - {KEPT}), 0) FROM orders o
                WHERE o.customer_id = c.id AND o.transaction_id IS NOT NULL
            ) - coalesce((
                SELECT least(greatest(balance, 0), c.collected) FROM customers
                WHERE id = c.collected_by
            ), 0) AS lost
            FROM customers c WHERE {sales_totals.IN_DEBT} OFFSET 0
        ) debtor, LATERAL (
            SELECT posted_at, amount,
                   sum(amount) OVER (ORDER BY order_id IS NOT NULL, seq DESC) - amount AS before
            FROM (
                SELECT posted_at, order_id, seq, least(amount, -balance_after) AS amount
                FROM ledger l WHERE debtor.lost > 0 AND customer_id = debtor.id
                 AND kind IN ('refund', 'reversal') AND from_account = 'wallet'
                 AND balance_after < 0 AND NOT EXISTS (SELECT FROM ledger WHERE reverses = l.id)
                 AND (SELECT type FROM events WHERE id = l.event_id) <> 'ledger.reversed'
            ) into_debt
        ) taken
        WHERE taken.before < debtor.lost AND taken.posted_at >= :since GROUP BY position
        """,
        midnights=midnights,
        since=midnights[0],
    )


def best_sellers(count: int) -> Rows:
    """Return the products that sold the most codes in the last `count` days."""
    return sales_totals.best_sellers(_midnights(count)[0], LISTED)


def low_stock() -> Rows:
    """Return the products that are low on stock and have no source, or that orders wait for."""
    return query.rows(
        f"""
        SELECT *, count(*) OVER () AS of_all FROM (
            SELECT sku, name, (
                SELECT count(*) FROM (
                    SELECT FROM codes WHERE product_id = p.id AND on_sale AND order_id IS NULL
                    LIMIT :low + 1
                ) free
            ) AS stock, (
                SELECT coalesce(sum(awaited), 0) FROM order_lines
                WHERE product_id = p.id AND awaited > 0
            ) AS awaited, listed AND NOT EXISTS (
                SELECT FROM product_sources s WHERE product_id = p.id AND can_supply(s, p.price)
            ) AS needs_stock
            FROM products p
        ) counted
        WHERE (needs_stock AND stock <= :low) OR awaited > 0
        ORDER BY awaited DESC, stock, name LIMIT {LISTED}
        """,
        low=shop_settings.current().low_stock,
    )


def overview() -> Row[*tuple[Any, ...]]:
    """Return what the shop has set up, and what waits for a person."""
    [row] = query.rows(
        f"""
        SELECT EXISTS (SELECT FROM products) AS has_product,
               EXISTS (SELECT FROM batches WHERE added > 0)
               OR EXISTS (SELECT FROM product_sources) AS has_codes,
               EXISTS (SELECT FROM deliveries)
               OR EXISTS (SELECT FROM fulfilments WHERE filled > 0) AS has_sale,
               EXISTS (SELECT FROM sellers) AS has_seller,
               EXISTS (SELECT FROM routes) AS has_sms,
               EXISTS (SELECT FROM routes WHERE blocked_for IS NOT NULL) AS has_blocked_route,
               (SELECT count(*) FROM sender_names WHERE status = 'pending') AS waiting_names,
               EXISTS (SELECT FROM activity WHERE subject = 'brand')
               OR EXISTS (SELECT FROM shops WHERE num_nonnulls(logo_id, tagline) > 0) AS has_brand,
               (SELECT count(*) FROM incidents WHERE status = 'open') AS open_incidents,
               (SELECT count(*) FROM reviews WHERE status = 'open') AS open_reviews,
               (SELECT count(*) FROM threads WHERE {IN_THE_QUEUE}) AS open_threads,
               (SELECT count(*) FROM mails WHERE status = 'pending' AND tries > 1) AS stuck_mails
        """
    )
    return row
