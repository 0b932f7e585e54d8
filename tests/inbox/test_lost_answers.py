"""An answer that does not reach the contact leaves the thread waiting, and the agent is told."""

import pytest

from models import db
from services.mail import mail_sending
from tests.support.inbox import listed, ordered, seen, system_lines, texted, unread, written
from tests.support.shop import ANNA, THEIR_NUMBER
from tests.support.smtp import all_sent
from tests.support.visitors import staff
from tests.support.waiting import eventually

LOST_SMS = "The SMS that agent@example.com sent did not arrive, so this thread waits again."
ARRIVED = "The answer of agent@example.com has gone through after all."


@pytest.fixture
def agent(shop):
    return staff(shop, "agent")


def standing(shop, path):
    thread = shop.get(path.replace("/console/inbox", "/threads"))
    return thread["status"], thread["waiting_since"]


def first_line_at(shop, path):
    return shop.get(path.replace("/console/inbox", "/threads"))["lines"][0]["written_at"]


def answered(sms, agent, path, text="Hello"):
    agent.get(path).submit("Send", text=text)
    [sent] = eventually(lambda: [sent for sent in sms.carrier.sent if sent.text == text])
    sms.reaches("sent", sent.reference)
    return sent


def test_an_sms_that_is_refused_at_once_puts_the_thread_back_in_its_place(shop, sms, agent):
    path, _ = texted(sms), written(shop)
    sms.carrier.behaviour = ["reject"]

    agent.get(path).submit("Send", text="Hello")

    assert eventually(lambda: system_lines(agent, path)) == [LOST_SMS]
    assert standing(shop, path) == ("open", first_line_at(shop, path))
    assert (listed(agent), unread(agent)[THEIR_NUMBER]) == ([THEIR_NUMBER, ANNA], 1)


@pytest.mark.parametrize("status", ["failed", "undelivered"])
def test_a_later_receipt_reopens_a_resolved_thread_once(shop, sms, agent, status):
    path = texted(sms)
    sent = answered(sms, agent, path)
    agent.get(path).submit("Resolve")

    sms.report(sent, status)
    assert (system_lines(agent, path), unread(agent)) == ([LOST_SMS], {THEIR_NUMBER: 1})
    assert standing(shop, path) == ("open", first_line_at(shop, path))

    sms.report(sent, "undelivered" if status == "failed" else "failed")
    assert system_lines(agent, path) == [LOST_SMS]


def test_a_delivered_sms_is_no_news_and_ends_the_wait_even_after_a_failure(shop, sms, agent):
    path = texted(sms)
    sms.report(answered(sms, agent, path, "One"), "delivered")
    assert (system_lines(agent, path), standing(shop, path)) == ([], ("open", None))

    sent = answered(sms, agent, path, "Two")
    sms.report(sent, "undelivered")
    assert standing(shop, path)[1] > first_line_at(shop, path)
    sms.report(sent, "delivered")

    assert (system_lines(agent, path), standing(shop, path)) == (
        [LOST_SMS, ARRIVED],
        ("open", None),
    )


def test_an_answer_that_arrives_after_all_does_not_answer_a_newer_question(shop, sms, agent):
    path = texted(sms)
    sent = answered(sms, agent, path)
    sms.report(sent, "undelivered")
    texted(sms, "And another thing")

    sms.report(sent, "delivered")

    assert standing(shop, path)[1] is not None


def test_an_sms_of_which_nothing_is_heard_for_72_hours_waits_again(shop, sms, agent):
    path = texted(sms)
    sms.carrier.behaviour = ["hang_up"]
    agent.get(path).submit("Send", text="Hello")
    eventually(lambda: shop.sql("SELECT FROM messages WHERE {mine} AND status = 'unknown'"))

    shop.sql("UPDATE messages SET close_at = close_at - interval '72 hours' WHERE {mine}")

    [told] = eventually(lambda: system_lines(agent, path))
    assert ("never said whether" in told, standing(shop, path)[1] is None) == (True, False)


def test_a_mail_that_is_refused_waits_again_until_it_goes_out(shop, smtp, agent):
    smtp.attach(shop)
    path, smtp.answer = written(shop), "550 No such mailbox"
    seen(agent.get(path))

    agent.get(path).submit("Send", text="Hello")

    [told] = eventually(lambda: system_lines(agent, path))
    assert ("could not be sent" in told, unread(agent)) == (True, {ANNA: 1})
    assert standing(shop, path) == ("open", first_line_at(shop, path))
    smtp.answer = None
    with shop.scope():
        mail_sending.retry_now()
        db.session.commit()
    all_sent(shop)
    assert (system_lines(agent, path)[1:], standing(shop, path)) == ([ARRIVED], ("open", None))


def test_without_a_mail_server_the_agent_is_told_at_once_and_once(shop, agent):
    path = written(shop)

    page = agent.get(path).submit("Send", text="Hello")

    assert "has reached nobody" in page
    eventually(lambda: not shop.sql("SELECT FROM mails WHERE {mine} AND status = 'pending'"))
    assert len(system_lines(agent, path)) == 1
    assert standing(shop, path) == ("open", first_line_at(shop, path))


def test_the_buyer_reads_the_answer_on_the_orders_page_but_not_the_news(shop, agent):
    order, path = ordered(shop)
    order.submit("Send", text="It does not work")

    page = agent.get(path).submit("Send", text="Try again")

    assert "is only on the order's page" in page
    assert order.visitor.get(order.url).texts(".said") == ["It does not work", "Try again"]
