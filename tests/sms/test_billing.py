"""An SMS's price is held at first, then debited at its first billable status or released."""

from decimal import Decimal
from itertools import permutations

import pytest

from tests.support import signing
from tests.support.carriers import CARRIERS
from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER, unique, verdict
from tests.support.texting import Texting
from tests.support.visitors import customer, staff
from tests.support.waiting import at_once, eventually


def status(sent, status, **changes):
    data = {"message_id": sent.message_id, "status": status} | changes
    return signing.standard(unique(), {"type": "sms.status", "data": data})


def test_the_quoted_price_is_held_and_then_debited_under_the_first_billable_event(sms):
    sms.shop.post("/rates", direction="out", prefix="+1202", price="0.0375")

    accepted = sms.attempt(to="1 (202) 555-0143", text="ż" * 71).json()

    assert (accepted["status"], accepted["segments"], accepted["price"]) == ("queued", 2, "0.075")
    assert (accepted["from"], accepted["to"]) == (OUR_NUMBER, THEIR_NUMBER)
    sent = sms.sent(sms.reaches("sent", accepted["id"])["id"])
    assert (sms.shop.wallet(), sms.debits()) == ((10, Decimal("0.075")), [])

    sms.shop.post("/rates", direction="out", prefix="+1202", price="5")
    first, second = sms.report(sent, "sent"), sms.report(sent, "delivered")

    [row] = sms.shop.all("/ledger", kind="sms_out")
    assert (row["event_id"], row["delivery_status"]) == (first["id"], "delivered")
    assert (sms.shop.wallet(), second["ledger_ids"]) == ((Decimal("9.925"), 0), [])
    assert sms.shop.threads() == []


@pytest.mark.parametrize(
    ("statuses", "end"),
    [
        (("sent", "undelivered", "delivered"), "delivered"),
        (("sent", "undelivered"), "undelivered"),
        (("sent", "failed", "delivered"), "delivered"),
        (("failed", "delivered"), "delivered"),
    ],
)
def test_statuses_in_any_order_leave_the_same_message_and_one_debit(sms, statuses, end):
    orders = list(permutations(statuses))
    for order in orders:
        sent = sms.send()
        for reported in order:
            sms.report(sent, reported)

        message = sms.message(sent.reference)
        assert (message["status"], message["failure"]) == (end, None)
        assert message["billed_at"]
    assert (sms.debits(), sms.shop.wallet()) == ([1] * len(orders), (10 - len(orders), 0))


@pytest.mark.parametrize("name", [name for name in CARRIERS if "sent" in CARRIERS[name].REPORTS])
def test_a_message_that_is_sent_and_fails_costs_nothing_in_either_order(shop, name):
    with CARRIERS[name]() as carrier:
        sms = Texting(shop, carrier)
        for order in permutations(["sent", "failed"]):
            sent = sms.send()
            for status in order:
                shop.hook(carrier.receipt(sent, status), "sms")
                shop.drain()

            message = sms.message(sent.reference)
            assert (message["status"], message["billed_at"]) == ("failed", None)
            assert shop.wallet() == (10, 0)
    assert shop.ledger()[1:] == [("sms_out", 1), ("reversal", 1)]


def test_a_failure_after_the_72_hours_gives_the_price_back_once(sms):
    sent = sms.send()
    sms.shop.sql("UPDATE messages SET close_at = now() WHERE {mine}")
    eventually(lambda: sms.shop.wallet() == (9, 0))

    at_once([lambda: sms.tell(status(sent, "failed"))] * 3)

    assert sms.shop.wallet() == (10, 0)
    assert "No charge" in customer(sms.shop).get("/account/sms/history")


def test_a_statement_shows_each_debit_with_its_messages_present_status(sms):
    sms.shop.post("/rates", direction="in", prefix="+1", price="1")
    sent = sms.send()
    sms.report(sent, "sent")
    sms.report(sent, "undelivered")
    sms.receive("Who is this?")

    for page in (
        customer(sms.shop).get("/account/statement"),
        staff(sms.shop).get(f"/console/customers/{sms.customer}"),
    ):
        assert f"SMS sent {sent.to} Not delivered" in page
        assert f"SMS received {sent.to}" in page


def test_receipts_at_once_under_different_provider_ids_debit_once(sms):
    sent = sms.send()
    told = [
        status(sent, "delivered", reference=sent.reference, message_id=message_id)
        for message_id in "abcdef"
    ]

    at_once([lambda receipt=receipt: sms.tell(receipt) for receipt in told])

    assert sms.debits() == [1]


@pytest.mark.parametrize("with_reference", [True, False])
def test_a_receipt_may_come_before_the_send_call_returns(sms, with_reference):
    seen = []

    def report_first(sent):
        reference = sent.reference if with_reference else None
        seen.append(sms.tell(status(sent, "delivered", reference=reference))["status"])

    sms.carrier.behaviour = [report_first]
    message_id = sms.queue()

    sms.reaches("delivered", message_id)
    eventually(lambda: seen)
    assert (seen, sms.debits()) == (["settled" if with_reference else "waiting"], [1])


def test_a_dropped_connection_is_unknown_with_one_send_and_then_one_debit(sms):
    sms.carrier.behaviour = ["hang_up"]

    lost = sms.reaches("unknown", sms.queue())["id"]
    later = sms.send()

    assert [sent.reference for sent in sms.carrier.sent] == [lost, later.reference]
    assert sms.shop.wallet() == (10, 2)
    sms.report(sms.sent(lost), "delivered")
    assert (sms.message(lost)["status"], sms.shop.wallet()) == ("delivered", (9, 1))


