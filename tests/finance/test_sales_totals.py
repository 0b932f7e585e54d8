"""The dashboard's stored totals never differ from the books, whenever the worker comes."""

from copy import copy
from datetime import UTC, datetime, timedelta

import pytest

from models import db, query
from services.finance import dashboard_stats, sales_totals
from tests.support.hosting import hosted
from tests.support.shop import ANNA, Shop, unique
from tests.support.suppliers.reselling import Reselling
from tests.support.waiting import eventually

MOMENTS = {"orders": "created_at", "ledger": "posted_at", "messages": "billed_at"}
TOTALS = ("sales_totals", "product_totals", "stale_totals")
LEDGERS_SALES = """
    SELECT sum(CASE WHEN to_account IN ('sales', 'sms_revenue') THEN amount ELSE -amount END)
    FROM ledger WHERE {mine} AND ARRAY[from_account, to_account] && '{sales, sms_revenue}'
"""


def let_pass(shop, time):
    """Move the books into the past, and forget their totals, as an upgrade finds them."""
    shop.sql(
        f"SELECT pg_advisory_xact_lock(hashtextextended('totals', {shop.id}));"  # As the worker.
        "SET LOCAL session_replication_role = replica;"
        + "".join(
            f"UPDATE {table} SET {at} = {at} - interval '{time}' WHERE {{mine}};"
            for table, at in MOMENTS.items()
        )
        + "".join(f"DELETE FROM {table} WHERE {{mine}};" for table in TOTALS)
    )


def read():
    return [
        (dashboard_stats.daily_figures(days), dashboard_stats.best_sellers(days))
        for days in (1, 2, 3, 7)
    ], sales_totals.wallets()


def shown(shop):
    with shop.scope():
        return read()


def from_the_books(shop):
    with shop.scope():  # It is rolled back.
        query.lock_name("totals")
        for table in TOTALS:
            query.run(f"DELETE FROM {table}")
        return read()


def add_up(shop):
    with shop.scope():
        query.lock_name("totals")  # A worker may be at it.
        while sales_totals.add_up():
            db.session.commit()
            query.lock_name("totals")


def assert_exact(shop):
    expected = from_the_books(shop)
    assert shown(shop) == expected
    add_up(shop)
    assert shown(shop) == expected
    assert not shop.sql("SELECT FROM stale_totals WHERE {mine} AND starts_at < closed_by(now())")
    return expected


def sales(figures):
    periods, _wallets = figures
    return sum(day.sales for day in periods[-1][0])


def margin(figures):
    periods, _wallets = figures
    return sum(day.margin for day in periods[-1][0])


@pytest.fixture
def shop(make_shop):
    shop = make_shop(stock=12)
    shop.sql("UPDATE codes SET cost = 40 WHERE {mine}")
    shop.sql("UPDATE connections SET fee_fixed = 1 WHERE {mine}")
    return shop


def test_totals_follow_every_later_change_to_an_old_sale(shop, sms, monkeypatch):
    monkeypatch.setattr(sales_totals, "LEDGER_ROWS_AT_ONCE", 2)
    shop.post("/rates", direction="out", prefix="+1", price="1", cost="0.4")
    unpaid, sent = shop.place(), sms.send()
    sms.report(sent, "sent")
    for payment in ("refunded", "cancelled", "replaced"):
        shop.settled(shop.buy(payment, email=f"{payment}@example.com"))
        let_pass(shop, "15 hours")
    [(replaced,)] = shop.sql("SELECT id FROM orders WHERE {mine} AND transaction_id = 'replaced'")
    before = assert_exact(shop)
    assert (sales(before), before[0][-1][1][0].sold) == (151, 3)

    for change, expected_sales in [
        (lambda: shop.refund("refunded", "20.00"), 131),
        (lambda: shop.pay("late", order=unpaid), 181),
        (lambda: sms.report(sent, "failed"), 180),
        (lambda: sms.report(sent, "delivered"), 181),
        (lambda: shop.post(f"/orders/{replaced}/replace-code", unique(), position=1), 181),
        (lambda: shop.sql("UPDATE codes SET cost = NULL WHERE {mine}"), 181),
        (lambda: shop.sql("UPDATE payments SET fee = 2 WHERE {mine}"), 181),
        (lambda: shop.buy("new"), 231),
    ]:
        change()
        shop.drain()
        now = assert_exact(shop)
        assert now != before
        assert [(sales(now),)] == shop.sql(LEDGERS_SALES) == [(expected_sales,)]
        before = now

    shop.settled(shop.cancel("cancelled"))
    figures = assert_exact(shop)
    assert sales(figures) == 181
    balances = "SELECT -sum(least(balance, 0)), sum(greatest(balance, 0)) FROM customers"
    assert [tuple(figures[1])] == shop.sql(f"{balances} WHERE {{mine}}")


