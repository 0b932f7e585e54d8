"""A batch of payments ends as it would one by one, in few statements, and blocks nobody."""

import re
from contextlib import suppress
from decimal import Decimal

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event

from models import db, query
from providers.facts import PaymentFact
from services.catalogue import coupons
from services.catalogue.promotions import Coverage
from services.checkout import ordering
from services.common.refusals import Invalid, OutOfStock
from services.events import event_store
from services.events.event_store import Subject
from services.events.outcome import Outcome
from services.ledger import customers, postings
from services.payments.fraud_limits import Limits
from services.sales import document_numbers
from services.settlement import event_queue, order_expiry
from services.settlement.settle import settle_subject, settle_together
from tests.support.shop import ANNA, BEN, unique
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
    "reviews": "status, reason, allowed, counted",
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


def settled_books(shop, *, at_once):
    with shop.scope():
        for subjects in [waiting(shop)] if at_once else waiting(shop):
            (settle_together if at_once else settle_subject)(subjects)
            db.session.commit()
    return books(shop)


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

    assert settled_books(together, at_once=True) == settled_books(singly, at_once=False)
    statuses = together.sql("SELECT status FROM orders WHERE {mine} ORDER BY seq")
    assert [status for (status,) in statuses] == endings


EMAILS = [ANNA, "anna+shop@example.com", BEN, "cleo@example.com", "dora@example.com"]
PURCHASES = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(
            ["placed", "placed", "direct", "direct", "coupon", "late", "top-up"]
        ),
        "email": st.sampled_from(EMAILS),
        "ip": st.sampled_from([f"192.0.2.{number}" for number in range(4)]),
        "quantity": st.sampled_from([1, 1, 2]),
        "share": st.sampled_from(["1", "1", "1", "1", "0.5", "1.2"]),
        "events": st.sampled_from([1, 1, 3]),
    }
)
LIMITS = st.fixed_dictionaries(
    {
        name: st.sampled_from([None, "60.00", "110.00"])
        for name in ("first_purchase", "daily_per_customer", "daily_per_email", "daily_per_ip")
    }
)


def place_for(shop, purchase):
    """Place the purchase's order, if it has one and the stock and the coupon allow it."""
    if purchase["kind"] in ("direct", "top-up"):
        return None
    request = ordering.OrderRequest(
        [("card", purchase["quantity"])],
        purchase["email"],
        "pay",
        channel="shop",
        as_guest=purchase["email"] != BEN,
        coupon="SALE" if purchase["kind"] in ("coupon", "late") else None,
    )
    with shop.scope(), suppress(Invalid, OutOfStock):
        order_id = ordering.place(f"form:{unique()}", request, ip=purchase["ip"]).order_id
        total = query.value("SELECT total FROM orders WHERE id = :id", id=order_id)
        if purchase["kind"] == "late":
            query.run("UPDATE orders SET expires_at = now() WHERE id = :id", id=order_id)
            order_expiry.expire_or_deliver(order_id)
        db.session.commit()
        return order_id, total
    return None


def store_successes(shop, number, events, **paid):
    with shop.scope():
        for told in range(events):
            ids = {"key": f"evt-{number}-{told}", "transaction_id": f"tx-{number}"}
            fact = PaymentFact(type="payment.succeeded", currency="PLN", **ids, **paid)
            event_store.store("pay", "pay", fact)
        db.session.commit()


def add_coupon(shop, **terms):
    with shop.scope():
        coupons.create(None, "SALE", coupons.Terms(Coverage(), percent_off=Decimal(10), **terms))
        db.session.commit()


