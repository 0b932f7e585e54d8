"""Payments whose webhook never comes. Tests move a poll's clock, and then the real workers ask."""

import json
import re
import threading
from datetime import timedelta
from decimal import Decimal
from functools import partial
from urllib.parse import quote

import pytest

from models import db
from providers import ADAPTERS
from services.common.refusals import Conflict, NotFound
from services.connections import connection_store
from services.drills import replay_drill
from services.provider_calls import payment_polling
from tests.support.buying import check_out, wait_for_text
from tests.support.gateways import GATEWAYS
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once, eventually

SOLD = [("payment", 50), ("purchase", 50)]
SILENT = [name for name in GATEWAYS if not ADAPTERS[name].notifies_of_refunds]
NOTIFYING = [name for name in GATEWAYS if name not in SILENT]


@pytest.fixture(params=GATEWAYS)
def provider(request):
    return request.param


@pytest.fixture
def outside(provider):
    with GATEWAYS[provider]() as stand_in:
        stand_in.notifies = False
        yield stand_in


@pytest.fixture
def shop(make_shop, outside):
    shop = make_shop(currency=outside.currency)
    outside.attach(shop)
    return shop


only_stripe = pytest.mark.parametrize("provider", ["stripe"])


def make_due(shop, age="15 seconds"):
    shop.sql(
        "UPDATE payment_polls SET due_at = now(), opened_at = now() - %s::interval,"
        " asked_at = NULL, answered_at = NULL WHERE {mine}",
        age,
    )


def put_off(shop):
    """So that only what the test does next can make a worker ask."""
    shop.sql("UPDATE payment_polls SET due_at = now() + interval '1 day' WHERE {mine}")


def polls(shop, column, where="true"):
    found = shop.sql(f"SELECT {column} FROM payment_polls WHERE {{mine}} AND {where}")
    return [value for (value,) in found]


def answered(shop, age="15 seconds"):
    """Has a worker ask, and returns how long it means to wait then."""
    make_due(shop, age)
    is_answered = "asked_at IS NOT NULL AND answered_at IS NOT NULL"  # An earlier poll may end now.
    [gap] = eventually(lambda: polls(shop, "due_at - asked_at", is_answered))
    put_off(shop)
    shop.drain()
    return gap


def delivered(shop, bill):
    return eventually(lambda: shop.order(bill["ours"])["codes"])


def told(shop, outside):
    return shop.all("/events", connection=outside.provider)


def payment_page(shop, role="finance"):
    [(payment_id,)] = shop.sql("SELECT id FROM payments WHERE {mine}")
    return staff(shop, role).get(f"/console/payments/{payment_id}")


def test_a_webhook_that_never_came_still_delivers(shop, outside):
    bill = outside.order(shop)
    [first_wait] = polls(shop, "due_at - opened_at")
    assert round(first_wait.total_seconds()) == 15
    assert answered(shop, "5 minutes") == timedelta(seconds=50)
    assert told(shop, outside) == []

    outside.pay(bill)
    make_due(shop)

    assert delivered(shop, bill) == ["CODE-1"]
    [event] = told(shop, outside)
    assert (event["polled"], event["attempts"]) == (True, 0)
    assert "conflict" not in outside.send_unsent()
    shop.drain()
    assert sorted(shop.ledger()) == SOLD
    assert [len(thread["lines"]) for thread in shop.threads()] == [1]


def test_it_delivers_once_when_the_webhook_turns_up_in_the_same_instant(shop, outside):
    def ask(bill):
        with shop.scope():
            payment_polling.ask_now(bill["ours"])

    bills = [outside.order(shop) for _ in range(5)]
    for bill in bills:
        outside.pay(bill)
        webhooks = [partial(outside.send, webhook) for webhook in outside.unsent * 2]
        outside.unsent = []
        at_once([*webhooks, partial(make_due, shop), *[partial(ask, bill)] * 3])

    codes = [code for bill in bills for code in delivered(shop, bill)]
    shop.drain()
    assert len(codes) == len(set(codes)) == 5
    assert sorted(shop.ledger()) == sorted(SOLD * 5)
    assert [len(thread["lines"]) for thread in shop.threads()] == [1] * 5
    assert shop.incidents() == []