def test_totals_follow_an_old_order_whose_purchase_ends_late(make_shop, supplier):
    resale = Reselling(shop := make_shop(stock=0), supplier)
    with shop.paused("wholesale"):
        orders = resale.buy("code"), resale.buy_gems("direct"), resale.buy("cancelled")
        let_pass(shop, "1 hour")
        assert (sales(figures := assert_exact(shop)), margin(figures)) == (150, 0)
        assert resale.try_cancel(orders[2]).ok
        assert sales(assert_exact(shop)) == 100

    assert [resale.ends(order)["status"] for order in orders[:2]] == ["delivered"] * 2
    assert (sales(figures := assert_exact(shop)), margin(figures)) == (100, 20)


def test_totals_and_their_notes_come_back_from_a_backup_and_stay_exact(own_installation):
    source, file = own_installation, own_installation.root / "backup.zip"
    source.up("--no-workers")
    worker, shop = source.start("worker"), Shop(source)
    for payment in ("first", "second"):
        shop.settled(shop.buy(payment))
    worker.terminate()
    worker.wait(60)
    let_pass(shop, "1 hour")
    add_up(shop)
    shop.sql("UPDATE codes SET cost = 30 WHERE {mine}")  # Now the stored margin is out of date.
    before = shown(shop)
    assert (sales(before), margin(before)) == (100, 40)
    assert source.run("backup", str(file), "--with-key").returncode == 0

    with hosted(source) as new:
        assert new.run("restore", str(file)).returncode == 0
        new.up("--no-workers")
        (shop := copy(shop)).installation = new
        stored = "SELECT sum(sales), sum(margin) FROM sales_totals"
        assert (new.sql(stored), shown(shop)) == ([(100, 0)], before)

        new.start("worker")
        eventually(lambda: new.sql(stored) == [(100, 40)])  # During the hold.
        assert new.run("release", "--yes").returncode == 0
        shop.settled(shop.refund("first", "20.00"))
        assert (sales(figures := assert_exact(shop)), margin(figures)) == (80, 20)


def test_the_worker_adds_up_the_past_and_it_holds_in_any_time_zone(shop):
    for _ in range(6):
        shop.settled(shop.buy(unique()))
        let_pass(shop, "7 hours 10 minutes")
    moments = [at for (at,) in shop.sql("SELECT created_at FROM orders WHERE {mine}")]

    stored = "SELECT sum(orders) FROM sales_totals WHERE {mine}"
    eventually(lambda: shop.sql(stored) == [(6,)])

    for zone, minutes in {"Asia/Kathmandu": 345, "Pacific/Marquesas": -570, "UTC": 0}.items():
        shop.sql("UPDATE shops SET time_zone = %s WHERE {mine}", zone)
        periods, _wallets = assert_exact(shop)
        dates = [(at.astimezone(UTC) + timedelta(minutes=minutes)).date() for at in moments]
        for days, best in periods:
            assert [day.orders for day in days] == [dates.count(day.day) for day in days]
            assert sum(product.sold for product in best) == sum(day.orders for day in days)


def test_a_usual_sale_leaves_no_note(shop):
    shop.settled(shop.buy("direct"))
    shop.settled(shop.pay("placed", order=shop.place()))
    shop.top_up("50", ANNA)
    shop.place(pay_with="wallet")

    assert not shop.sql("SELECT FROM stale_totals WHERE {mine}")


def test_a_change_that_commits_late_is_not_missed(shop):
    shop.settled(shop.buy("old"))
    let_pass(shop, "1 hour")

    with shop.installation.connect() as late, late.transaction():
        late.execute("UPDATE codes SET cost = 30 WHERE tenant_id = %s", [shop.id])
        add_up(shop)

    assert margin(assert_exact(shop)) == 50 - 30 - 1


def test_no_quarter_closes_while_a_transaction_that_began_in_it_still_writes(shop):
    with shop.installation.connect() as writer, writer.transaction():
        writer.execute("LOCK ledger IN ROW EXCLUSIVE MODE")
        began = datetime.now(UTC)
        with shop.scope():
            assert sales_totals.committed_until() <= began
