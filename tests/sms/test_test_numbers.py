"""A test shop has play money, so a real connection sends only to the numbers that are listed."""

import pytest

from tests.support.inbox import texted
from tests.support.shop import THEIR_NUMBER
from tests.support.texting import SUPPORT_LINE, Texting, outgoing_texts, set_up_auto_replies
from tests.support.visitors import staff

STRANGER = "+14155550123"
PATH = "/connections/sms/test-numbers"


def allow(shop, *numbers):
    return shop.request("PUT", PATH, json={"numbers": numbers})


def test_a_customer_reaches_a_number_only_once_the_owner_has_listed_it(sms):
    refused = sms.attempt(to=STRANGER)
    assert (refused.status_code, "test shop" in refused.json()["detail"]) == (422, True)
    allow(sms.shop)
    numbers = staff(sms.shop).get("/console/sms/numbers")

    page = numbers.follow("List the test numbers")
    mistyped = page.submit("Save the test numbers", numbers="+1 (415) 555-0123\r\n+1 415")
    mistyped.submit("Save the test numbers", numbers="+1 (415) 555-0123\r\n\r\n0014155550123")

    assert "“+1 415”" in mistyped.fault("numbers")
    assert sms.shop.get(PATH) == {"numbers": [STRANGER]}
    assert (sms.send(to=STRANGER).to, sms.attempt().status_code) == (STRANGER, 422)


def test_neither_an_auto_reply_nor_an_agent_reaches_a_stranger(sms):
    event = set_up_auto_replies(sms).receive("hours", STRANGER, SUPPORT_LINE)
    thread = staff(sms.shop).get(texted(sms, "Hello", STRANGER))

    page = thread.visitor.post(thread.path, text="Hello")

    assert ("test shop" in event["note"], "test numbers" in page) == (True, True)
    assert outgoing_texts(sms) == []


def test_a_message_that_waits_is_not_sent_once_its_number_is_off_the_list(sms):
    sms.hold_back()
    waiting = sms.queue()

    assert allow(sms.shop, STRANGER).json() == {"numbers": [STRANGER]}
    sms.resume_routes()

    sms.reaches("failed", waiting)
    assert (sms.carrier.sent, sms.shop.wallet()) == ([], (10, 0))


def test_a_live_shop_needs_no_list(make_shop, carrier):
    sms = Texting(make_shop(live=True), carrier)

    assert sms.send(to=STRANGER).to == STRANGER
    assert allow(sms.shop, THEIR_NUMBER).status_code == 409


@pytest.mark.parametrize(
    "numbers", [["12"], [f"+1415555{place:04}" for place in range(101)]], ids=["bad", "too many"]
)
def test_a_list_that_cannot_be_used_is_refused(sms, numbers):
    refused = allow(sms.shop, *numbers)

    assert (refused.status_code, "numbers" in refused.json()["detail"]) == (422, True)
