"""Netgsm's webhook gives the last ten digits of a sender, and its inbox the whole number."""

import pytest

from tests.support.carriers import NetgsmCarrier
from tests.support.texting import Texting
from tests.support.waiting import eventually

OURS, THEIRS = NetgsmCarrier.OURS, NetgsmCarrier.THEIRS
ABROAD, LOOK_ALIKE = "+15055550143", "+905055550143"


@pytest.fixture
def sms(shop):
    with NetgsmCarrier() as outside:
        texting = Texting(shop, outside)
        shop.post("/rates", direction="out", prefix="+1", price="1")
        yield texting


def receive(sms, sender, text, *, is_listed=True):
    signed = sms.carrier.inbound(sender, OURS, text)
    message = sms.carrier.received[-1] if is_listed else sms.carrier.received.pop()
    sms.shop.hook(signed, "sms")
    sms.shop.drain()
    return message


def senders(sms):
    return [message["from"] for message in sms.shop.all("/messages", direction="in")]


def stopped(sms):
    rows = sms.shop.sql("SELECT contact FROM opt_outs WHERE {mine} AND stopped")
    return [contact for (contact,) in rows]


@pytest.mark.parametrize("sender", [ABROAD, LOOK_ALIKE, "+48600100201", "+902121234567"])
def test_the_inbox_says_whose_stop_it_is(sms, sender):
    receive(sms, sender, "STOP")

    assert (senders(sms), stopped(sms)) == ([sender], [sender])


def test_a_foreign_message_that_is_listed_under_another_id_is_one_message(sms):
    signed = sms.carrier.inbound(ABROAD, OURS, "Hello")
    sms.carrier.received[0].message_id = "1"
    sms.shop.sql("UPDATE numbers SET list_at = now() WHERE {mine}")
    eventually(lambda: senders(sms))

    sms.shop.hook(signed, "sms")

    sms.shop.drain()
    assert senders(sms) == [ABROAD]


def test_without_the_inbox_an_answer_is_from_the_number_that_was_written_to(sms):
    sms.send(to=ABROAD)

    receive(sms, ABROAD, "STOP", is_listed=False)

    assert (senders(sms), stopped(sms)) == ([ABROAD], [ABROAD])


@pytest.mark.parametrize("sender", ["+12025550143", ABROAD])
def test_a_sender_that_stays_unknown_is_no_turkish_number_and_its_stop_counts_once_listed(
    sms, sender
):
    message = receive(sms, sender, "STOP", is_listed=False)
    assert (senders(sms), stopped(sms)) == ([f"…{sender[-10:]}"], [])

    sms.carrier.received.append(message)
    sms.shop.sql("UPDATE numbers SET list_at = now() WHERE {mine}")

    assert eventually(lambda: stopped(sms)) == [sender]
    assert senders(sms) == [thread["contact"] for thread in sms.shop.threads()] == [sender]
