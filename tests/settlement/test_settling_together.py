"""A batch of payments ends as it would one by one, in few statements, and blocks nobody."""

import re
from decimal import Decimal

import psycopg
import pytest
from sqlalchemy import event

from models import db, query
from services.events.event_store import Subject
from services.events.outcome import Outcome
from services.ledger import customers, postings
from services.settlement import event_queue
from services.settlement.settle import settle_subject, settle_together
from tests.support.shop import ANNA, BEN
from tests.support.waiting import eventually

BOOKS = {
    "ledger": "event_id, kind, amount, balance_after",
    "payments": "transaction_id, status, amount, refunded, fee",
    "orders": "status, total, paid, transaction_id, in_review",
    "order_lines": "sku, quantity, awaited",
    "customers": "email, balance",
    "holds": "amount",
    "deliveries": "event_id, slot, (SELECT count(*) FROM codes WHERE {mine} AND id < code_id)",
    "threads": "event_id, status, contact",
    "lines": "event_id, text, phrase",
    "thread_words": "word",
    "mails": "kind, recipient",
    "outbox": "event_id, payload #>> '{data,summary}', payload #>> '{data,thread_id}' IS NULL",
    "incidents": "kind, event_id",
}


def books(shop):
    found = {
        name: f"SELECT {columns} FROM {name} WHERE {{mine}}" for name, columns in BOOKS.items()
    }
    found["events"] = "SELECT id, status, note FROM events WHERE {mine} AND connection = 'pay'"
    return {
        name: sorted(re.sub(r"[a-z]{3}_[0-9a-f]{24}", "id", repr(row)) for row in shop.sql(sql))
        for name, sql in found.items()
    }


def pay(shop, number, amount=None, **data):
    return shop.pay(f"tx-{number}", amount, key=f"evt-{number}", **data)


def waiting(shop):
    sql = "SELECT subject FROM events WHERE {mine} AND status = 'pending' ORDER BY seq"
    return [Subject("pay", name) for name in dict.fromkeys(subject for (subject,) in shop.sql(sql))]


def a_shelf_that_runs_out(shop):
    shop.post("/products", sku="other", name="Other", price="10.00")
    shop.add_codes("OTHER-1", sku="other")
    lines = [{"sku": "other", "quantity": 1}, {"sku": "card", "quantity": 1}]
    pay(shop, 1, "60.00", order=shop.place(sku=None, quantity=None, lines=lines))
    for number, quantity in [(2, 2), (3, 1), (4, 3), (5, 1)]:
        pay(shop, number, f"{50 * quantity}", sku="card", quantity=quantity, email=BEN)


def too_little_behind_the_last_codes(shop):
    pay(shop, 1, "200.00", sku="card", quantity=4, email=ANNA)
    pay(shop, 2, "0.01", sku="card", quantity=2, email=BEN)
    pay(shop, 3, sku="card", email=ANNA)


def one_wallet(shop):
    first, second, third = shop.place(), shop.place(), shop.place()
    pay(shop, 1, "20.00", email=ANNA)
    pay(shop, 2, "70.00", order=first)
    pay(shop, 3, "10.00", order=second)
    pay(shop, 4, order=third)
    shop.pay("tx-4", key="told-again", order=third)
    pay(shop, 5, order="ord_of_nobody")
    pay(shop, 6, currency="EUR", email=ANNA)


def one_order_paid_thrice(shop):
    order = shop.place()
    for number in range(3):
        pay(shop, number, "30.00", order=order)


def a_cancel_among_them(shop):
    pay(shop, 1, order=shop.place())
    pay(shop, 2, order=shop.place(email=BEN))
    cancel = {"key": "cancel", "at": "2026-01-05T11:00:00Z", "transaction_id": "tx-2"}
    shop.send(shop.notification("payment.cancelled", **cancel))


def late_for_a_coupons_last_use(shop):
    late = [shop.place(), shop.place(email=BEN)]
    for order in late:
        shop.expire(order)
    shop.sql(
        "INSERT INTO coupons (tenant_id, id, code, percent_off, max_uses, once_per_email)"
        " VALUES (%s, 'once', 'ONCE', 1, 1, false)",
        shop.id,
    )
    shop.sql("UPDATE orders SET coupon_id = 'once' WHERE {mine}")
    shop.sql("DELETE FROM outbox WHERE {mine}")
    for number, order in enumerate(late):
        pay(shop, number, order=order)


