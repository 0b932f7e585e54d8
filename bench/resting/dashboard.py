"""Times the dashboard of a shop that has made all its sales within the longest period."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

from bench.browser import signed_in
from bench.figures import Figure, timed
from bench.installation import Installation
from bench.plan import Plan
from bench.shop import Shop
from bench.waiting import Failure
from blueprints.console.filters import PERIODS
from services.finance import dashboard_stats

SALES = 1_000_000
PRODUCTS = 1000
WARM_UPS = 10

# As among real goods, the n-th product sells n times less than the first. One in 50 is refunded.
_SALES = """
    CREATE UNLOGGED TABLE sales AS
    SELECT n, left(md5(n::text), 24) AS key, (n %% 50 = 0)::int AS back,
           now() - make_interval(days => %(days)s) * (1 - n / %(count)s::float8) AS at,
           (SELECT min(id) FROM products) + floor(%(products)s ^ random())::int - 1 AS product
    FROM generate_series(1, %(count)s) n
"""
# Only the tables that the dashboard reads, so the books of this shop are not audited afterwards.
_ROWS = {
    """ledger (id, event_id, kind, from_account, to_account, amount, customer_id, balance_after,
               order_id, payment_id, posted_at)""": """
        'led_' || key || place, 'pay:' || key, kind, source, target, 25, 'cus_' || key,
        25 * (place % 2), 'ord_' || key, 'pay_' || key, at FROM sales JOIN (VALUES
            (1, 'payment', 'provider', 'wallet'), (2, 'purchase', 'wallet', 'sales'),
            (3, 'return', 'sales', 'wallet'), (4, 'refund', 'wallet', 'provider')
        ) moves (place, kind, source, target) ON place <= 2 + 2 * back ORDER BY n
    """,
    """orders (id, customer_id, status, total, paid, returned, provider_code, transaction_id,
               created_at, expires_at)""": """
        'ord_' || key, 'cus_' || key, (ARRAY['delivered', 'refunded'])[1 + back], 25,
        25 - 25 * back, 25 * back, 'pay', key, at, at FROM sales
    """,
    "customers (id, email, guest)": "'cus_' || key, key || '@example.com', true FROM sales",
    "order_lines (order_id, product_id, sku, name, price, quantity)": """
        'ord_' || key, product, 'card', 'Sample card', 25, 1 FROM sales
    """,
    "payments (id, provider_code, transaction_id, status, amount, fee, customer_id, order_id)": """
        'pay_' || key, 'pay', key, 'succeeded', 25, 0.63, 'cus_' || key, 'ord_' || key FROM sales
    """,
    "codes (id, product_id, sealed, fingerprint, batch_id, cost, order_id)": """
        -n, product, sha512(key::bytea), sha256(key::bytea), 'sample', 20, 'ord_' || key FROM sales
    """,
    "deliveries (order_id, slot, code_id, provider_code, transaction_id, event_id)": """
        'ord_' || key, 1, -n, 'pay', key, 'pay:' || key FROM sales
    """,
}
_BY_THE_LEDGER = """
    SELECT sum(CASE kind WHEN 'purchase' THEN amount WHEN 'return' THEN -amount END) FROM ledger
    WHERE posted_at >= %s::timestamp AT TIME ZONE (SELECT min(time_zone) FROM shops)
"""


def _fill_table(installation: Installation, columns: str) -> None:
    """Insert a table's rows with no check of their keys, and build its indexes afterwards."""
    table = columns.split()[0]
    with psycopg.connect(installation.database_url, autocommit=True) as database:
        database.execute(
            f"""
            SET session_replication_role = replica; SET maintenance_work_mem = '256MB';
            SELECT set_config('paidonce.tenant', id::text, false) FROM tenants WHERE slug = 'bench';
            UPDATE pg_index SET indisready = false, indisvalid = false
            WHERE indrelid = '{table}'::regclass
            """
        )
        database.execute(f"INSERT INTO {columns} SELECT {_ROWS[columns]}; REINDEX TABLE {table}")
        database.execute(f"VACUUM (ANALYZE) {table}")


def _fill(installation: Installation, count: int) -> None:
    database = installation.database
    database.execute(
        """
        INSERT INTO products (tenant_id, sku, name, price)
        SELECT tenant_id, sku || n, name, price FROM products, generate_series(2, %s) n
        """,
        [PRODUCTS],
    )
    database.execute("UPDATE shops SET time_zone = 'Europe/Warsaw'")
    with installation.workers_stopped(), ThreadPoolExecutor(2) as pool:
        sizes = {"days": max(PERIODS) - 1, "count": count, "products": PRODUCTS}
        psycopg.ClientCursor(database).execute(_SALES, sizes)
        list(pool.map(partial(_fill_table, installation), _ROWS))
        database.execute("DROP TABLE sales")


def _check(installation: Installation, days: int) -> None:
    with installation.acting_for("bench"):
        figures = dashboard_stats.daily_figures(days)
    shown = sum(day.sales for day in figures)
    if shown != (booked := installation.value(_BY_THE_LEDGER, figures[0].day)):
        raise Failure(f"The dashboard has sales of {shown} in {days} days, the ledger {booked}.")


def dashboard(shop: Shop, plan: Plan) -> Iterator[Figure]:
    installation, count, began = shop.installation, plan.scaled(SALES, 100), time.monotonic()
    _fill(installation, count)
    filled = time.monotonic()
    print(f"Filled {count:,} sales in {filled - began:.0f} s", file=sys.stderr)
    installation.wait_for_totals()
    title = f"Dashboard of {count:,} sales"
    yield Figure(f"{title}: added up once", "per_s", [count / (time.monotonic() - filled)])
    installation.vacuum_and_checkpoint()
    finance = signed_in(shop.port, installation.database, "finance", "finance@example.com")
    for days in PERIODS:
        _check(installation, days)
        seconds = [
            finance.seconds("/console/", {"days": str(days)}, "Best sellers")
            for _ in range(WARM_UPS + 5 * plan.rounds)
        ]
        yield timed(f"{title}: {days} days", seconds[WARM_UPS:], 150)
