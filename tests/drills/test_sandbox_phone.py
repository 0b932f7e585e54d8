"""The sandbox's test phone."""

import pytest

from services.drills.sandbox_phone import FIRST_NUMBER
from tests.support.texting import ANNAS_NUMBER, SUPPORT_LINE, send, texter
from tests.support.visitors import staff
from tests.support.waiting import at_once, eventually

TEST_PHONE = "/console/sms/handset"


@pytest.fixture
def agent(shop):
    shop.connect("sandbox", "sandbox")
    shop.post("/numbers", number=SUPPORT_LINE, connection="sandbox")
    return staff(shop, "agent")


def bubbles(agent, number=FIRST_NUMBER):
    return agent.get(TEST_PHONE, params={"number": number}).texts(".bubble")


def test_it_gets_only_what_was_delivered_to_its_number(shop, agent):
    anna = texter(shop, connection="sandbox")
    fates = {"+48600100200": "delivered", "+48600100001": "undelivered", "+48600100002": "failed"}

    for number in fates:
        send(anna, number, f"For {number}")

    eventually(
        lambda: {message["to"]: message["status"] for message in shop.all("/messages")} == fates
    )
    assert [bubbles(agent, number) for number in fates] == [["For +48600100200"], [], []]
    page = agent.get(TEST_PHONE).follow("+48600100200")
    assert page.filled("Send")[1]["to"] == ANNAS_NUMBER


def test_a_double_click_writes_one_message_and_other_words_another(shop, agent):
    page = agent.get(TEST_PHONE)

    at_once([lambda: page.submit("Send", text="Hello")] * 3)
    shop.drain()
    page.submit("Send", text="After going back")
    shop.drain()

    assert bubbles(agent) == ["Hello", "After going back"]
    assert shop.incidents() == []


def test_it_sees_nothing_of_a_real_provider_and_writes_to_none_of_its_numbers(sms):
    sms.report(sms.send(to=FIRST_NUMBER), "delivered")
    agent = staff(sms.shop, "agent")

    assert bubbles(agent) == []
    assert "add a number on a sandbox" in agent.post(
        TEST_PHONE, to=SUPPORT_LINE, text="x", copies=1
    )
    assert sms.shop.all("/messages", direction="in") == []


def test_a_live_shop_has_none(make_shop):
    agent = staff(make_shop(live=True), "agent")

    assert agent.get(TEST_PHONE).status == 404
    assert "Test phone" not in agent.get("/console/sms")
