"""The cases on money and time. Anna's order costs 50.00 PLN."""

from decimal import Decimal

import pytest

from tests.support import signing
from tests.support.shop import ANNA, BEN, verdict
from tests.support.waiting import at_once, eventually


def outcome(shop, order_id):
    order = shop.order(order_id)
    return order["status"], len(order["codes"])


def test_too_little_is_held_until_an_instalment_covers_the_order(shop):
    order_id = shop.place()

    shop.settled(shop.pay("tx-1", "49.99", order=order_id))

    assert (outcome(shop, order_id), shop.wallet()) == (("pending", 0), (Decimal("49.99"),) * 2)
    [thread] = shop.threads()
    assert thread["status"] == "open"
    assert "0.01 PLN is still missing" in thread["lines"][0]["text"]

    completing = shop.settled(shop.pay("tx-2", "0.01", order=order_id))["id"]

    assert (outcome(shop, order_id), shop.wallet()) == (("delivered", 1), (0, 0))
    assert shop.ledger(event_id=completing) == [("payment", Decimal("0.01")), ("purchase", 50)]
    [thread] = shop.threads()
    assert (thread["status"], len(thread["lines"])) == ("resolved", 2)


def test_held_money_buys_nothing_else(shop):
    shop.top_up("30")
    shop.settled(shop.pay("tx-1", "40", order=shop.place()))

    assert shop.try_order(pay_with="wallet").status_code == 402


def test_instalments_that_come_at_once_buy_once(shop):
    order_id = shop.place()

    at_once([lambda n=n: shop.pay(f"tx-{n}", "10", order=order_id) for n in range(8)])

    shop.drain()
    assert (outcome(shop, order_id), shop.wallet()) == (("delivered", 1), (30, 0))


def test_too_much_stays_in_the_wallet_and_asks_for_an_agent(shop):
    order_id = shop.place()

    shop.settled(shop.pay("tx-1", "50.01", order=order_id))

    assert (outcome(shop, order_id), shop.wallet()) == (("delivered", 1), (Decimal("0.01"), 0))
    assert shop.threads()[0]["status"] == "open"


def test_a_second_payment_for_a_delivered_order_stays_in_the_wallet(shop):
    order_id = shop.place()
    shop.settled(shop.pay("tx-1", order=order_id))
    assert shop.threads()[0]["status"] == "resolved"

    shop.settled(shop.pay("tx-2", order=order_id))

    assert (outcome(shop, order_id), shop.wallet()) == (("delivered", 1), (50, 0))
    assert shop.threads()[0]["status"] == "open"


def test_a_payment_for_a_cancelled_order_stays_in_the_wallet(shop):
    order_id = shop.place()
    shop.post(f"/orders/{order_id}/cancel", key="k")

    shop.settled(shop.pay("tx-1", order=order_id))

    assert (outcome(shop, order_id), shop.wallet()) == (("cancelled", 0), (50, 0))
    assert shop.threads()[0]["status"] == "open"


def test_an_order_that_its_payment_covers_is_bought_from_a_wallet_in_debt(shop):
    shop.settled(shop.buy("tx-1"))
    shop.settled(shop.cancel("tx-1"))

    shop.settled(shop.buy("tx-2"))

    assert [order["status"] for order in shop.all("/orders")] == ["delivered"] * 2
    assert shop.wallet() == (-50, 0)


def test_another_currency_posts_nothing_and_opens_an_incident(shop):
    order_id = shop.place()

    event = shop.settled(shop.pay("tx-1", order=order_id, currency="EUR"))

    assert (event["status"], shop.ledger(), shop.incidents()) == (
        "ignored",
        [],
        ["currency_mismatch"],
    )
    assert outcome(shop, order_id) == ("pending", 0)


def test_a_refund_in_another_currency_posts_nothing_even_if_it_came_first(shop):
    refund = shop.settled(shop.refund("tx-1", "50", currency="EUR"))["id"]

    shop.settled(shop.buy("tx-1"))

    assert (shop.event(refund)["status"], shop.incidents()) == ("ignored", ["currency_mismatch"])
    assert shop.payment("tx-1") == ("succeeded", 50, 0)


@pytest.mark.parametrize("field", ["order", "sku"])
def test_an_unknown_order_or_sku_in_any_form_tops_up_the_named_wallet(shop, field):
    forms = ["nothing", "", 7, {"a": 1}, ["x"], "\x00\ud800", "x" * 5000, "'; --", False]

    for number, form in enumerate(forms):
        shop.pay(f"tx-{number}", "1", email=ANNA, **{field: form})
    nameless = shop.settled(shop.pay("tx-last", **{field: "nothing"}))

    shop.drain()
    assert (shop.wallet(), shop.incidents()) == ((len(forms), 0), [f"unknown_{field}"] * len(forms))
    assert (nameless["status"], shop.all("/payments", transaction_id="tx-last")) == ("ignored", [])