@settings(max_examples=settings.default.max_examples // 8)
@given(st.lists(PURCHASES, min_size=6, max_size=10), LIMITS, st.integers(3, 12))
def test_any_batch_gives_what_one_by_one_gives(make_shop, purchases, limits, stock):
    together, singly = make_shop(stock=stock), make_shop(stock=stock)
    for shop in (together, singly):
        shop.post("/connections/pay/pause")
        shop.set_limits(**limits)
        add_coupon(shop, max_uses=2)
        for number, purchase in enumerate(purchases):
            paid = {"email": purchase["email"], "amount": Decimal(50 * purchase["quantity"])}
            if placed := place_for(shop, purchase):
                paid = {"order": placed[0], "amount": placed[1]}
            elif purchase["kind"] != "top-up":
                paid |= {"sku": "card", "quantity": purchase["quantity"]}
            paid["amount"] *= Decimal(purchase["share"])
            store_successes(shop, number, purchase["events"], **paid)

    assert settled_books(together, at_once=True) == settled_books(singly, at_once=False)


def statements_of(work):
    sent = []
    event.listen(db.session.connection(), "before_cursor_execute", lambda *_: sent.append(None))
    work()
    db.session.commit()
    return len(sent)


def statements_to_settle(shop):
    with shop.scope():
        return statements_of(lambda: settle_together(waiting(shop)))


@pytest.mark.parametrize("has_limits", [False, True])
@pytest.mark.parametrize("kind", ["placed", "direct", "coupon"])
def test_more_sales_and_their_later_events_take_no_more_statements(shop, kind, has_limits):
    def statements_for(numbers):
        payments = {}
        for number in numbers:
            email = f"b{number}@example.com"
            purchase = {"kind": kind, "email": email, "ip": f"192.0.2.{number}", "quantity": 1}
            order, amount = place_for(shop, purchase) or (None, Decimal(50))
            payments[number] = {"order": order} if order else {"sku": "card", "email": email}
            payments[number]["amount"] = amount
        counts = []
        for events in (2, 3):
            for number, paid in payments.items():
                store_successes(shop, number, events, **paid)
            counts.append(statements_to_settle(shop))
        return counts

    shop.add_codes(*(f"MORE-{number}" for number in range(20)))
    shop.post("/connections/pay/pause")
    add_coupon(shop)
    if has_limits:
        shop.set_limits(**dict.fromkeys(Limits.__annotations__, "60.00"))

    few, many = statements_for([1, 2]), statements_for(range(3, 9))

    assert [order["status"] for order in shop.all("/orders")] == ["delivered"] * 8
    assert few == many
    assert many[0] <= 25
    assert many[1] <= 7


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


def test_a_batch_that_has_waited_for_a_lock_is_taken_one_by_one(shop):
    orders = [shop.place(email=f"b{number}@example.com") for number in range(3)]
    shop.post("/connections/pay/pause")
    for number, order in enumerate(orders):
        pay(shop, number, order=order)

    def statuses():
        return [shop.order(order)["status"] for order in orders]

    with psycopg.connect(shop.installation.running.database_url) as rival:
        rival.execute("SELECT FROM orders WHERE id = %s FOR UPDATE", [orders[2]])
        shop.post("/connections/pay/resume")
        eventually(lambda: statuses() == ["delivered", "delivered", "pending"])
    shop.drain()

    assert statuses() == ["delivered"] * 3
    assert shop.sql("SELECT tries FROM events WHERE {mine} AND connection = 'pay'") == [(1,)] * 3


def test_no_ledger_row_is_posted_outside_settle(shop):
    shop.top_up("10")
    [(row_id,)] = shop.sql("SELECT id FROM ledger WHERE {mine}")

    with shop.scope():
        wallet, outcome = customers.find_or_create(ANNA), Outcome("form:1", "wallet.adjusted")
        with pytest.raises(RuntimeError, match="only by the rules"):
            postings.post(outcome, "adjustment", wallet, Decimal(1))
        with pytest.raises(RuntimeError, match="only by the rules"):
            postings.reverse(outcome, row_id, wallet)


def test_more_documents_take_no_more_statements_to_number(shop):
    def statements_for(numbers):
        for number in numbers:
            store_successes(shop, number, 1, sku="card", email=ANNA, amount=Decimal(50))
        statements_to_settle(shop)
        with shop.scope():
            return statements_of(document_numbers.number_next)

    shop.post("/connections/pay/pause")

    assert statements_for([1]) == statements_for([2, 3, 4])
    assert shop.sql("SELECT count(*) FROM document_numbers WHERE {mine}") == [(4,)]
