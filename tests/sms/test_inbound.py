from decimal import Decimal

import pytest
import smsutil
from hypothesis import given
from hypothesis import strategies as st

from providers.segments import measure
from tests.support import signing
from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER, unique
from tests.support.waiting import at_once


@pytest.fixture
def shop(make_shop):
    shop = make_shop(debt_limit="2")
    anna = shop.post("/customers", email=ANNA)["id"]
    shop.post("/numbers", number="+1 (202) 555-0100", connection="pay", customer=anna)
    shop.post("/rates", direction="in", prefix="+1", price="1")
    return shop


def receive(shop, sender=THEIR_NUMBER, **changes):
    data = {"message_id": unique(), "from": sender, "to": OUR_NUMBER, "text": "hi"} | changes
    return shop.settled(shop.send(shop.notification("sms.received", **data)))


def test_the_longest_prefix_prices_each_segment(shop):
    shop.post("/rates", direction="in", prefix="1 202", price="9")
    shop.post("/rates", direction="in", prefix="+1202", price="0.0075")
    shop.post("/rates", direction="in", prefix="+1203", price="7")
    shop.post("/rates", direction="out", prefix="+12025", price="8")

    event = receive(shop, text="ş" * 71)

    [row] = shop.all("/ledger")
    assert (row["amount"], row["balance_after"], row["delivery_status"]) == (
        "0.015",
        "-0.015",
        "received",
    )
    assert (row["event_id"], row["thread_id"]) == (event["id"], event["thread_id"])


def test_two_events_for_one_message_are_one_charge_and_one_line(shop):
    at_once([lambda: receive(shop, message_id="m-1")] * 4)

    assert (shop.ledger(), len(shop.threads()[0]["lines"])) == ([("sms_in", 1)], 1)


def test_a_message_that_cannot_be_billed_still_reaches_the_inbox(shop):
    shop.post("/numbers", number="+12025550101", connection="pay")

    notes = [
        receive(shop, to="+12025550101")["note"],
        receive(shop, to="+12025550199")["note"],
        receive(shop, "+447700900123")["note"],
    ]

    assert [note.partition("Not billed: ")[2] for note in notes] == [
        "no customer owns this number.",
        "no customer owns this number.",
        "no rate covers the sender.",
    ]
    assert (shop.ledger(), [len(thread["lines"]) for thread in shop.threads()]) == ([], [1, 1, 1])


def test_no_rush_takes_a_wallet_past_the_debt_limit(shop):
    at_once([lambda: receive(shop)] * 8)

    [thread] = shop.threads()
    assert (shop.wallet(), len(thread["lines"])) == ((Decimal(-2), 0), 8)


def test_another_provider_cannot_bill_the_number(shop):
    shop.connect("other", "standard", secret=signing.STANDARD_SECRET)
    data = {"message_id": "m", "from": THEIR_NUMBER, "to": OUR_NUMBER, "text": "hi"}

    shop.hook(shop.notification("sms.received", key="k", **data), "other")

    assert (shop.settled("other:k")["ledger_ids"], len(shop.threads())) == ([], 1)


def test_one_person_in_two_formats_is_one_conversation(shop):
    receive(shop, "+12025550143")
    receive(shop, "12025550143", to="12025550100")

    [thread] = shop.threads()
    assert (thread["contact"], len(thread["lines"]), len(shop.ledger())) == (THEIR_NUMBER, 2, 2)


def test_a_sender_that_is_no_phone_number_is_kept_as_it_came(shop):
    shop.post("/rates", direction="in", prefix="+55", price="1")
    senders = ["55501", "ExampleBank", "ExampleShop"]

    for sender in senders:
        receive(shop, sender)

    assert ([thread["contact"] for thread in shop.threads()], shop.ledger()) == (senders, [])


@pytest.mark.parametrize(
    ("text", "segments"),
    [
        ("", 1),
        ("a" * 160, 1),
        ("a" * 159 + "€", 2),
        ("ж" * 66, 1),
        ("😎" * 35, 1),
        ("😎" * 36, 2),
        ("{" * 69 + "ż", 1),
        ("]" * 153, 3),
        ("a" * 152 + "€" + "a" * 152, 3),
    ],
    ids=range(9),
)
def test_segments(text, segments):
    assert measure(text).segments == segments


@given(
    st.lists(
        st.tuples(st.sampled_from("a€{Çü\nşł😎`"), st.integers(1, 160)), min_size=1, max_size=4
    )
)
def test_segments_agree_with_an_independent_counter(runs):
    text = "".join(letter * times for letter, times in runs)

    assert measure(text).segments == len(smsutil.split(text).parts)
