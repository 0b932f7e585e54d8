"""What becomes of a payment in review."""

from collections import Counter

import pytest

from tests.support.payment_facts import dispute, fact, refund_failure, settle_facts
from tests.support.shop import ANNA, BEN, unique
from tests.support.waiting import at_once, eventually


@pytest.fixture
def shop(shop):
    shop.set_limits(first_purchase="30")
    return shop


def held_order(shop, amount="50", **changes):
    its_id = shop.place(**changes)
    shop.settled(shop.pay("tx-1", amount, order=its_id))
    return its_id


def state(shop, order_id):
    order = shop.order(order_id)
    return order["status"], order["in_review"], len(order["codes"])


def statuses(shop):
    return [review["status"] for review in shop.all("/reviews")]


def release(shop):
    return shop.release(shop.all("/reviews", status="open")[0])


def mails(shop):
    return [kind for (kind,) in shop.sql("SELECT kind FROM mails WHERE {mine} ORDER BY seq")]


def due_for_the_sweep(shop):
    return shop.sql("SELECT order_id FROM across_tenants_orders_due(100) WHERE {mine}")


def cannot_spend(shop):
    return shop.try_order(pay_with="wallet").status_code == 402


def test_an_order_in_review_is_paid_keeps_its_codes_and_asks_for_a_person(shop):
    its_id = held_order(shop)

    [thread] = shop.threads()
    [line] = thread["lines"]
    assert (state(shop, its_id), shop.in_stock()) == (("paid", True, 0), 4)
    assert shop.ledger() == [("payment", 50), ("purchase", 50)]
    assert thread["status"] == "open"
    assert "waits in review" in line["text"]
    assert "stock" not in line["text"]
    assert (mails(shop), due_for_the_sweep(shop)) == (["reviews_wait", "in_review"], [])


def test_a_release_delivers_once_however_many_ask(shop):
    its_id = held_order(shop)
    [review] = shop.all("/reviews")
    path = f"/reviews/{review['id']}/release"

    answers = at_once(
        [
            lambda number=number: shop.request("POST", path, f"key-{number % 3}")
            for number in range(6)
        ]
    )

    assert sorted(answer.status_code for answer in answers) == [200] * 2 + [409] * 4
    assert (state(shop, its_id), statuses(shop)) == (("delivered", False, 1), ["released"])
    [thread] = shop.threads()
    assert (thread["status"], len(thread["lines"])) == ("resolved", 2)
    assert mails(shop) == ["reviews_wait", "in_review", "codes"]
    actions = shop.sql("SELECT actor, subject FROM activity WHERE {mine} AND action ^@ 'review'")
    assert actions == [("API", its_id)]


def test_another_tenant_cannot_release(shop, neighbour):
    held_order(shop)
    [review] = shop.all("/reviews")

    assert neighbour.request("POST", f"/reviews/{review['id']}/release", "k").status_code == 404


def test_new_stock_passes_an_order_in_review_and_serves_it_once_released(make_shop):
    shop = make_shop(stock=0)
    shop.top_up("1", BEN)
    shop.set_limits(first_purchase="30")
    shop.settled(shop.buy("tx-1")), shop.settled(shop.buy("tx-2", email=BEN))
    held, waiting = (order["id"] for order in shop.all("/orders"))

    shop.add_codes("NEW-1")
    eventually(lambda: shop.order(waiting)["codes"] == ["NEW-1"])
    assert (state(shop, held), due_for_the_sweep(shop)) == (("paid", True, 0), [])

    release(shop)
    assert state(shop, held) == ("paid", False, 0)
    shop.add_codes("NEW-2")
    eventually(lambda: shop.order(held)["codes"] == ["NEW-2"])


def test_an_order_that_waited_for_stock_leaves_the_queue_while_in_review(make_shop):
    shop = make_shop(stock=0)
    shop.set_limits(daily_per_customer="50")
    shop.settled(shop.buy("tx-1")), shop.settled(shop.buy("tx-2", email=BEN))
    held, waiting = (order["id"] for order in shop.all("/orders"))
    shop.settled(shop.pay("tx-3", order=held))

    shop.add_codes("NEW-1", "NEW-2")
    eventually(lambda: shop.order(waiting)["codes"] == ["NEW-1"])
    assert state(shop, held) == ("paid", True, 0)

    shop.settled(shop.refund("tx-3", "50"))
    eventually(lambda: shop.order(held)["codes"] == ["NEW-2"])


def test_a_top_up_is_credited_and_buys_nothing_until_it_is_released(shop, sms):
    shop.set_limits(daily_per_customer="0")
    shop.post("/rates", direction="out", prefix=sms.carrier.PREFIX, price="11")

    shop.top_up("1000")

    assert shop.wallet() == (1010, 1000)
    assert cannot_spend(shop)
    assert sms.attempt().status_code == 402
    release(shop)
    assert state(shop, shop.place(pay_with="wallet", quantity=5)) == ("delivered", False, 5)
    assert statuses(shop) == ["released"]


def test_a_surplus_is_held_with_its_order(shop):
    its_id = held_order(shop, "500")
    assert shop.wallet() == (450, 450)
    assert cannot_spend(shop)

    release(shop)

    assert (shop.wallet(), state(shop, its_id)) == ((450, 0), ("delivered", False, 1))


def test_a_second_payment_for_a_delivered_order_is_held(shop):
    shop.set_limits(first_purchase="50")
    its_id = held_order(shop)

    shop.settled(shop.pay("tx-2", "500", order=its_id))

    assert (shop.wallet(), state(shop, its_id)) == ((500, 500), ("delivered", True, 1))


