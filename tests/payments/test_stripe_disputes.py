"""Stripe's own events for disputes and refunds, through the gate and the workers, in any order."""

import random
from decimal import Decimal

import pytest

from services.finance import dashboard_stats
from tests.support.refunding import ask, mails, paid_order, refunded, topped_up, wait_for_status
from tests.support.visitors import staff
from tests.support.waiting import at_once

# The statuses that a dispute goes through, what its page then says, and what has gone back.
COURSES = {
    "won": (["needs_response", "under_review", "won"], "Won", 0),
    "lost": (["needs_response", "under_review", "lost"], "Lost", 50),
    "won late": (["needs_response", "lost", "won"], "Won", 0),
    "reopened": (["needs_response", "lost", "won", "needs_response"], "Disputed", 50),
    "reopened and lost": (["needs_response", "won", "under_review", "lost"], "Lost", 50),
    "an inquiry, closed": (["warning_needs_response", "warning_closed"], "Won", 0),
    "an inquiry, lost": (["warning_needs_response", "needs_response", "lost"], "Lost", 50),
}


@pytest.fixture
def stripe(shop, stripe_api):
    stripe_api.attach(shop)
    return stripe_api


def one_by_one(shop, stripe, news):
    for signed in news:
        stripe.send(signed)
        shop.drain()


def backwards(shop, stripe, news):
    one_by_one(shop, stripe, news[::-1])


def shuffled(shop, stripe, news):
    one_by_one(shop, stripe, random.Random(5).sample(news, len(news)))


def together(shop, stripe, news):
    with shop.paused("stripe"):
        at_once([lambda event=event: stripe.send(event) for event in news * 2])


ARRIVALS = (one_by_one, backwards, shuffled, together)


def in_each_arrival(shop, stripe, happen):
    """A sale for each way in which its news can come."""
    for arrive in ARRIVALS:
        bill, stripe.unsent, stripe.notifies = paid_order(shop, stripe), [], False
        happen(bill)
        stripe.notifies = True
        arrive(shop, stripe, stripe.unsent)
        yield bill


def open_incidents(shop):
    return shop.all("/incidents", status="open")


def sales_today(shop):
    with shop.scope():
        return sum(day.sales for day in dashboard_stats.daily_figures(2))


@pytest.mark.parametrize("course", COURSES)
def test_a_dispute_ends_the_same_however_its_events_come(shop, stripe, course):
    statuses, word, gone_back = COURSES[course]
    finance = staff(shop, "finance")

    for bill in in_each_arrival(
        shop, stripe, lambda sale: [stripe.dispute(sale, s) for s in statuses]
    ):
        assert shop.payment(bill["intent"])[1:] == (50, gone_back)
        assert shop.order(bill["ours"])["status"] == "delivered"
        page = finance.get(f"/console/payments/{bill['payment']}/disputes")
        assert page.texts("section .badge") == [word]

    count = len(ARRIVALS)
    assert (shop.wallet(), sales_today(shop)) == ((-gone_back * count, 0), (50 - gone_back) * count)
    told = ["is lost" in incident["detail"] for incident in open_incidents(shop)]
    assert told == [word == "Lost"] * count * bool(gone_back)


def test_refunds_of_which_one_fails_end_the_same_however_their_events_come(shop, stripe):
    def happen(bill):
        stripe.refund_in_dashboard(bill, "10")
        stripe.refund_in_dashboard(bill, "15")
        stripe.fail_refund(bill)
        stripe.refund_in_dashboard(bill, "5")

    for bill in in_each_arrival(shop, stripe, happen):
        assert shop.payment(bill["intent"]) == ("succeeded", 50, 15)

    # A sale stays undone once its refund was posted, and that money is then the buyer's.
    assert sales_today(shop) + shop.wallet()[0] == 35 * len(ARRIVALS)
    assert shop.incidents() == ["refund_failed"] * len(ARRIVALS)


def test_asking_finds_a_dispute_that_was_reopened_and_then_won_again(shop, stripe):
    bill = paid_order(shop, stripe)
    stripe.dispute(bill), stripe.dispute(bill, "won"), shop.drain()

    for status, gone_back in [("needs_response", 50), ("won", 0)]:
        stripe.dispute(bill, status, notify=False)
        shop.ask_provider(bill["ours"])
        shop.drain()
        assert shop.payment(bill["intent"])[2] == gone_back


def test_a_refund_under_way_is_held_again_once_a_dispute_is_won(shop, stripe):
    bill, stripe.next_refund = topped_up(shop, stripe), "pending"
    wait_for_status(shop, ask(shop, payment=bill["payment"], amount="60"), "pending")
    shop.sql("UPDATE refunds SET due_at = now() + interval '1 hour', tries = 7 WHERE {mine}")

    stripe.dispute(bill), shop.drain()
    assert shop.wallet() == (0, 0)

    stripe.dispute(bill, "won"), shop.drain()
    assert shop.wallet() == (100, 60)


def test_a_refund_that_a_dispute_overtakes_is_not_sent(shop, stripe):
    bill = paid_order(shop, stripe)
    with shop.paused("stripe"):
        refund_id = ask(shop, order=bill["ours"])
        stripe.dispute(bill)

    assert "gone back some other way" in wait_for_status(shop, refund_id, "failed")["detail"]
    assert (stripe.refunds(bill), shop.wallet()) == ([], (-50, 0))


def test_a_refund_that_fails_behind_a_dispute_is_not_said_to_be_in_the_wallet(shop, stripe):
    bill = paid_order(shop, stripe)
    refund_id = refunded(shop, order=bill["ours"], amount="20")["id"]
    stripe.dispute(bill), shop.drain()
    assert "20.00 PLN was refunded as well" in open_incidents(shop)[0]["detail"]

    stripe.fail_refund(bill)

    assert "wallet" not in wait_for_status(shop, refund_id, "failed")["detail"]
    assert mails(shop, "refund_failed") == []
    stripe.dispute(bill, "won"), shop.drain()
    assert (shop.wallet(), sales_today(shop)) == ((20, 0), 30)


def test_no_chargeback_is_recorded_by_hand_beside_stripes_own(shop, stripe):
    finance = staff(shop, "finance")
    page = finance.get(f"/console/payments/{paid_order(shop, stripe)['payment']}/disputes")
    assert ("reports its disputes itself" in page, "Record a chargeback" in page) == (True, False)

    answer = finance.post(page.url, reference="du_1", amount="20")

    assert (answer.status, shop.ledger(kind="refund")) == (422, [])


@pytest.mark.parametrize(
    ("paid", "currency", "status", "wallet", "incidents"),
    [
        (4999, "pln", "pending", ("49.99", "49.99"), []),
        (5001, "pln", "delivered", ("0.01", "0"), []),
        (5000, "eur", "pending", ("0", "0"), ["currency_mismatch"]),
        (5000, "pln", "delivered", ("0", "0"), []),
    ],
)
def test_too_little_too_much_and_another_currency(
    shop, stripe, paid, currency, status, wallet, incidents
):
    bill = stripe.order(shop) | {"amount_total": paid, "currency": currency}

    stripe.pay(bill), shop.drain()

    assert (shop.order(bill["ours"])["status"], set(shop.incidents())) == (status, set(incidents))
    assert shop.wallet() == tuple(map(Decimal, wallet))
