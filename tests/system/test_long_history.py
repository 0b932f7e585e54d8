"""Everyday work reads the rows that it is about, however many the shop has from before."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from bench.installation import installed
from bench.market import Market
from bench.sellers import new_seller
from models import db, query
from services.audit import audit_checks, audit_runs
from services.events.event_store import Subject
from services.settlement.settle import settle_together

PAST_SALES = 6000
NEW_SALES = 5
ROWS_READ = """
    SELECT relname, pg_stat_get_xact_tuples_returned(oid) FROM pg_class
    WHERE relnamespace = to_regnamespace(current_schema())
"""


@pytest.fixture(scope="module")
def market():
    with installed() as installation:
        market = Market(installation)
        with installation.workers_stopped():
            market.others = [new_seller(installation, f"shop-{number}") for number in range(20)]
            market.seed_data.history(
                [market.seller] * 20 + market.others, 2 * PAST_SALES, timedelta(days=30)
            )
            yield market


@contextmanager
def reading_no_history():
    before = dict(query.rows(ROWS_READ))
    yield
    read = {name: count - before[name] for name, count in query.rows(ROWS_READ)}
    assert {name: count for name, count in read.items() if count >= PAST_SALES} == {}


def test_new_sales_are_settled_and_audited_without_the_old(market):
    market.seller.send(market.payments(NEW_SALES))

    with market.installation.acting_for(market.seller.slug):
        new = query.rows("SELECT id, subject FROM events WHERE status = 'pending'")
        with reading_no_history():
            settle_together([Subject("stripe", purchase.subject) for purchase in new])
        db.session.commit()
        touched = query.rows("SELECT event_id, order_id FROM unaudited")
        with reading_no_history():
            assert audit_checks.findings_around(map(tuple, touched), every_wallet=False) == []

    assert len({row.event_id for row in touched if row.order_id}) == NEW_SALES


def test_the_minutes_audit_passes_only_shops_with_no_new_row(market):
    database, (quiet, busy) = market.installation.database, market.others[:2]
    for seller in (quiet, busy):
        with market.installation.acting_for(seller.slug):
            audit_runs.run(is_full=False)
    noted = "INSERT INTO unaudited (tenant_id, event_id) VALUES (%s, 'stripe:new')"
    database.execute(noted, [busy.id])
    database.execute("UPDATE audits SET ran_at = now() - interval '1 minute'")

    due = database.execute("SELECT * FROM across_tenants_audits_of_new_rows_due()").fetchall()

    is_due = "SELECT ran_at < now() - interval '1 minute' FROM audits WHERE tenant_id = %s"
    assert [market.installation.value(is_due, tenant.id) for tenant in (quiet, busy)] == [
        False,
        True,
    ]
    assert [(tenant.id,) in due for tenant in (quiet, busy)] == [False, True]


def test_each_shop_with_due_work_is_found_once(market):
    waiting = [market.others[2], market.others[-1]]
    for seller in waiting:
        seller.send(market.payments(3, seller))

    due = market.installation.database.execute("SELECT * FROM across_tenants_events_due()")

    assert sorted(due) == [(tenant.id, "stripe") for tenant in waiting]