def test_a_sale_that_names_no_buyer_opens_an_incident(shop):
    assert shop.settled(shop.pay("tx-1", sku="card"))["status"] == "ignored"
    assert shop.incidents() == ["unknown_buyer"]


def test_a_fact_counts_only_for_an_order_of_its_own_provider_and_tenant(shop, neighbour):
    shop.connect("other", "standard", secret=signing.STANDARD_SECRET)

    for order_id in (shop.place(pay_with="other"), neighbour.all("/orders")[0]["id"]):
        assert shop.settled(shop.pay(order_id, order=order_id))["status"] == "ignored"

    assert shop.ledger() == []


def test_a_top_up_writes_no_inbox_line(shop):
    shop.top_up("25", email=" Anna@Example.COM ")

    assert (shop.wallet(), shop.threads()) == ((25, 0), [])


def test_a_json_number_is_read_exactly(shop):
    body = b'{"type": "payment.succeeded", "data": {"transaction_id": 1, "currency": "PLN",'
    body += b' "amount": 99999999999.000001, "email": "anna@example.com"}}'

    shop.settled(shop.send(signing.standard("evt-1", body)))

    assert shop.wallet()[0] == Decimal("99999999999.000001")


@pytest.mark.parametrize("failure_first", [True, False])
def test_the_failure_of_an_old_attempt_does_not_undo_a_success(shop, failure_first):
    order_id = shop.place()
    steps = [
        lambda: shop.pay("pay_2", order=order_id),
        lambda: shop.cancel("pay_1"),
        lambda: shop.send(shop.notification("payment.failed", transaction_id="pay_2")),
    ]

    for step in reversed(steps) if failure_first else steps:
        shop.settled(step())

    assert (outcome(shop, order_id), shop.in_stock()) == (("delivered", 1), 4)
    assert shop.payment("pay_2") == ("succeeded", 50, 0)


def test_a_cancel_dated_before_the_success_does_not_stand(shop):
    shop.settled(shop.cancel("tx-1", at="2026-01-05T11:59:59+02:00"))

    shop.settled(shop.buy("tx-1", at="2026-01-05T10:00:00Z"))

    assert (shop.payment("tx-1"), shop.in_stock()) == (("succeeded", 50, 0), 4)


def test_a_success_and_a_cancel_that_are_both_stored_are_seen_together(shop):
    with shop.paused():
        shop.buy("tx-1")
        shop.cancel("tx-1")

    assert (shop.ledger(), shop.in_stock()) == ([("payment", 50), ("refund", 50)], 5)
    assert len(shop.threads()[0]["lines"]) == 2


def test_a_stored_cancel_of_one_instalment_stops_the_delivery_that_another_completes(shop):
    order_id = shop.place()
    shop.settled(shop.pay("tx-1", "25", order=order_id))

    with shop.paused():
        cancel = shop.cancel("tx-1")
        shop.sql("UPDATE events SET due_at = 'infinity' WHERE {mine} AND id = %s", cancel)
        completing = shop.pay("tx-2", "25", order=order_id)
        shop.post("/connections/pay/resume")
        shop.settled(completing)
        shop.post(f"/events/{cancel}/repush")

    assert (outcome(shop, order_id), shop.wallet(), shop.in_stock()) == (
        ("cancelled", 0),
        (25, 0),
        5,
    )


def test_a_cancel_after_delivery_is_a_debt_and_an_incident(shop):
    shop.settled(shop.buy("tx-1"))

    cancel = shop.settled(shop.cancel("tx-1"))["id"]

    assert (shop.ledger(event_id=cancel), shop.wallet()) == ([("refund", 50)], (-50, 0))
    assert (shop.incidents(), shop.in_stock()) == (["cancelled_after_delivery"], 4)
    assert (shop.all("/orders")[0]["status"], shop.threads()[0]["status"]) == ("delivered", "open")


def test_a_refund_takes_the_surplus_first_and_returns_the_rest(shop):
    shop.settled(shop.buy("tx-1", "60"))

    refunds = [shop.settled(shop.refund("tx-1", amount))["id"] for amount in ("5", "15", "99")]

    assert [shop.ledger(event_id=refund) for refund in refunds] == [
        [("refund", 5)],
        [("return", 10), ("refund", 15)],
        [("return", 40), ("refund", 40)],
    ]
    assert (shop.all("/orders")[0]["status"], shop.payment("tx-1")) == (
        "refunded",
        ("refunded", 60, 60),
    )
    assert (shop.wallet(), shop.in_stock(), shop.incidents()) == ((0, 0), 4, [])


def test_equal_refunds_are_two_and_a_repeated_one_is_one(shop):
    shop.settled(shop.buy("tx-1"))

    for refund_id in ("re_1", "re_2", "re_1"):
        shop.settled(shop.refund("tx-1", "10", refund_id))

    assert shop.payment("tx-1") == ("succeeded", 50, 20)
    assert shop.all("/orders")[0]["status"] == "delivered"


