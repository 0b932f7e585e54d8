"""The confirm step, with the real worker. Przelewy24 is its hard case: a verify has an effect."""

import threading
from collections import Counter

import pytest

from models import db
from services.provider_calls import confirming
from services.settlement import order_expiry
from tests.support.shop import verdict
from tests.support.waiting import at_once, eventually

SALE = [("payment", 50), ("purchase", 50)]


@pytest.fixture
def bill(shop, przelewy24):
    """Paid, and not yet notified."""
    przelewy24.attach(shop)
    made = przelewy24.order(shop)
    przelewy24.pay(made, notify=False)
    return made | {"event": f"przelewy24:{made['orderId']}:paid"}


def ring(shop, przelewy24, bill):
    return verdict(shop.hook(przelewy24.notification(bill), "przelewy24"))[1]


def column(shop, bill, name):
    return shop.sql(f"SELECT {name} FROM events WHERE {{mine}} AND id = %s", bill["event"])[0][0]


def skip_to_try(shop, bill, tries):
    """Again and again, since a try that is under way sets its own time."""

    def has_happened():
        shop.sql(
            "UPDATE events SET tries = greatest(tries, %s), due_at = now()"
            " WHERE {mine} AND id = %s AND tries < %s",
            *(tries - 1, bill["event"], tries),
        )
        return column(shop, bill, "tries") >= tries

    eventually(has_happened)


def assert_sold_once(shop, bill):
    assert shop.settled(bill["event"])["status"] == "settled"
    assert shop.ledger() == shop.ledger(event_id=bill["event"]) == SALE
    assert shop.order(bill["ours"])["codes"] == ["CODE-1"]
    assert [line["event_id"] for thread in shop.threads() for line in thread["lines"]] == [
        bill["event"]
    ]


def test_during_the_call_a_repeat_is_a_duplicate_and_the_order_waits(shop, przelewy24, bill):
    go_on = threading.Event()
    przelewy24.after_verify = lambda answer: go_on.wait(60) and answer

    assert ring(shop, przelewy24, bill) == "accepted"
    eventually(lambda: przelewy24.verified)
    assert ring(shop, przelewy24, bill) == "duplicate"
    shop.make_overdue(bill["ours"])
    eventually(lambda: shop.sql("SELECT FROM orders WHERE {mine} AND expires_at > now()"))
    assert (shop.event(bill["event"])["status"], shop.ledger()) == ("pending", [])
    # No lock is held across the call.
    assert shop.sql("SELECT FROM events WHERE {mine} AND unconfirmed FOR NO KEY UPDATE NOWAIT")

    go_on.set()
    assert_sold_once(shop, bill)
    assert ring(shop, przelewy24, bill) == "duplicate"


def test_ten_copies_at_once_are_verified_once(shop, przelewy24, bill):
    verdicts = at_once([lambda: ring(shop, przelewy24, bill)] * 10)

    assert Counter(verdicts) == {"accepted": 1, "duplicate": 9}
    assert_sold_once(shop, bill)
    assert przelewy24.verify_calls == {bill["orderId"]: 1}


def test_a_long_outage_is_waited_out_and_leaves_settle_all_its_tries(shop, przelewy24, bill):
    przelewy24.is_down = True
    ring(shop, przelewy24, bill)
    eventually(lambda: "status 503" in (column(shop, bill, "note") or ""))
    skip_to_try(shop, bill, 100)
    assert (shop.event(bill["event"])["status"], shop.incidents()) == ("pending", [])

    przelewy24.is_down = False
    eventually(
        lambda: (
            not shop.sql(
                "UPDATE events SET due_at = now() WHERE {mine} AND unconfirmed RETURNING id"
            )
        )
    )

    assert_sold_once(shop, bill)


def test_after_long_patience_it_fails_in_plain_sight_and_can_be_re_pushed(shop, przelewy24, bill):
    przelewy24.is_down = True
    ring(shop, przelewy24, bill)
    skip_to_try(shop, bill, confirming.MAX_TRIES)
    assert shop.settled(bill["event"])["status"] == "failed"
    assert (shop.incidents(), shop.ledger()) == (["event_failed"], [])

    przelewy24.is_down = False
    shop.post(f"/events/{bill['event']}/repush")

    assert_sold_once(shop, bill)
    assert [incident["status"] for incident in shop.all("/incidents")] == ["resolved"]


@pytest.mark.usefixtures("quick_retries")
def test_a_firm_refusal_fails_it_and_another_event_does_not_settle_it(shop, przelewy24, bill):
    przelewy24.payment(bill).status = "open"
    ring(shop, przelewy24, bill)
    assert shop.settled(bill["event"])["status"] == "failed"
    assert "Przelewy24 refused: Error call 2" in column(shop, bill, "note")

    przelewy24.refund_in_dashboard(bill, "1", notify=False)
    przelewy24.fail_refund(bill)
    shop.drain()

    assert (shop.event(bill["event"])["status"], shop.ledger()) == ("failed", [])


@pytest.mark.usefixtures("quick_retries")
def test_an_event_that_is_not_confirmed_lets_the_codes_go_and_can_still_pay(shop, przelewy24, bill):
    przelewy24.payment(bill).status = "open"
    ring(shop, przelewy24, bill)
    assert shop.settled(bill["event"])["status"] == "failed"

    shop.make_overdue(bill["ours"])
    with shop.scope():
        order_expiry.expire_or_deliver(bill["ours"])
        db.session.commit()
    assert (shop.order(bill["ours"])["status"], shop.in_stock()) == ("expired", 5)

    przelewy24.payment(bill).status = "paid"
    shop.post(f"/events/{bill['event']}/repush")
    assert eventually(lambda: shop.order(bill["ours"])["codes"]) == ["CODE-1"]


@pytest.mark.usefixtures("quick_retries")
def test_a_fault_of_our_own_ends_in_an_incident_and_not_in_a_loop(shop, przelewy24, bill):
    with shop.paused("przelewy24"):
        ring(shop, przelewy24, bill)
        spoil = "UPDATE events SET fact = fact || %s WHERE {mine} AND unconfirmed"
        shop.sql(spoil, '{"transaction_id": "no number"}')

    assert (shop.event(bill["event"])["status"], shop.incidents()) == ("failed", ["event_failed"])


@pytest.mark.usefixtures("quick_retries")
def test_a_status_query_completes_an_event_that_failed(shop, przelewy24, bill):
    przelewy24.payment(bill).status = "open"
    ring(shop, przelewy24, bill)
    assert shop.settled(bill["event"])["status"] == "failed"

    przelewy24.payment(bill).status = "paid"
    przelewy24.verified.add(bill["orderId"])
    shop.ask_provider(bill["ours"])

    assert_sold_once(shop, bill)


def test_a_paused_connection_confirms_nothing(shop, przelewy24, bill):
    with shop.paused("przelewy24"):
        assert ring(shop, przelewy24, bill) == "accepted"
        with shop.scope():
            assert not confirming.confirm_next("przelewy24")
        assert not przelewy24.verify_calls

    assert_sold_once(shop, bill)
