"""One event id, one debit, one delivery, one inbox line; the ledger first, the CRM last."""

import dataclasses

import pytest

from models import db
from services.orders import deliveries, order_store
from tests.support import signing
from tests.support.installation import free_port
from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER, Shop, verdict
from tests.support.waiting import at_once, eventually


def test_the_same_notification_three_times_is_one_order(shop):
    signed = shop.success("tx-1", key="evt-1", sku="card", email=ANNA)

    answers = [verdict(shop.hook(signed)) for _ in range(3)]

    assert answers == [(200, "accepted"), (200, "duplicate"), (200, "duplicate")]
    event = shop.settled("pay:evt-1")
    [order] = shop.all("/orders")
    assert (order["status"], order["codes"], event["attempts"]) == ("delivered", ["CODE-1"], 3)
    assert shop.ledger(event_id="pay:evt-1") == [("payment", 50), ("purchase", 50)]


def test_ten_at_once_are_one_delivery_and_one_stock_drop(shop):
    for round in range(1, 6):
        signed = shop.success(f"tx-{round}", key=f"evt-{round}", sku="card", email=ANNA)

        answers = at_once([lambda signed=signed: verdict(shop.hook(signed))] * 10)

        assert sorted(answers) == [(200, "accepted")] + [(200, "duplicate")] * 9
        assert shop.settled(f"pay:evt-{round}")["attempts"] == 10
        assert shop.in_stock() == 5 - round
    assert [order["codes"] for order in shop.all("/orders")] == [[f"CODE-{n}"] for n in range(1, 6)]
    assert [len(thread["lines"]) for thread in shop.threads()] == [1] * 5


def test_twenty_copies_split_between_two_servers_count_once(shop, installation):
    port = free_port()
    second = installation.serve("web", "--processes=1", port=port)
    urls = [installation.url, f"http://127.0.0.1:{port}"] * 10
    order_id = shop.place()

    for signed in (shop.success("tx-1", order=order_id), shop.success("tx-2", "100", email=ANNA)):
        answers = at_once([lambda u=url, s=signed: verdict(shop.hook(s, url=u)) for url in urls])
        assert sorted(answers) == [(200, "accepted")] + [(200, "duplicate")] * 19

    second.terminate()
    shop.drain()
    assert shop.order(order_id)["codes"] == ["CODE-1"]
    assert shop.wallet() == (100, 0)


def test_the_answer_does_not_wait_for_the_work(own_installation):
    own_installation.up("--no-workers")
    shop = Shop(own_installation)

    event_id = shop.buy("tx-1")

    assert (shop.event(event_id)["status"], shop.ledger()) == ("pending", [])
    own_installation.start("worker")
    assert shop.settled(event_id)["status"] == "settled"
    assert shop.in_stock() == 4
    assert eventually(lambda: shop.all("/timeline", event_id=event_id))


def test_a_cancel_that_overtakes_its_success_stops_the_delivery(shop):
    order_id = shop.place()
    cancel = shop.cancel("tx-1", at="2026-01-05T10:05:00Z")
    assert shop.settled(cancel)["status"] == "waiting"

    success = shop.pay("tx-1", order=order_id, at="2026-01-05T10:00:00Z")

    assert shop.settled(success)["status"] == shop.event(cancel)["status"] == "settled"
    assert (shop.ledger(event_id=success), shop.ledger(event_id=cancel)) == (
        [("payment", 50)],
        [("refund", 50)],
    )
    order = shop.order(order_id)
    assert (order["status"], order["codes"], shop.in_stock()) == ("cancelled", [], 5)
    assert (shop.payment("tx-1"), shop.wallet()) == (("cancelled", 50, 50), (0, 0))


def test_another_event_for_a_known_transaction_gets_no_second_order(shop):
    first, second = shop.place(), shop.place()
    shop.settled(shop.pay("tx-1", order=first))

    retold = shop.settled(shop.pay("tx-1", order=first))
    redirected = shop.settled(shop.pay("tx-1", order=second))

    assert (retold["status"], retold["ledger_ids"]) == ("settled", [])
    assert (redirected["status"], shop.incidents()) == ("ignored", ["payment_mismatch"])
    assert shop.order(second)["codes"] == []


