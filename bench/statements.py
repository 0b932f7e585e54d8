"""Times the reconciling of a large statement. `python -m bench.statements` runs only this."""

import csv
import io
import time
from collections.abc import Iterator
from datetime import datetime, timedelta

import click
import psycopg
import xlsxwriter

from bench.browser import signed_in
from bench.shop import Shop, running_shop
from bench.waiting import Failure

ROWS = 100_000
TARGET_MS = 30_000
FIRST = datetime.fromisoformat("2026-01-01T00:00")
GAP = timedelta(seconds=20)

# Written straight into the tables, so the books of this shop are not audited afterwards.
_SALES = {
    "events (id, provider_code, connection, type, digest, status, fact)": """
        'large:' || n, 'large', 'large', 'payment.succeeded', '', 'settled',
        jsonb_build_object('amount', '25.00',
                           'happened_at', to_char(at, 'YYYY-MM-DD"T"HH24:MI:SS"Z"'))
    """,
    "orders (id, customer_id, status, total, paid, provider_code, expires_at)": """
        ord, wallet, 'delivered', 25, 25, 'large', at
    """,
    "order_lines (order_id, product_id, sku, name, price, quantity)": """
        ord, 1, 'card', 'Card', 25, 1
    """,
    "checkouts (order_id, connection, reference)": "ord, 'large', 'cs_' || n",
    "payments (id, provider_code, transaction_id, status, amount, customer_id, order_id)": """
        'pay_' || n, 'large', 'pi_sample' || n, 'succeeded', 25, wallet, ord
    """,
    """ledger (id, event_id, kind, from_account, to_account, amount, customer_id, balance_after,
               order_id, payment_id)""": """
        'led_' || n, 'large:' || n, 'payment', 'provider', 'wallet', 25, wallet, 25,
        ord, 'pay_' || n
    """,
    "deliveries (order_id, slot, code_id, provider_code, transaction_id, event_id)": """
        ord, 1, -n, 'large', 'pi_sample' || n, 'large:' || n
    """,
}


def _fill(shop: Shop, database: psycopg.Connection, rows: int) -> None:
    shop.call("POST", "/connections", name="large", provider="standard")
    wallet = shop.call("POST", "/customers", email="large@example.com")["id"]
    sales = """
        SELECT n, 'ord_' || lpad(to_hex(n), 24, '0') AS ord, %s AS wallet, %s + n * %s AS at
        FROM generate_series(1, %s) n
    """
    with database.transaction():
        database.execute("SET LOCAL session_replication_role = replica")  # No check of each key.
        database.execute(
            "SELECT set_config('paidonce.tenant', id::text, true) FROM tenants WHERE slug = 'bench'"
        )
        for table, values in _SALES.items():
            insert = f"INSERT INTO {table} SELECT {values} FROM ({sales}) sales"
            database.execute(insert, [wallet, FIRST, GAP, rows])
    database.execute("VACUUM ANALYZE")


def _rows(rows: int) -> Iterator[list[object]]:
    """Yield rows in Stripe's format. In a hundred, one has an unknown id and one a wrong amount."""
    yield [
        *("id", "Created date (UTC)", "Amount", "Amount Refunded", "Currency", "Fee", "Status"),
        *("Description", "Customer Email", "PaymentIntent ID", "order_id (metadata)"),
    ]
    for n in range(1, rows + 1):
        amount, payment = 24 if n % 100 == 7 else 25, -n if n % 100 == 3 else n
        yield [
            *(f"ch_sample{n}", FIRST + n * GAP, amount, 0, "eur", 0.63, "Paid", "Sample card"),
            *(f"buyer-{n}@example.com", f"pi_sample{payment}", f"ord_{n:024x}"),
        ]


def _files(rows: int) -> dict[str, bytes]:
    text, workbook = io.StringIO(), io.BytesIO()
    csv.writer(text).writerows(_rows(rows))
    with xlsxwriter.Workbook(workbook, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(_rows(rows)):
            sheet.write_row(number, 0, row)
    return {"CSV": text.getvalue().encode(), "XLSX": workbook.getvalue()}


def statement_seconds(shop: Shop, database: psycopg.Connection, rows: int) -> dict[str, float]:
    """Time each file format from before the upload until the result's page has come."""
    _fill(shop, database, rows)
    shop.installation.wait_for_totals()
    browser, seconds = signed_in(shop.port, database, "finance", "finance@example.com"), {}
    odd = rows // 100
    expected = [f"Matched ({rows - 2 * odd:,})"]
    expected += [
        f"{title} ({odd:,})" for title in ("Missing here", "Missing there", "Amounts differ")
    ]
    for kind, file in _files(rows).items():
        browser.open("/console/statements")
        began = time.perf_counter()
        browser.submit(file, connection="large")
        seconds[f"Statement of {rows:,} rows, {kind}"] = time.perf_counter() - began
        tabs = [tab.get_text() for tab in browser.page.select("#lines a")] if browser.page else []
        if tabs[:4] != expected:
            raise Failure(f"The statement gave {tabs}.")
    return seconds


if __name__ == "__main__":
    with running_shop() as running:
        for measure, took in statement_seconds(
            running, running.installation.database, ROWS
        ).items():
            click.echo(f"{measure}: {took:.1f} s (target {TARGET_MS // 1000} s)")