def fraud_limits(shop):
    shop.set_limits(first_purchase="60.00", daily_per_customer="160.00")
    for number, quantity in enumerate([1, 2, 1]):
        pay(shop, number, f"{50 * quantity}", order=shop.place(quantity=quantity))


@pytest.mark.parametrize(
    ("story", "endings"),
    [
        (a_shelf_that_runs_out, ["delivered", "delivered", "delivered", "paid", "paid"]),
        (too_little_behind_the_last_codes, ["delivered", "pending", "paid"]),
        (one_wallet, ["delivered", "pending", "delivered"]),
        (one_order_paid_thrice, ["delivered"]),
        (a_cancel_among_them, ["delivered", "cancelled"]),
        (late_for_a_coupons_last_use, ["delivered", "expired"]),
        (fraud_limits, ["delivered", "delivered", "paid"]),
    ],
)
def test_together_gives_what_one_by_one_gives(make_shop, story, endings):
    together, singly = make_shop(), make_shop()
    for shop in (together, singly):
        shop.post("/connections/pay/pause")
        story(shop)

    with together.scope():
        settle_together(waiting(together))
        db.session.commit()
    with singly.scope():
        for subject in waiting(singly):
            settle_subject(subject)
            db.session.commit()

    assert books(together) == books(singly)
    statuses = together.sql("SELECT status FROM orders WHERE {mine} ORDER BY seq")
    assert [status for (status,) in statuses] == endings


def test_more_sales_take_no_more_statements(make_shop):
    def statements_for(sales):
        shop, sent = make_shop(stock=sales), []
        shop.post("/connections/pay/pause")
        for number in range(sales):
            pay(shop, number, order=shop.place(email=f"b{number}@example.com"))
        with shop.scope():
            event.listen(
                db.session.connection(), "before_execute", lambda *arguments: sent.append(arguments)
            )
            settle_together(waiting(shop))
            db.session.commit()
        assert [order["status"] for order in shop.all("/orders")] == ["delivered"] * sales
        return len(sent)

    assert statements_for(8) == statements_for(1)


def test_a_faulty_event_costs_its_batch_no_try(shop):
    with shop.sabotaged("lines", when="NEW.event_id = 'pay:evt-2'"):
        shop.post("/connections/pay/pause")
        for number in range(5):
            pay(shop, number, sku="card", email=ANNA)
        shop.post("/connections/pay/resume")
        eventually(lambda: len(shop.all("/events", status="settled")) == 4)
        tries = shop.sql("SELECT tries FROM events WHERE {mine} AND status = 'settled'")
        assert "planted fault" in eventually(lambda: shop.event("pay:evt-2")["note"])

    assert tries == [(1,)] * 4
    assert shop.settled("pay:evt-2")["status"] == "settled"


def test_a_batch_gives_way_to_a_lock_and_keeps_its_places_in_the_queue(shop):
    orders = [shop.place(), shop.place(email=BEN)]
    shop.post("/connections/pay/pause")
    for number, order in enumerate(orders):
        pay(shop, number, order=order)
    sql = "UPDATE events SET tries = 1, due_at = now() + interval '1 h' WHERE {mine}"
    shop.sql(f"{sql} AND connection = 'pay'")
    with shop.scope():
        claimed = query.rows("SELECT * FROM events WHERE connection = 'pay'")
        with psycopg.connect(shop.installation.running.database_url) as rival:
            rival.execute("SELECT FROM orders WHERE id = %s FOR UPDATE", [orders[1]])
            assert not event_queue._try_together(claimed)

    queue = "SELECT tries, due_at = received_at FROM events WHERE {mine} AND connection = 'pay'"
    assert (shop.sql(queue), shop.ledger()) == ([(0, True)] * 2, [])


def test_no_ledger_row_is_posted_outside_settle(shop):
    shop.top_up("10")
    [(row_id,)] = shop.sql("SELECT id FROM ledger WHERE {mine}")

    with shop.scope():
        wallet, outcome = customers.find_or_create(ANNA), Outcome("form:1", "wallet.adjusted")
        with pytest.raises(RuntimeError, match="only by the rules"):
            postings.post(outcome, "adjustment", wallet, Decimal(1))
        with pytest.raises(RuntimeError, match="only by the rules"):
            postings.reverse(outcome, row_id, wallet)