# All that a stand-in needs to offer for a sale, and what its status query need not say.
BARE_CALLS = r"""/v1/checkout/sessions(/\w+)? | /odeme/(api/get-token|durum-sorgu)
    | /payment/iyzipos/checkoutform/.+ | /api/v1/transaction/(register|verify|by/sessionId/.+)
    | /pl/standard/user/oauth/authorize | /api/v2_1/orders(/\w+)?"""
UNSAID = {
    "paytr": {"err_no", "returns", "test_mode"},
    "przelewy24": {"sessionId", "amount", "currency"},
    "payu": {"extOrderId", "totalAmount", "currencyCode"},
}


def make_bare(outside):
    in_full, unsaid = outside.answer, UNSAID.get(outside.provider, ())

    def answer(request, body):
        if not re.fullmatch(BARE_CALLS, request.path, re.VERBOSE):
            return 404, "Not Found"
        status, document, *headers = in_full(request, body)
        less = json.loads(
            json.dumps(document),
            object_hook=lambda fields: {
                name: fields[name] for name in fields if name not in unsaid
            },
        )
        return status, less, *headers

    outside.answer = answer


def test_a_stand_in_with_only_the_calls_of_a_sale_sells_with_and_without_webhooks(shop, outside):
    make_bare(outside)
    notified = outside.order(shop)
    answered(shop)
    outside.pay(notified)
    outside.send_unsent()
    assert delivered(shop, notified)

    outside.pay(lost := outside.order(shop))
    make_due(shop)

    assert delivered(shop, lost)
    assert "conflict" not in outside.send_unsent()
    shop.drain()
    assert (sorted(shop.ledger()), shop.incidents()) == (sorted(SOLD * 2), [])


@only_stripe
def test_a_delayed_payment_is_pending_although_its_intent_cannot_be_read(shop, outside):
    make_bare(outside)
    outside.payment(bill := outside.order(shop)).status = "delayed"

    answered(shop)

    assert shop.payment(outside.transaction_id(bill))[0] == "pending"


@only_stripe
def test_asking_follows_a_dispute_that_is_reopened_and_won_again(shop, outside):
    bill, outside.notifies = outside.order(shop), True
    outside.pay(bill)
    outside.dispute(bill)
    outside.dispute(bill, "won")
    shop.drain()

    for status, books in (("under_review", ("disputed", 50, 50)), ("won", ("succeeded", 50, 0))):
        outside.dispute(bill, status, notify=False)
        with shop.scope():
            assert [payment_polling.ask_now(bill["ours"]) for _ in range(2)] == [1, 0]
        shop.drain()
        assert shop.payment(outside.transaction_id(bill)) == books


@only_stripe
def test_queries_that_fail_are_shown_on_the_connection_until_one_is_answered(shop, outside):
    outside.order(shop)
    owner, page = staff(shop), "/console/connections/stripe"
    outside.is_down = True
    make_due(shop)

    eventually(lambda: "failed: Stripe answered with status 500" in owner.get(page))
    assert "Queries fail" in owner.get("/console/connections")

    outside.is_down = False
    answered(shop)
    eventually(lambda: "status queries" not in owner.get(page))


def test_a_payment_after_the_order_expired_is_found(shop, outside):
    bill = outside.order(shop)
    shop.expire(bill["ours"])
    assert round(answered(shop, "4 hours").total_seconds() / 60) == 60

    outside.pay(bill)
    make_due(shop, "5 hours")

    assert delivered(shop, bill)


def test_the_buyers_return_to_the_order_asks_at_once(shop, outside):
    buyer = stranger(shop)
    check_out(buyer, pay_with=outside.provider, **outside.buyer or {})
    put_off(shop)
    outside.pay(outside.bills[-1])

    wait_for_text(buyer.get(f"/orders/{polls(shop, 'id')[0]}"), "CODE-1")


def test_the_buyers_return_to_a_top_up_asks_at_once(shop, outside):
    buyer = customer(shop)
    form = buyer.get("/account/top-up")
    form.submit("Go to the payment", amount="20", pay_with=outside.provider, **outside.buyer or {})
    put_off(shop)
    outside.pay(outside.bills[-1])

    buyer.get(f"/account/top-ups/{polls(shop, 'id')[0]}")

    assert eventually(shop.ledger) == [("payment", 20)]


def test_the_return_of_an_api_orders_buyer_asks_at_once(shop, outside):
    bill = outside.order(shop)
    put_off(shop)

    assert "close this page" in stranger(shop).get(outside.finish(bill, is_paid=True))

    assert delivered(shop, bill)