def test_one_credit_pays_one_of_two_sends_and_comes_back_once(shop, carrier):
    sms = Texting(shop, carrier, credit="1")
    carrier.behaviour = ["reject"]
    sms.hold_back()

    answers = at_once([sms.attempt] * 2)

    assert (sorted(answer.status_code for answer in answers), shop.wallet()) == ([201, 402], (1, 1))
    sms.resume_routes()
    [message] = shop.all("/messages")
    assert sms.reaches("failed", message["id"])["failure"] == "refused"
    data = {"message_id": "m", "reference": message["id"], "status": "failed"}
    for key in ("one", "two"):
        sms.tell(signing.standard(key, {"type": "sms.status", "data": data}))
    assert (shop.wallet(), sms.debits()) == ((1, 0), [])


def test_simultaneous_sends_and_orders_never_overspend(make_shop, carrier):
    sms = Texting(make_shop(price="1", stock=12), carrier, credit="5")

    answers = at_once([sms.attempt, lambda: sms.shop.try_order(pay_with="wallet")] * 8)

    balance, held = sms.shop.wallet()
    assert (sorted(answer.status_code for answer in answers), balance) == (
        [201] * 5 + [402] * 11,
        held,
    )


def test_a_billable_status_after_a_release_is_debited_even_into_debt(shop, carrier):
    sms = Texting(shop, carrier, credit="1")
    first = sms.send()
    sms.report(first, "failed")
    sms.report(sms.send(), "sent")

    sms.report(first, "delivered")

    assert shop.wallet() == (-1, 0)


def test_only_its_own_provider_can_report_a_message(sms):
    sent = sms.send()

    by_reference = sms.shop.send(status(sent, "delivered", reference=sent.reference))
    by_id = sms.shop.send(status(sent, "delivered"))

    assert [sms.shop.settled(event)["status"] for event in (by_reference, by_id)] == [
        "ignored",
        "waiting",
    ]
    assert (sms.message(sent.reference)["status"], sms.debits()) == ("sent", [])


def test_a_provider_that_gives_one_id_twice_is_still_billed_by_reference(sms):
    first = sms.send()
    sms.carrier.take = lambda sent, _: (200, {"message_id": first.message_id})

    second = sms.reaches("sent", sms.queue())["id"]
    for reference in (second, first.reference):
        sms.tell(status(first, "delivered", reference=reference))

    assert sms.debits() == [1, 1]


def test_a_free_corridor_holds_and_debits_nothing(sms):
    sms.shop.post("/rates", direction="out", prefix="+1", price="0")

    sms.report(sms.send(), "delivered")

    assert (sms.shop.wallet(), sms.debits()) == ((10, 0), [])


def test_after_72_hours_only_what_the_provider_accepted_is_billed(sms):
    accepted = sms.send().reference
    sms.carrier.behaviour = ["hang_up"]
    lost = sms.reaches("unknown", sms.queue())["id"]
    sms.hold_back()
    never_sent = sms.queue()

    sms.shop.sql("UPDATE messages SET close_at = close_at - interval '72 hours' WHERE {mine}")

    eventually(lambda: sms.shop.wallet() == (9, 0))
    ended = [sms.message(message_id) for message_id in (accepted, lost, never_sent)]
    assert [(message["status"], message["failure"]) for message in ended] == [
        ("sent", None),
        ("unknown", "expired"),
        ("failed", "expired"),
    ]
    assert sms.shop.incidents() == ["sms_expired"] * 2

    for message_id in (accepted, lost):
        sms.report(sms.sent(message_id), "delivered")
    assert (sms.debits(), sms.message(lost)["failure"]) == ([1, 1], None)


def test_a_stored_receipt_is_heard_before_the_72_hours_end(sms):
    sent = sms.send()

    with sms.shop.paused("sms"):
        sms.shop.hook(sms.carrier.receipt(sent, "failed"), "sms")
        sms.shop.sql("UPDATE messages SET close_at = now() WHERE {mine}")
        eventually(
            lambda: not sms.shop.sql("SELECT FROM messages WHERE {mine} AND close_at < now()")
        )

    assert (sms.message(sent.reference)["status"], sms.shop.wallet()) == ("failed", (10, 0))


def test_a_webhook_hears_the_debit_but_the_timeline_is_spared(sms, crm):
    crm.attach(sms.shop)
    sent = sms.send()

    event = sms.report(sent, "delivered")

    [call] = eventually(lambda: crm.calls)
    data = call.document["data"]
    assert (data["ledger_ids"], data["message"]) == (event["ledger_ids"], sent.reference)
    assert event["id"] not in [entry["event_id"] for entry in sms.shop.all("/timeline")]
    assert verdict(sms.shop.hook(sms.carrier.receipt(sent, "delivered"), "sms"))[1] == "duplicate"


def test_a_low_balance_is_told_once_for_each_crossing(sms):
    sms.shop.sql("UPDATE customers SET warn_below = 9 WHERE {mine}")

    def warnings_after(sends):
        for sent in [sms.send() for _ in range(sends)]:
            sms.report(sent, "delivered")
        return sms.mails("low_balance")

    assert warnings_after(1) == []
    assert warnings_after(3) == [ANNA]
    assert "down to PLN 6.00" in staff(sms.shop).get("/console/mail").follow("Low balance")
    sms.shop.top_up("1")
    assert warnings_after(1) == [ANNA]
    sms.shop.top_up("3")
    assert warnings_after(1) == [ANNA, ANNA]
