"""Inserts ledger rows and wallets by SQL, for tests that need many of them."""

from tests.support.shop import ANNA


def post_history(shop, count, every="1 minute"):
    """Rows of 1.00, from midnight UTC on 5 January 2026."""
    customer = shop.post("/customers", email=ANNA)["id"]
    shop.keeps_books = False
    shop.sql(
        f"""
        WITH causes AS (
            INSERT INTO events (tenant_id, id, provider_code, type, digest, status)
            SELECT {shop.id}, 'pay:' || n, 'pay', 'payment.succeeded', '', 'settled'
            FROM generate_series(0, {count - 1}) n
        )
        INSERT INTO ledger (tenant_id, id, event_id, kind, from_account, to_account, amount,
                            customer_id, balance_after, posted_at)
        SELECT {shop.id}, n, 'pay:' || n, 'payment', 'provider', 'wallet', 1, '{customer}', n + 1,
               timestamptz '2026-01-05 00:00Z' + n * interval '{every}'
        FROM generate_series(0, {count - 1}) n
        """
    )


def add_wallets(shop, count):
    """With 2.00 in each."""
    shop.keeps_books = False
    shop.sql(
        "INSERT INTO customers (tenant_id, id, email, balance)"
        " SELECT %s, n, n || '@example.com', 2 FROM generate_series(1, %s) n",
        *(shop.id, count),
    )