@only_stripe
def test_a_buyer_who_keeps_coming_back_cannot_flood_the_provider(shop, outside):
    buyer = stranger(shop)
    check_out(buyer, pay_with="stripe")
    page = f"/orders/{polls(shop, 'id')[0]}"
    put_off(shop)
    shop.sql("UPDATE payment_polls SET asked_at = now() + interval '1 hour' WHERE {mine}")

    buyer.get(page, headers={"HX-Request": "true"})
    assert polls(shop, "due_at - asked_at")[0] > timedelta(hours=22)
    at_once([partial(buyer.get, page)] * 5)
    assert polls(shop, "due_at - asked_at") == [timedelta(seconds=5)]
    assert buyer.get("/checkout/return?order=%00").status == 200


@only_stripe
def test_a_delayed_payment_is_followed_for_as_long_as_it_is_pending(shop, outside):
    bill = outside.order(shop)
    outside.payment(bill).status = "delayed"
    answered(shop)
    assert shop.payment(outside.transaction_id(bill))[0] == "pending"
    assert answered(shop, "20 days") == timedelta(hours=1)

    outside.pay(bill)
    make_due(shop, "21 days")

    assert delivered(shop, bill)


@only_stripe
def test_only_an_answer_ends_the_asking(shop, outside):
    shop.expire(outside.order(shop)["ours"])
    outside.is_down = True
    make_due(shop, "9 days")
    eventually(lambda: polls(shop, "id", "asked_at IS NOT NULL") and len(outside.paths) > 1)

    outside.is_down = False
    answered(shop, "12 days")
    shop.sql("UPDATE payment_polls SET due_at = now() WHERE {mine}")

    eventually(lambda: not polls(shop, "id"))


@pytest.mark.parametrize("provider", NOTIFYING)
def test_a_paid_payment_whose_provider_notifies_costs_no_call(shop, outside):
    bill, outside.notifies = outside.order(shop), True
    put_off(shop)
    outside.pay(bill)
    delivered(shop, bill)
    calls = len(outside.paths)

    make_due(shop, "2 hours")

    eventually(lambda: not polls(shop, "id"))
    assert len(outside.paths) == calls


@pytest.mark.parametrize("provider", SILENT)
def test_a_refund_in_the_panel_of_a_provider_that_tells_of_none_is_found(shop, outside):
    bill, outside.notifies = outside.order(shop), True
    put_off(shop)
    outside.pay(bill)
    delivered(shop, bill)
    calls, events = len(outside.paths), told(shop, outside)
    make_due(shop)
    assert eventually(lambda: polls(shop, "due_at - asked_at", "asked_at IS NOT NULL")) == [
        timedelta(hours=1)
    ]
    assert len(outside.paths) == calls
    answered(shop, "1 day")
    assert told(shop, outside) == events

    for age, amount, gone_back in (
        ("2 days", "20", 20),
        ("3 days", None, 20),
        ("9 days", "30", 50),
    ):
        if amount:
            outside.refund_in_dashboard(bill, amount)
        answered(shop, age)
        assert shop.payment(outside.transaction_id(bill))[2] == gone_back

    make_due(shop, "12 days")
    eventually(lambda: not polls(shop, "id"))


@pytest.mark.parametrize("provider", ["paytr"])
def test_an_answer_does_not_overrule_a_test_payment_that_a_live_shop_refused(make_shop, outside):
    shop = make_shop(live=True, currency="TRY")
    outside.attach(shop)
    bill = outside.order(shop)
    put_off(shop)
    outside.pay(bill)
    outside.send(outside.paid(bill, test_mode="1"))
    shop.drain()

    answered(shop)

    assert (shop.ledger(), shop.incidents()) == ([], ["mode_mismatch"])


@only_stripe
def test_a_paused_connection_is_not_asked(shop, outside):
    bill = outside.order(shop)
    shop.post("/connections/stripe/pause")
    outside.pay(bill)
    make_due(shop)
    calls = len(outside.paths)

    with shop.scope():
        assert not payment_polling.ask_next("stripe")
        with pytest.raises(Conflict, match="paused"):
            payment_polling.ask_now(bill["ours"])
    assert len(outside.paths) == calls

    shop.post("/connections/stripe/resume")
    assert delivered(shop, bill)


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_quiets_the_whole_connection(shop, outside, status):
    bills = [outside.order(shop), outside.order(shop)]
    put_off(shop)
    outside.answer = lambda *_: (status, {}, ("Retry-After", "600"))
    shop.sql("UPDATE payment_polls SET due_at = now() WHERE {mine} AND id = %s", bills[0]["ours"])
    is_quiet = "SELECT FROM connections WHERE {mine} AND quiet_until > now() + interval '8 minutes'"
    eventually(lambda: shop.sql(is_quiet))
    del outside.answer
    for bill in bills:
        outside.pay(bill)
    make_due(shop)

    with shop.scope():
        assert not payment_polling.ask_next(outside.provider)
    shop.sql("UPDATE connections SET quiet_until = now() WHERE {mine}")

    assert all(delivered(shop, bill) for bill in bills)


