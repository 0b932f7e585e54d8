from datetime import datetime

import pytest

from services.sms.auto_replies import DAILY_CAP_PER_CONTACT
from services.sms.reply_rules import is_open
from tests.support.carriers import StandardCarrier
from tests.support.shop import OUR_NUMBER, THEIR_NUMBER, unique
from tests.support.texting import SUPPORT_LINE, Texting, outgoing_texts, set_up_auto_replies
from tests.support.waiting import at_once, eventually


@pytest.fixture
def sms(sms):
    return set_up_auto_replies(sms)


def test_a_keyword_is_answered_once_at_the_tenants_cost(sms):
    asked = sms.carrier.inbound(THEIR_NUMBER, SUPPORT_LINE, "Hours?")

    at_once([lambda: sms.shop.hook(asked, "sms")] * 8)

    [sent] = eventually(lambda: sms.carrier.sent)
    assert (sent.sender, sent.to, sent.text) == (SUPPORT_LINE, THEIR_NUMBER, "From 9 to 5.")
    assert (sms.report(sent, "delivered")["ledger_ids"], outgoing_texts(sms)) == ([], [sent.text])
    [thread] = sms.shop.threads()
    assert (thread["status"], [line["text"] for line in thread["lines"]]) == (
        "open",
        ["Hours?", sent.text],
    )


def test_other_texts_are_answered_only_outside_office_hours(sms):
    sms.receive("Where is my code?", to=SUPPORT_LINE)
    sms.shop.sql("UPDATE shops SET office_hours = NULL WHERE {mine}")
    sms.receive("And mine?", "+12025550144", SUPPORT_LINE)

    assert outgoing_texts(sms) == ["We are closed."]


def test_a_contact_gets_one_per_cooldown_whatever_it_writes_and_where(sms):
    lines = [SUPPORT_LINE, *(f"+1202555019{digit}" for digit in range(5))]
    for number in lines[1:]:
        sms.shop.post("/numbers", number=number, connection="sms")

    at_once([lambda line=line: sms.receive(f"Hello {line}", to=line) for line in lines])
    assert len(outgoing_texts(sms)) == 1

    sms.shop.sql("UPDATE messages SET created_at = created_at - interval '61 min' WHERE {mine}")
    sms.receive("hours", to=SUPPORT_LINE)
    assert len(outgoing_texts(sms)) == 2


def test_the_keyword_that_an_out_of_hours_reply_names_is_answered_once(sms):
    for text in ("Anybody there?", "HOURS", "Thanks", "hours"):
        sms.receive(text, to=SUPPORT_LINE)

    assert outgoing_texts(sms) == ["We are closed.", "From 9 to 5."]


@pytest.mark.parametrize(
    ("sender", "to", "text"),
    [
        ("55501", SUPPORT_LINE, "hours"),
        ("ExampleBank", SUPPORT_LINE, "hours"),
        (OUR_NUMBER, SUPPORT_LINE, "hours"),
        (THEIR_NUMBER, SUPPORT_LINE, "[Auto-Reply] I am away"),
        (THEIR_NUMBER, SUPPORT_LINE, "Bu otomatik yanıttır."),
        (THEIR_NUMBER, SUPPORT_LINE, "Wiadomość wygenerowana automatycznie"),
        (THEIR_NUMBER, SUPPORT_LINE, "We are closed."),
        (THEIR_NUMBER, SUPPORT_LINE, "STOP"),
        (THEIR_NUMBER, OUR_NUMBER, "hours"),
        (THEIR_NUMBER, "+12025550188", "hours"),
    ],
)
def test_robots_stop_words_and_numbers_that_are_not_the_shops_get_none(sms, sender, to, text):
    event = sms.receive(text, sender, to)

    assert (event["status"], outgoing_texts(sms)) == ("settled", [])


def test_someone_who_sent_stop_gets_none_but_reaches_the_inbox(sms):
    sms.receive("STOP", to=SUPPORT_LINE)

    event = sms.receive("hours", to=SUPPORT_LINE)

    assert ("has sent STOP" in event["note"], outgoing_texts(sms)) == (True, [])
    assert len(sms.shop.threads()[0]["lines"]) == 2


@pytest.mark.parametrize(("cooldown", "ours"), [(60, 1), (0, 2)])
def test_two_shops_whose_auto_replies_are_wired_to_each_other_stop(make_shop, cooldown, ours):
    one_line, other_line = "+12025550197", "+12025550198"
    with StandardCarrier() as here, StandardCarrier() as there:
        one = set_up_auto_replies(Texting(make_shop(), here), "Back at nine.", cooldown)
        two = set_up_auto_replies(Texting(make_shop(), there), "Back on Monday.", cooldown)
        one.shop.post("/numbers", number=one_line, connection="sms")
        two.shop.post("/numbers", number=other_line, connection="sms")
        heard = []
        here.otherwise = lambda sent: heard.append(two.receive(sent.text, sent.sender, sent.to))
        there.otherwise = lambda sent: heard.append(one.receive(sent.text, sent.sender, sent.to))

        one.receive("Hello", other_line, one_line)

        eventually(lambda: any("No auto-reply" in event["note"] for event in heard))
        assert (len(outgoing_texts(one)), len(outgoing_texts(two))) == (ours, 1)


def test_a_robot_that_never_says_the_same_thing_is_stopped_by_the_cap(sms):
    sms.shop.sql("UPDATE shops SET auto_reply_cooldown_minutes = 0 WHERE {mine}")
    heard = []
    sms.carrier.otherwise = lambda sent: heard.append(sms.receive(unique(), sent.to, sent.sender))

    sms.receive("Hello", to=SUPPORT_LINE)

    eventually(lambda: any("the daily cap" in event["note"] for event in heard))
    assert len(outgoing_texts(sms)) == DAILY_CAP_PER_CONTACT


@pytest.mark.parametrize(
    ("moment", "opened"),
    [
        ("2026-01-05 08:59", False),
        ("2026-01-05 09:00", True),
        ("2026-01-05 17:00", False),
        ("2026-01-06 12:00", False),
        ("2026-01-11 23:00", True),
        ("2026-01-12 01:59", True),
        ("2026-01-11 01:00", False),
    ],
)
def test_office_hours_may_run_past_midnight(moment, opened):
    hours = {"1": ["09:00", "17:00"], "7": ["20:00", "02:00"]}

    assert is_open(hours, datetime.fromisoformat(f"{moment}+03:00")) is opened
