"""An event that fails to settle is rolled back whole, is retried, and blocks no other event."""

import pytest

from models import db
from providers.facts import PaymentFact
from services.events import event_store
from services.settlement import event_queue
from services.settlement.event_queue import MAX_TRIES
from tests.support import signing
from tests.support.shop import ANNA, verdict
from tests.support.waiting import eventually


def stored(shop, event_id, columns):
    return shop.sql(f"SELECT {columns} FROM events WHERE {{mine}} AND id = %s", event_id)[0]


def use_up_tries(shop, event_id, tries):
    shop.sql(
        "UPDATE events SET tries = %s, due_at = now() WHERE {mine} AND id = %s", tries, event_id
    )


@pytest.mark.parametrize("table", ["deliveries", "lines", "outbox"])
def test_a_failure_rolls_the_whole_step_back_and_it_is_tried_again(shop, table):
    signed = shop.success("tx-1", sku="card", email=ANNA)
    with shop.sabotaged(table):
        event_id = shop.send(signed)
        assert "planted fault" in eventually(lambda: shop.event(event_id)["note"])
        assert (shop.ledger(), shop.all("/orders"), shop.in_stock()) == ([], [], 5)

    assert verdict(shop.hook(signed)) == (200, "duplicate")

    assert shop.settled(event_id)["status"] == "settled"
    assert shop.all("/orders")[0]["codes"] == ["CODE-1"]


def test_after_its_last_try_an_event_is_failed_until_it_is_repushed(shop):
    with shop.sabotaged("lines", when="NEW.event_id = 'pay:bad'"):
        with shop.paused():
            use_up_tries(shop, shop.buy("tx-1", key="bad"), MAX_TRIES - 1)
            good = shop.buy("tx-2")
        assert [event["id"] for event in shop.all("/events", status="failed")] == ["pay:bad"]
        assert (shop.event(good)["status"], shop.incidents()) == ("settled", ["event_failed"])

    shop.post("/events/pay:bad/repush")

    settled = shop.settled("pay:bad")
    assert (settled["status"], shop.all("/incidents", status="open")) == ("settled", [])
    assert shop.post("/events/pay:bad/repush") == settled


def test_an_event_whose_worker_died_on_every_try_is_not_tried_again(shop):
    with shop.paused():
        use_up_tries(shop, event_id := shop.buy("tx-1"), MAX_TRIES)

    assert (shop.event(event_id)["status"], shop.ledger()) == ("failed", [])


def test_a_failed_cancel_still_stops_the_delivery(shop):
    with shop.paused():
        use_up_tries(shop, shop.cancel("tx-1"), MAX_TRIES)

    shop.settled(shop.buy("tx-1"))

    assert (shop.in_stock(), shop.all("/incidents", status="open")) == (5, [])


def test_an_outage_uses_up_no_try(shop):
    outages = f"outages_{shop.id}"
    shop.sql(f"CREATE SEQUENCE {outages}")
    cut_the_line = (
        f"IF nextval('{outages}') <= 3 THEN PERFORM pg_terminate_backend(pg_backend_pid()); END IF"
    )

    with shop.sabotaged("lines", cut_the_line):
        event = shop.settled(shop.buy("tx-1"))

    assert shop.sql(f"SELECT last_value FROM {outages}") == [(4,)]
    assert stored(shop, event["id"], "status, tries") == ("settled", 1)


def test_a_busy_tenant_holds_up_no_other(make_shop):
    busy, quiet = make_shop(stock=0), make_shop()

    with busy.sabotaged("ledger", "PERFORM pg_sleep(0.03)"):
        busy.post("/connections/pay/pause")
        for number in range(200):
            busy.pay(f"tx-{number}", email=f"b{number}@example.com")
        busy.post("/connections/pay/resume")
        served_at = quiet.settled(quiet.buy("tx-1"))["settled_at"]
        busy.drain()

    assert any(event["settled_at"] > served_at for event in busy.all("/events"))


def test_a_turn_reports_only_what_it_has_left_waiting(shop, monkeypatch):
    def store(connection, number):
        fact = PaymentFact(key=f"evt-{number}", type="payment.failed", transaction_id="tx-1")
        event_store.store(connection, connection, fact)
        db.session.commit()

    shop.connect("other", "standard", secret=signing.STANDARD_SECRET)
    monkeypatch.setattr(shop.installation.workers, "wake", lambda job: None)
    with shop.scope():
        store("other", 1)
        store("pay", 2)
        assert event_queue.settle_for_a_turn("pay")
        assert not event_queue.settle_for_a_turn("other")

    assert shop.all("/events", status="pending") == []