@pytest.mark.parametrize("same", ["transaction", "order", "code"])
def test_the_delivery_book_alone_refuses_a_second_allocation_and_logs_it(shop, same):
    event_id = shop.settled(shop.buy("tx-1"))["id"]
    delivered, unpaid = shop.all("/orders")[0]["id"], shop.place()
    [(sold,), (reserved,)] = shop.sql("SELECT id FROM codes WHERE {mine} ORDER BY id LIMIT 2")

    with shop.scope():
        order = dataclasses.replace(
            order_store.lock(delivered if same == "order" else unpaid),
            transaction_id="tx-1" if same == "transaction" else "tx-2",
        )
        with pytest.raises(deliveries.SecondAllocation), deliveries.recording_refusals():
            deliveries.allocate(order, [sold if same == "code" else reserved], event_id)
        db.session.commit()

    [incident] = shop.all("/incidents")
    assert (incident["kind"], incident["event_id"]) == ("second_allocation", event_id)
    assert shop.sql("SELECT count(*) FROM deliveries WHERE {mine}") == [(1,)]


def test_a_worker_that_forgot_a_transaction_is_stopped_by_the_delivery_book(shop):
    shop.settled(shop.buy("tx-1"))
    # The gate's key is out of the way by a new event id, and the state machine's memory by this:
    shop.sql("UPDATE payments SET transaction_id = 'forgotten' WHERE {mine}")
    shop.sql("UPDATE events SET subject = 'payment:forgotten' WHERE {mine}")

    again = shop.settled(shop.buy("tx-1"))

    assert (again["status"], again["ledger_ids"]) == ("failed", [])
    assert shop.incidents() == ["second_allocation", "event_failed"]
    assert (len(shop.all("/orders")), shop.in_stock()) == (1, 4)


def test_the_same_amount_and_email_with_a_new_transaction_is_a_new_order(shop):
    shop.settled(shop.buy("tx-1"))
    shop.settled(shop.buy("tx-2"))

    assert [order["codes"] for order in shop.all("/orders")] == [["CODE-1"], ["CODE-2"]]


def test_a_replayed_sms_is_one_debit_and_one_line_and_the_crm_hears_last(shop, crm, twilio_api):
    shop.top_up("10")
    url = twilio_api.attach(shop)["url"]
    anna = shop.post("/customers", email=ANNA)["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection="sms", customer=anna)
    shop.post("/rates", direction="in", prefix="+1", price="0.25")
    seen_by_the_crm = {}

    def look_at_the_ledger(document):
        told = document["data"]
        found = [row["ledger_id"] for row in shop.all("/ledger", event_id=told["event_id"])]
        seen_by_the_crm[told["event_id"]] = (told["ledger_ids"], found)
        return 200

    crm.behaviour = look_at_the_ledger
    crm.attach(shop)

    for number in range(10):
        fields = {"MessageSid": f"SM{number}", "From": THEIR_NUMBER, "To": OUR_NUMBER, "Body": "hi"}
        signed = signing.by_twilio(url, fields)
        at_once([lambda signed=signed: shop.hook(signed, "sms")] * 3)
        assert verdict(shop.hook(signed, "sms")) == (200, "duplicate")

    event_ids = [f"twilio:SM{number}" for number in range(10)]
    eventually(lambda: len(crm.heard) == 10)
    [thread] = shop.threads()
    debits = shop.all("/ledger", kind="sms_in")
    assert sorted(line["event_id"] for line in thread["lines"]) == event_ids
    assert sorted(row["event_id"] for row in debits) == sorted(crm.heard) == event_ids
    assert thread["event_id"] == thread["lines"][0]["event_id"]
    assert {row["thread_id"] for row in debits} == {thread["id"]}
    assert seen_by_the_crm == {row["event_id"]: ([row["ledger_id"]],) * 2 for row in debits}
    assert shop.wallet() == (7.5, 0)
