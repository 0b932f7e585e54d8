"""Measures the CPU that an idle installation takes, with one shop and with many."""

import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from bench import load
from bench.figures import Figure, Target
from bench.installation import Installation
from bench.plan import Plan
from bench.shop import Shop
from bench.waiting import wait_until
from providers import standard_webhooks

TENANTS = 1000
PRODUCTS = 10
CODES_EACH = 20
SECONDS = 60
"""A whole turn of the audit, which is the rarest work that comes within a day."""
SETTLING_SECONDS = 15

_TENANT_TABLES = """
    SELECT c.relname, string_agg(quote_ident(a.attname), ', ')
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE (c.relrowsecurity OR c.relname = 'tenants') AND a.attnum > 0 AND NOT a.attisdropped
      AND a.attgenerated = '' AND a.attname <> 'tenant_id'
    GROUP BY c.relname
"""


def cpu_seconds(installation: Installation) -> float:
    """Return the CPU time of all processes, and of those that have ended, as autovacuum's do."""
    total = 0.0
    for process in installation.processes():
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def _idle_percent(installation: Installation, plan: Plan) -> float:
    installation.vacuum_and_checkpoint()
    time.sleep(SETTLING_SECONDS)
    seconds, before = plan.scaled(SECONDS, 10), cpu_seconds(installation)
    time.sleep(seconds)
    return 100 * (cpu_seconds(installation) - before) / seconds


def _furnish(shop: Shop) -> None:
    """Give the shop the rows that last in a quiet one, and that the workers have to look past."""
    for number in range(PRODUCTS):
        sku = f"card-{number}"
        codes = [f"SAMPLE-{number}-{serial:08}" for serial in range(CODES_EACH)]
        shop.call("POST", "/products", sku=sku, name="Sample card", price="25.00")
        shop.call("POST", f"/products/{sku}/codes", codes=codes, expires_on="2099-01-01")
    sale = shop.payment("25.00", sku="card-0", email="buyer@example.com")
    load.stream(shop.port, [sale]).all("accepted")
    load.stream(shop.port, [load.post("/hooks/bench/pay", {}, b"{}")]).all("bad_signature")
    shop.wait_until_idle()
    nowhere = f"http://127.0.0.1:{shop.port}/unused"
    secret = standard_webhooks.new_secret()
    carrier = {"secret": secret, "send_url": nowhere}
    shop.call("POST", "/connections", name="sms", provider="standard", settings=carrier)
    shop.call("POST", "/destinations", kind="webhook", settings={"url": nowhere, "secret": secret})
    # So its first audit is due now, and not in a minute.
    shop.installation.database.execute("UPDATE tenants SET created_at = now() - interval '1 hour'")
    is_audited = "SELECT NOT EXISTS (SELECT FROM unaudited)"
    wait_until("the first audit", lambda: shop.installation.value(is_audited), 120, gap=0.2)
    shop.installation.database.execute(
        """
        INSERT INTO payment_polls (tenant_id, id, connection, due_at)
        SELECT tenant_id, id, 'pay', now() + interval '1 day' FROM orders
        """
    )


def _copy_the_shop(installation: Installation, copies: int) -> None:
    """Copy all the shop's rows to new tenants, whose keys open nothing. Idle work opens nothing."""
    database = installation.database
    original = installation.value("SELECT id FROM tenants WHERE slug = 'bench'")
    tables: dict[str, str] = dict(database.execute(_TENANT_TABLES).fetchall())
    alike = ", ".join(set(tables.pop("tenants").split(", ")) - {"id", "slug"})
    with installation.workers_stopped(), database.transaction():
        database.execute("SET LOCAL session_replication_role = replica")  # No check of each key.
        database.execute(
            f"""
            INSERT INTO tenants (slug, {alike}) SELECT 'copy-' || generate_series(1, %s), {alike}
            FROM tenants WHERE id = %s
            """,
            [copies, original],
        )
        for table, columns in tables.items():
            database.execute(
                f"""
                INSERT INTO {table} (tenant_id, {columns}) SELECT copy_id, {columns}
                FROM (SELECT id FROM tenants WHERE starts_with(slug, 'copy-')) copies (copy_id),
                     {table} WHERE tenant_id = %s
                """,
                [original],
            )


def rest(shop: Shop, plan: Plan) -> Iterator[Figure]:
    _furnish(shop)
    installation, tenants, target = shop.installation, plan.scaled(TENANTS, 2), Target("≤", 3)
    yield Figure("Idle CPU, one tenant", "percent", [_idle_percent(installation, plan)], target)
    _copy_the_shop(installation, tenants - 1)
    percent = _idle_percent(installation, plan)
    yield Figure(f"Idle CPU, {tenants:,} tenants", "percent", [percent], target)