@only_stripe
def test_a_provider_that_hangs_holds_no_lock_and_holds_up_nobody(shop, outside):
    with GATEWAYS["stripe"]() as dead:
        dead.attach(shop, "dead")
        shop.add_codes("CODE-6")
        hanging, reached = [dead.order(shop, "dead") for _ in range(5)], threading.Event()

        def hang(*_):
            reached.set()
            dead.closing.wait(60)

        dead.answer = hang
        make_due(shop)
        eventually(reached.is_set)

        outside.pay(bill := outside.order(shop))
        shop.sql("UPDATE payment_polls SET due_at = now() WHERE {mine} AND connection = 'stripe'")
        dead.pay(hanging[0])

        assert delivered(shop, bill)
        assert delivered(shop, hanging[0])
        held = "SELECT FROM pg_stat_activity WHERE state = 'idle in transaction'"
        assert not shop.sql(f"{held} AND state_change < now() - interval '2 seconds'")


@only_stripe
def test_the_newest_checkout_is_asked_about_first(shop, outside):
    bills = [outside.order(shop) for _ in range(3)]
    shop.post("/connections/stripe/pause")
    shop.sql("UPDATE payment_polls SET due_at = opened_at WHERE {mine}")

    with shop.scope():  # Resumed in this transaction alone, so no worker takes the first turn.
        connection_store.get("stripe").paused = False
        db.session.flush()
        payment_polling.ask_next("stripe")

    assert polls(shop, "id", "true ORDER BY asked_at NULLS LAST LIMIT 1") == [bills[-1]["ours"]]


@only_stripe
def test_a_polled_event_says_so_and_is_not_drilled(shop, outside):
    outside.pay(outside.order(shop))
    answered(shop)
    [event] = told(shop, outside)

    page = staff(shop).get(f"/console/events/{quote(event['id'])}")

    assert "The provider told it when we asked" in page
    assert "no request to show" in page
    assert "It came" not in page
    with shop.scope():
        with pytest.raises(NotFound, match="found by polling has no request"):
            replay_drill.run(None, shop.installation.url)
        with pytest.raises(Conflict, match="found by polling"):
            replay_drill.run(event["id"], shop.installation.url)


@pytest.mark.parametrize("provider", ["payu"])
def test_a_webhook_after_its_polled_event_is_its_first_attempt(shop, outside):
    outside.pay(outside.order(shop))
    answered(shop)
    [event] = told(shop, outside)

    assert outside.send_unsent()[-1] == "duplicate"

    assert shop.event(event["id"])["attempts"] == 1
    assert "It came 1 time." in staff(shop).get(f"/console/events/{quote(event['id'])}")
    with shop.scope():
        assert replay_drill.run(None, shop.installation.url).ok


def test_finance_asks_the_provider_about_a_payment(shop, outside):
    bill, outside.notifies = outside.order(shop), True
    outside.pay(bill)
    delivered(shop, bill)
    shop.drain()
    page = payment_page(shop)
    assert "nothing new" in page.submit("Ask the provider")

    outside.refund_in_dashboard(bill, "12.50", notify=False)
    assert "1 new event" in page.submit("Ask the provider")
    shop.drain()
    assert shop.payment(outside.transaction_id(bill))[2] == Decimal("12.50")

    outside.is_down = True
    assert "could not be asked" in page.submit("Ask the provider")


@only_stripe
def test_a_provider_that_cannot_be_asked_has_no_button_and_no_poll(shop):
    shop.connect("sandbox", "sandbox")
    shop.place(pay_with="sandbox")
    shop.settled(shop.pay("tx-1", order=shop.place()))

    page = payment_page(shop)

    assert "Ask the provider" not in page
    assert "cannot be asked" in page.visitor.post(f"{page.path}/ask")
    assert polls(shop, "id") == []