def test_cancelling_to_the_wallet_frees_the_codes_but_not_the_money(shop):
    its_id = held_order(shop)

    shop.post(f"/orders/{its_id}/cancel", unique())

    assert (shop.wallet(), shop.in_stock(), statuses(shop)) == ((50, 50), 5, ["open"])
    assert cannot_spend(shop)
    release(shop)
    assert (shop.wallet(), state(shop, its_id)) == ((50, 0), ("cancelled", False, 0))


@pytest.mark.parametrize(("price", "status", "left"), [("50", "paid", 0), ("60", "expired", 50)])
def test_a_late_payment_is_checked_too(shop, price, status, left):
    its_id = shop.place()
    shop.expire(its_id)
    shop.request("PATCH", "/products/card", json={"price": price})

    shop.settled(shop.pay("tx-1", order=its_id))

    assert (state(shop, its_id), shop.wallet()) == ((status, True, 0), (left, left))


def test_an_instalment_stays_held_when_its_order_expires_and_can_still_complete_it(shop):
    its_id = held_order(shop, "40")
    assert shop.wallet() == (40, 40)
    shop.expire(its_id)
    assert shop.wallet() == (40, 40)

    shop.settled(shop.pay("tx-2", "10", order=its_id))

    assert (state(shop, its_id), shop.wallet()) == (("paid", True, 0), (0, 0))
    release(shop)
    assert state(shop, its_id) == ("paid", True, 0)
    release(shop)
    assert state(shop, its_id) == ("delivered", False, 1)


def test_a_part_refund_shrinks_the_hold_and_the_rest_ends_the_review(shop):
    shop.settled(shop.pay("tx-1", "100", email=ANNA))

    shop.settled(shop.refund("tx-1", "30"))
    assert (shop.wallet(), statuses(shop)) == ((70, 70), ["open"])
    shop.settled(shop.refund("tx-1", "70"))
    assert (shop.wallet(), statuses(shop)) == ((0, 0), ["returned"])
    [review] = shop.all("/reviews")
    assert shop.request("POST", f"/reviews/{review['id']}/release", "k").status_code == 409


def test_staff_refund_an_order_in_review_with_the_surplus_that_is_held(shop):
    its_id = held_order(shop, "80")

    shop.post("/refunds", unique(), order=its_id, amount="10", reference="R-1")
    assert (shop.wallet(), state(shop, its_id)) == ((20, 20), ("paid", True, 0))
    shop.post("/refunds", unique(), order=its_id, reference="R-2")

    assert (shop.wallet(), state(shop, its_id)) == ((0, 0), ("refunded", False, 0))
    assert (statuses(shop), shop.in_stock()) == (["returned"], 5)


def test_the_money_of_a_cancelled_order_stays_held_until_it_goes_to_the_source(shop):
    its_id = held_order(shop)

    shop.post(f"/orders/{its_id}/cancel", unique())
    assert (shop.wallet(), statuses(shop)) == ((50, 50), ["open"])
    shop.post("/refunds", unique(), order=its_id, reference="R-1")

    assert (shop.wallet(), statuses(shop)) == ((0, 0), ["returned"])


def test_a_cancelled_payment_ends_the_review_and_the_order(shop):
    its_id = held_order(shop)

    shop.settled(shop.cancel("tx-1"))

    assert (state(shop, its_id), statuses(shop)) == (("cancelled", False, 0), ["returned"])
    assert (shop.in_stock(), shop.threads()[0]["status"]) == (5, "resolved")


@pytest.mark.parametrize("bought", [{"sku": "card"}, {}], ids=["order", "top-up"])
@pytest.mark.parametrize(
    ("gone", "back"),
    [
        (dispute(), dispute("dispute_won", minute=2)),
        (fact("refunded", 50, 1, refund_id="re_1"), refund_failure(50)),
    ],
    ids=["dispute", "refund"],
)
def test_money_that_goes_back_and_returns_is_in_review_again(shop, bought, gone, back):
    shop.settled(shop.pay("tx", email=ANNA, **bought))

    settle_facts(shop, gone)
    assert (shop.wallet(), statuses(shop)) == ((0, 0), ["returned"])
    settle_facts(shop, back)

    assert (shop.wallet(), statuses(shop)) == ((50, 50), ["open"])


def test_money_that_is_void_when_it_comes_calls_nobody(shop):
    with shop.paused():
        shop.buy("tx-1"), shop.cancel("tx-1")

    assert (statuses(shop), mails(shop)) == (["returned"], [])


def test_a_release_waits_for_news_that_is_not_settled(shop):
    shop.settled(shop.pay("tx-1", "100", email=ANNA))
    [review] = shop.all("/reviews")

    with shop.paused():
        shop.cancel("tx-1")
        assert shop.request("POST", f"/reviews/{review['id']}/release", "k").status_code == 409


def test_turning_the_limits_off_releases_nothing(shop):
    shop.settled(shop.pay("tx-1", "100", email=ANNA))

    shop.set_limits(first_purchase=None)
    shop.settled(shop.refund("tx-1", "30"))

    assert shop.wallet() == (70, 70)


def test_owners_get_one_mail_until_the_queue_has_been_empty(shop):
    at_once(
        [lambda number=number: shop.top_up("100", f"{number}@example.com") for number in range(3)]
    )
    assert Counter(mails(shop)) == {"reviews_wait": 1, "top_up_in_review": 3}

    for _ in range(3):
        release(shop)
    shop.top_up("100")

    assert Counter(mails(shop)) == {"reviews_wait": 2, "top_up_in_review": 4}