def test_a_success_told_again_after_its_refund_changes_nothing(shop):
    for step in (lambda: shop.buy("tx-1"), lambda: shop.refund("tx-1", "50")) * 2:
        shop.settled(step())

    assert (len(shop.ledger()), shop.in_stock()) == (4, 4)


def test_a_refund_that_came_first_and_uncovers_the_order_ends_it(shop):
    order_id = shop.place()
    shop.settled(shop.refund("tx-1", "10"))

    shop.settled(shop.pay("tx-1", order=order_id))

    assert (outcome(shop, order_id), shop.wallet(), shop.in_stock()) == (
        ("cancelled", 0),
        (40, 0),
        5,
    )


def test_instalments_count_net_of_refunds(shop):
    order_id = shop.place()
    shop.settled(shop.pay("tx-1", "30", order=order_id))
    shop.settled(shop.refund("tx-1", "10"))

    shop.settled(shop.pay("tx-2", "20", order=order_id))
    assert (outcome(shop, order_id), shop.wallet()) == (("pending", 0), (40, 40))

    shop.settled(shop.pay("tx-3", "10", order=order_id))
    assert outcome(shop, order_id) == ("delivered", 1)


@pytest.mark.parametrize(("amount", "status"), [("10", "cancelled"), ("50", "refunded")])
def test_a_refund_ends_an_order_that_waits_for_stock(make_shop, amount, status):
    shop = make_shop(stock=0)
    shop.settled(shop.buy("tx-1"))

    shop.settled(shop.refund("tx-1", amount))

    assert (shop.all("/orders")[0]["status"], shop.wallet()) == (status, (50 - int(amount), 0))


def test_a_refunded_top_up_that_was_spent_leaves_a_debt(shop):
    shop.settled(shop.pay("tx-1", email=ANNA))
    shop.place(pay_with="wallet")

    shop.settled(shop.refund("tx-1", "50"))

    assert (shop.wallet(), shop.incidents()) == ((-50, 0), ["wallet_in_debt"])


def test_a_transaction_told_again_with_another_amount_is_an_incident(shop):
    shop.settled(shop.pay("tx-1", "10", email=ANNA))

    for told_again in ({"amount": "20", "email": ANNA}, {"amount": "10", "email": BEN}):
        assert shop.settled(shop.pay("tx-1", **told_again))["status"] == "ignored"

    assert (shop.ledger(), shop.incidents()) == ([("payment", 10)], ["payment_mismatch"] * 2)


def test_a_rush_on_the_last_codes_gives_each_to_one_buyer(shop):
    sales = [shop.success(f"tx-{n}", sku="card", email=f"b{n % 3}@example.com") for n in range(20)]

    assert set(at_once([lambda s=s: verdict(shop.hook(s)) for s in sales])) == {(200, "accepted")}

    shop.drain()
    eventually(lambda: len(shop.all("/orders", status="delivered")) == 5)
    codes = sorted(code for order in shop.all("/orders") for code in order["codes"])
    assert (codes, len(shop.all("/orders", status="paid"))) == (
        [f"CODE-{n}" for n in range(1, 6)],
        15,
    )


def test_a_void_payment_buys_nothing_even_with_money_that_was_already_there(make_shop):
    shop = make_shop(stock=1)
    shop.expire(order_id := shop.place())
    shop.settled(shop.buy("tx-ben", email=BEN))
    shop.settled(shop.pay("tx-1", order=order_id))
    shop.add_codes("CODE-2")

    shop.settled(shop.cancel("tx-2"))
    shop.settled(shop.pay("tx-2", order=order_id))

    assert (outcome(shop, order_id), shop.wallet()) == (("expired", 0), (50, 0))


def test_a_void_attempt_does_not_end_an_order_whose_good_payment_is_stored(shop):
    order_id = shop.place()

    with shop.paused():
        void = shop.pay("tx-1", order=order_id)
        shop.cancel("tx-1")
        good = shop.pay("tx-2", order=order_id)
        shop.sql("UPDATE events SET due_at = 'infinity' WHERE {mine} AND id = %s", good)
        shop.post("/connections/pay/resume")
        shop.settled(void)
        shop.post(f"/events/{good}/repush")

    assert (outcome(shop, order_id), shop.wallet()) == (("delivered", 1), (0, 0))


def test_a_cancel_seen_with_a_full_refund_is_no_debt(shop):
    shop.settled(shop.buy("tx-1"))

    with shop.paused():
        shop.cancel("tx-1")
        shop.refund("tx-1", "50")

    assert (shop.wallet(), shop.incidents()) == ((0, 0), [])


def test_money_for_an_impossibly_large_order_goes_to_the_wallet(make_shop):
    shop = make_shop(price="200000000000")

    shop.settled(shop.buy("tx-1", "5", quantity=1000))

    assert (shop.wallet(), shop.incidents()) == ((5, 0), ["unknown_sku"])
