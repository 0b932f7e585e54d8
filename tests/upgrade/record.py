"""Record what a release stores: a data folder and a backup, with rows in every table.

Run it with the release's own code and test helpers, from a checkout of its commit:

    PYTHONPATH=. .venv/bin/python /path/to/record.py /path/to/tests/upgrade/<schema version>

All of it is sample data, and its keys and passwords guard nothing.
"""

import json
import sys
import tarfile
from pathlib import Path

import pyotp

from models import Base
from tests.support import banking, buying
from tests.support.carriers import StandardCarrier
from tests.support.gateways import StripeStandIn
from tests.support.installation import Installation
from tests.support.shop import ANNA, BEN, Shop, unique
from tests.support.stand_ins import CrmStandIn
from tests.support.texting import Texting
from tests.support.tour import Tour
from tests.support.visitors import PASSWORD, customer, staff, stranger
from tests.support.waiting import eventually


def run_a_business(site, carrier, crm, stripe):
    """Return a shop with taxed sales, refunds, SMS and an inbox, and its agent's TOTP secret."""
    shop = Shop(site, stock=8)
    crm.attach(shop), stripe.attach(shop), banking.connect(shop)
    owner, anna = staff(shop), customer(shop)
    tax = {"company": "Sample Seller Ltd", "tax_rate": "23", "tax_on": "sale"}
    owner.get("/console/settings/tax").submit("Save", **tax)
    sms = Texting(shop, carrier, credit="500")
    sms.report(sms.send(), "delivered")
    sms.receive("tab\t, back\\slash, İ ł 😀"), sms.receive("STOP")
    for _ in range(3):
        shop.hook(shop.success("tx-1", sku="card", email=BEN, key="evt-1"))
    shop.drain()
    for visitor in (anna, stranger(shop)):
        order = buying.order_id(buying.bought(shop, visitor, 2))
        shop.post("/refunds", unique(), order=order, to="wallet", amount="10")
    shop.settled(shop.refund(f"tx-{order}", "30"))
    owner.get(f"/console/orders/{order}").submit("Replace")
    owner.post("/console/transfers", **banking.received(ANNA))
    owner.post(f"/console/customers/{sms.customer}/adjust", direction="in", amount="5", reason="x")
    stripe.order(shop)
    [(thread_id,)] = shop.sql("SELECT id FROM threads WHERE {mine} AND order_id = %s", order)
    thread = owner.get(f"/console/inbox/{thread_id}")
    thread.submit("Save the note", note="A sample note").submit("Add the tag", tag="sample")

    owner.post("/console/tiers", name="Gold", percent_off="10")
    shop.sql(
        "INSERT INTO tier_prices SELECT tenant_id, p.id, t.id, 40"
        " FROM products p JOIN tiers t USING (tenant_id) WHERE {mine};"
        "INSERT INTO tier_rates SELECT tenant_id, r.direction, r.prefix, t.id, 0.5"
        " FROM rates r JOIN tiers t USING (tenant_id) WHERE {mine};"
        "UPDATE shops SET muted_alerts = '{}' WHERE {mine}"
    )
    page = staff(shop, "agent").get("/console/security")
    app = pyotp.TOTP(page.texts(".copyable code")[0])
    assert "is on" in page.submit("Turn on", current=PASSWORD, code=app.now())
    return shop, app.secret


def books(shop):
    lists = ("ledger", "orders", "customers", "payments", "messages")
    return {"slug": shop.slug, "id": shop.id, "api_key": shop.api_key} | {
        name: shop.all(f"/{name}") for name in lists
    }


def empty_tables(site):
    # A young installation has no totals, which are made from the books, and no long erasure.
    tables = set(Base.metadata.tables) - {
        "sales_totals",
        "product_totals",
        "stale_totals",
        "erasures",
    }
    return [name for name in sorted(tables) if not site.sql(f"SELECT FROM {name} LIMIT 1")]


def record(folder):
    with (
        Installation(from_scratch=True, PAIDONCE_ALLOW_PRIVATE_URLS="1") as site,
        StandardCarrier() as carrier,
        CrmStandIn() as crm,
        StripeStandIn() as stripe,
    ):
        site.up()
        tour = Tour(site)
        shop, totp_secret = run_a_business(site, carrier, crm, stripe)
        eventually(
            lambda: set(empty_tables(site)) <= {"full_drills", "unaudited", "unnumbered"},
            seconds=180,
        )
        site.stop()
        site.up("--no-workers")
        tour.operator.post("/operator/drills")
        shop.place(pay_with="wallet")
        waiting = shop.pay("tx-unsettled", "7", email=BEN)
        assert empty_tables(site) == []

        shops = [books(shop), books(tour.shop)]
        facts = {"shops": shops, "totp_secret": totp_secret, "unsettled_event": waiting}
        (folder / "expected.json").write_text(json.dumps(facts, ensure_ascii=False) + "\n")
        assert site.run("backup", str(folder / "backup.zip"), "--with-key").returncode == 0
        site.sql("SELECT pg_switch_wal()")
        site.sql("CHECKPOINT")
        site.stop()

        def without_logs(member):
            return None if member.name.endswith(".log") else member

        with tarfile.open(folder / "data-folder.tar.xz", "w:xz", preset=9) as archive:
            archive.add(site.data_dir, "data", filter=without_logs)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
