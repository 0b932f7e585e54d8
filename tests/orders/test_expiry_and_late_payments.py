"""Expiry, late payments, and orders that wait for stock."""

import pytest

from models import db
from services.catalogue.products import get as get_product
from services.settlement import order_expiry
from services.stock import batches
from tests.support.shop import BEN
from tests.support.waiting import at_once, eventually


def test_an_unpaid_order_expires_after_thirty_minutes_and_frees_its_stock(shop):
    order_id = shop.place(quantity=2)
    lifetime = (
        "SELECT round(extract(epoch FROM expires_at - created_at) / 60) FROM orders WHERE {mine}"
    )
    assert (shop.sql(lifetime), shop.in_stock()) == ([(30,)], 3)

    shop.expire(order_id)

    assert (shop.in_stock(), shop.threads()) == (5, [])
    assert shop.event(f"system:expire:{order_id}")["status"] == "settled"


def test_expiry_frees_what_was_held(shop):
    order_id = shop.place()
    shop.settled(shop.pay("tx-1", "20", order=order_id))

    shop.expire(order_id)

    assert (shop.wallet(), len(shop.threads()[0]["lines"])) == ((20, 0), 2)


def test_an_order_does_not_expire_while_its_payment_is_unsettled(shop):
    paid, unpaid = shop.place(), shop.place()

    with shop.paused():
        shop.pay("tx-1", order=paid)
        shop.make_overdue(paid)
        shop.expire(unpaid)
        assert shop.order(paid)["status"] == "pending"
        assert shop.sql("SELECT expires_at > now() FROM orders WHERE id = %s", paid) == [(True,)]

    assert shop.order(paid)["codes"] == ["CODE-1"]


def test_a_late_payment_is_delivered_from_free_stock(make_shop):
    shop = make_shop(stock=1)
    shop.expire(order_id := shop.place())

    shop.settled(shop.pay("tx-1", order=order_id))

    assert shop.order(order_id)["codes"] == ["CODE-1"]


@pytest.mark.parametrize("obstacle", ["the stock is gone", "the price has gone up"])
def test_a_late_payment_that_cannot_be_honoured_stays_in_the_wallet(make_shop, obstacle):
    shop = make_shop(stock=2)
    shop.expire(order_id := shop.place(quantity=2))
    if "stock" in obstacle:
        shop.settled(shop.buy("tx-ben", email=BEN))
    else:
        shop.request("PATCH", "/products/card", json={"price": "50.01"})
    free = shop.in_stock()

    event = shop.settled(shop.pay("tx-1", "100", order=order_id))

    assert (shop.order(order_id)["status"], shop.wallet(), shop.in_stock()) == (
        "expired",
        (100, 0),
        free,
    )
    thread = shop.get(f"/threads/{event['thread_id']}")
    assert thread["status"] == "open"
    assert obstacle in thread["lines"][0]["text"]


def test_an_instalment_spent_after_expiry_does_not_pay_twice(shop):
    order_id = shop.place(quantity=2)
    shop.settled(shop.pay("tx-1", "50", order=order_id))
    shop.expire(order_id)
    shop.place(pay_with="wallet")

    shop.settled(shop.pay("tx-2", "50", order=order_id))

    assert (shop.order(order_id)["status"], shop.wallet()) == ("expired", (50, 0))


def test_expiry_and_payment_at_once_end_in_one_delivery(shop):
    def expire(order_id):
        shop.make_overdue(order_id)
        with shop.scope():
            order_expiry.expire_or_deliver(order_id)
            db.session.commit()

    for _ in range(5):
        order_id = shop.place()
        at_once(
            [
                lambda order_id=order_id: expire(order_id),
                lambda order_id=order_id: shop.pay(order_id, order=order_id),
            ]
        )

    shop.drain()
    assert sorted(code for order in shop.all("/orders") for code in order["codes"]) == [
        f"CODE-{number}" for number in range(1, 6)
    ]


def test_new_stock_serves_the_oldest_waiting_order_first(make_shop):
    shop = make_shop(stock=2)
    shop.settled(shop.buy("tx-1", "150", quantity=3))
    shop.settled(shop.buy("tx-2", email=BEN))
    older, newer = (order["id"] for order in shop.all("/orders", status="paid"))
    assert (shop.order(older)["codes"], [thread["status"] for thread in shop.threads()]) == (
        [],
        ["open"] * 2,
    )

    shop.add_codes("CODE-3")

    assert eventually(lambda: shop.order(older)["codes"]) == ["CODE-1", "CODE-2", "CODE-3"]
    assert shop.order(newer)["status"] == "paid"
    shop.add_codes("CODE-4", "CODE-5")
    assert eventually(lambda: shop.order(newer)["codes"]) == ["CODE-4"]
    assert [(thread["status"], len(thread["lines"])) for thread in shop.threads()] == [
        ("resolved", 2)
    ] * 2
    assert (shop.in_stock(), len(shop.ledger(kind="purchase"))) == (1, 2)


def test_a_new_order_cannot_take_the_codes_that_a_waiting_one_is_owed(make_shop):
    shop = make_shop(stock=0)
    shop.settled(shop.buy("tx-1"))
    waiting = shop.all("/orders")[0]["id"]

    with shop.installation.connect() as slow_sweep:
        slow_sweep.execute("SELECT FROM orders WHERE id = %s FOR NO KEY UPDATE", [waiting])
        with shop.scope():
            batches.add(get_product("card"), [batches.NewCode("CODE-1")], "test")
            db.session.commit()
        assert shop.try_order(email=BEN).status_code == 409

    assert eventually(lambda: shop.order(waiting)["codes"]) == ["CODE-1"]


def test_a_waiting_order_can_be_cancelled_to_the_wallet(make_shop):
    shop = make_shop(stock=1)
    shop.settled(shop.buy("tx-1", "100", quantity=2))
    order_id = shop.all("/orders")[0]["id"]

    answers = [shop.post(f"/orders/{order_id}/cancel", key="k")["status"] for _ in range(2)]

    assert (answers, shop.wallet(), shop.in_stock()) == (["cancelled"] * 2, (100, 0), 1)
    assert shop.request("POST", f"/orders/{order_id}/cancel", "other").status_code == 409
