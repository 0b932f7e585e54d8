"""What every carrier must do from `POST /messages` to the ledger, through the real workers."""

import random
import re
import threading
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest

from providers import ADAPTERS
from providers.carrier import Carrier
from services.provider_calls import sms_polling, sms_sending
from tests.support.carriers import CARRIERS
from tests.support.shop import ANNA, OUR_NUMBER, unique, verdict
from tests.support.texting import Texting, numbers
from tests.support.waiting import at_once, eventually

listed = pytest.mark.parametrize("outside", ["twilio", "telnyx", "netgsm"], indirect=True)
telnyx = pytest.mark.parametrize("outside", ["telnyx"], indirect=True)
AN_HOUR = ("Retry-After", "3600")
RECEIPTS = "SELECT FROM events WHERE {mine} AND type = 'sms.status'"


@pytest.fixture(params=CARRIERS)
def outside(request):
    with CARRIERS[request.param]() as stand_in:
        yield stand_in


@pytest.fixture
def sms(shop, outside):
    """Its numbers have been polled once, and are next when a test says so."""
    texting = Texting(shop, outside)
    shop.post("/rates", direction="in", prefix=outside.PREFIX, price="0.25")
    if ADAPTERS[outside.provider].lists_received:
        eventually(
            lambda: not shop.sql("SELECT FROM numbers WHERE {mine} AND listed_until = since")
        )
        shop.sql("UPDATE numbers SET list_at = now() + interval '1 day' WHERE {mine}")
    return texting


def ring(sms, signed):
    return verdict(sms.shop.hook(signed, "sms"))


def inbound(sms, text):
    return sms.carrier.inbound(sms.carrier.THEIRS, sms.carrier.OURS, text)


def query_now(sms):
    sms.shop.sql("UPDATE messages SET query_at = now() WHERE {mine} AND query_at IS NOT NULL")


def list_now(sms):
    sms.shop.sql(
        "UPDATE numbers SET list_at = now() WHERE {mine} AND number = %s", sms.carrier.OURS
    )


def texts(sms):
    return [
        message["text"] for message in sms.shop.all("/messages") if message["status"] == "received"
    ]


def assert_left_alone_for_an_hour(sms):
    asked = "quiet_until - now() BETWEEN interval '55 minutes' AND interval '1 hour'"
    eventually(lambda: sms.shop.sql(f"SELECT FROM routes WHERE {{mine}} AND {asked}"))
    calls, waiting = sms.carrier.calls, sms.queue()
    sms.shop.sql("UPDATE routes SET next_send_at = now() WHERE {mine}")
    query_now(sms)
    list_now(sms)

    with sms.shop.scope():
        assert (sms_sending.send_next("sms"), sms_polling.ask_next("sms")) == (False, False)
    assert sms.carrier.calls == calls
    sms.resume_routes()
    sms.reaches("sent", waiting)


def test_every_carrier_but_the_sandbox_has_a_stand_in():
    carriers = {name for name, adapter in ADAPTERS.items() if issubclass(adapter, Carrier)}

    assert carriers == {*CARRIERS, "sandbox"}


# Sending and receipts


def test_the_price_follows_the_carriers_own_count(sms):
    by_text = {
        "Dziękujemy! " * 6: 2,
        "ÇÖÜ" + "a" * 157: {"telnyx": 3, "netgsm": 2}.get(sms.carrier.provider, 1),
        "a" * 65 + "🇹🇷" + "a" * 65: {"twilio": 3, "netgsm": 3}.get(sms.carrier.provider, 2),
    }
    for text, segments in by_text.items():
        sent = sms.send(text=text)
        ring(sms, sms.carrier.receipt(sent, "delivered"))

        message = sms.reaches("delivered", sent.reference)
        assert (sent.text, message["segments"]) == (text, segments)
    assert sorted(sms.debits()) == sorted(by_text.values())


def test_receipts_repeated_at_once_and_in_any_order_debit_each_billable_message_once(sms):
    stories = [("sent",), ("sent", "delivered"), ("sent", "undelivered"), ("failed",)]
    if "sent" not in sms.carrier.REPORTS:
        stories = [("delivered",), ("delivered",), ("undelivered",), ("failed",)]
    sent = [sms.send() for _ in stories]
    assert sms.shop.wallet() == (10, 4)
    receipts = [
        sms.carrier.receipt(message, status)
        for message, story in zip(sent, stories, strict=True)
        for status in story
    ]
    random.Random(4).shuffle(receipts)

    for signed in receipts:
        verdicts = at_once([lambda signed=signed: ring(sms, signed)] * 10)
        assert Counter(verdicts) == {(200, "accepted"): 1, (200, "duplicate"): 9}

    sms.shop.drain()
    assert [sms.message(message.reference)["status"] for message in sent] == [
        statuses[-1] for statuses in stories
    ]
    assert (sms.debits(), sms.shop.wallet()) == ([1, 1, 1], (7, 0))
    assert (sms.shop.threads(), sms.shop.incidents()) == ([], [])


def test_a_receipt_that_was_tampered_with_releases_nothing(sms):
    signed = sms.carrier.receipt(sms.send(), "delivered")

    forged = signed | {"data": re.sub(b"delivered", b"failed", signed["data"])}
    if "token" in signed:
        forged["token"] = signed["token"][::-1]

    assert (ring(sms, forged), sms.shop.wallet()) == ((401, "bad_signature"), (10, 1))


def test_a_receipt_may_overtake_the_answer_to_the_send(sms):
    def report_first(sent):
        ring(sms, sms.carrier.receipt(sent, "delivered"))
        sms.shop.drain()

    sms.carrier.behaviour = [report_first]
    first = sms.reaches("delivered", sms.queue())["id"]

    sms.send()
    assert (sms.message(first)["status"], sms.shop.wallet()) == ("delivered", (9, 1))


def test_a_rejected_message_costs_nothing(sms):
    sms.carrier.behaviour = ["reject"]

    message = sms.reaches("failed", sms.queue())

    assert (message["failure"], sms.shop.wallet(), sms.carrier.sends) == ("refused", (10, 0), 1)


def test_the_sandbox_reports_each_fate_by_itself(shop):
    shop.connect("sms", "sandbox")
    customer = shop.post("/customers", email=ANNA)["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection="sms", customer=customer)
    shop.post("/rates", direction="out", prefix="+48", price="1")
    shop.top_up("10")
    fates = {"+48500900003": "delivered", "+48500900001": "undelivered", "+48500900002": "failed"}

    for to in fates:
        shop.post(
            "/messages", unique(), customer=customer, to=to, text="hi", **{"from": OUR_NUMBER}
        )

    eventually(
        lambda: {message["to"]: message["status"] for message in shop.all("/messages")} == fates
    )
    assert shop.wallet() == (8, 0)


# Unknown outcomes


@pytest.mark.parametrize("answer", ["hang_up", "error"])
def test_an_unknown_outcome_is_repeated_only_where_that_is_safe(sms, answer):
    sms.carrier.behaviour = [answer]
    is_safe = sms.carrier.provider in ("telnyx", "smsapi")

    doubted = sms.reaches("sent" if is_safe else "unknown", sms.queue())["id"]
    sms.send()

    assert (sms.carrier.sends, sms.shop.wallet()) == (2 + is_safe, (10, 2))
    if is_safe or answer == "hang_up":
        ring(sms, sms.carrier.receipt(sms.sent(doubted), "delivered"))
        sms.reaches("delivered", doubted)
        assert sms.debits() == [1]


def age_while_in_the_call(sms, hours):
    """The next send is taken and gets no answer, as if it had first been tried long ago."""
    take = sms.carrier.take

    def age(sent, _acceptance):
        sms.carrier.take = take
        sms.carrier.sent.append(sent)
        sms.shop.sql(
            "UPDATE messages SET called_at = now() - make_interval(hours => %s) "
            "WHERE {mine} AND id = %s",
            hours,
            sent.reference,
        )

    sms.carrier.take = age


@telnyx
def test_nothing_is_repeated_once_the_provider_may_have_forgotten_its_key(sms):
    age_while_in_the_call(sms, hours=22)
    sms.reaches("unknown", sms.queue())

    sms.shop.sql(
        "UPDATE messages SET send_at = now(), called_at = now() - interval '23 hours' WHERE {mine}"
    )

    eventually(lambda: sms.shop.sql("SELECT FROM messages WHERE {mine} AND send_at IS NULL"))
    assert (sms.carrier.sends, sms.shop.wallet()) == (1, (10, 1))


@telnyx
def test_a_message_that_stays_in_doubt_is_tried_ever_more_rarely_and_holds_up_no_list(sms):
    age_while_in_the_call(sms, hours=1)
    doubted = sms.reaches("unknown", sms.queue())["id"]

    sms.queue_list(numbers(3))

    eventually(lambda: len(sms.carrier.sent) == 4)
    assert (sms.message(doubted)["status"], sms.carrier.sends) == ("unknown", 4)


# Limits and refusals


def test_a_message_that_came_too_fast_waits_as_long_as_it_was_told(sms):
    sms.carrier.behaviour = [3600]

    message_id = sms.queue()

    assert_left_alone_for_an_hour(sms)
    sms.reaches("sent", message_id)
    assert (len(sms.carrier.sent), sms.shop.wallet()) == (2, (10, 2))


def test_a_provider_that_is_down_is_left_alone_as_long_as_it_asks(sms):
    sms.carrier.REFUSALS = sms.carrier.REFUSALS | {"down": (503, {}, AN_HOUR)}
    sms.carrier.behaviour = ["down"]

    sms.reaches("unknown", sms.queue())

    assert_left_alone_for_an_hour(sms)


def test_a_limit_that_names_no_time_is_waited_out_too(sms):
    sms.carrier.behaviour = ["busy"] * 2

    sms.send()

    assert (sms.carrier.sends, len(sms.carrier.sent), sms.shop.incidents()) == (3, 1, [])


@pytest.mark.parametrize(
    ("cause", "mail"), [("credit", "no_sms_credit"), ("credentials", "no_sms_access")]
)
def test_while_the_account_is_refused_messages_wait_and_the_owner_is_told_once(sms, cause, mail):
    sms.carrier.otherwise = cause

    def refusals():
        return sms.shop.sql("SELECT strikes FROM routes WHERE {mine}")[0][0]

    waiting = [sms.queue(), sms.queue()]
    so_far = eventually(refusals)
    sms.resume_routes()
    eventually(lambda: refusals() > so_far)

    assert {sms.message(message_id)["status"] for message_id in waiting} == {"queued"}
    assert (sms.shop.wallet(), sms.shop.incidents()) == ((10, 2), ["sms_blocked"])
    assert sms.mails(mail) == ["owner@example.com"]
    sms.carrier.otherwise = "accept"
    sms.resume_routes()
    for message_id in waiting:
        sms.reaches("sent", message_id)
    assert len(sms.carrier.sent) == 2
    assert [incident["status"] for incident in sms.shop.all("/incidents")] == ["resolved"]


# Polling


@pytest.mark.parametrize("outside", ["twilio", "telnyx", "netgsm", "smsapi"], indirect=True)
def test_lost_receipts_are_fetched_and_their_late_webhooks_are_duplicates(sms):
    late = []
    for statuses in (("sent", "delivered"), ("undelivered",), ("failed",)):
        sent = sms.send()
        for status in (status for status in statuses if status in sms.carrier.REPORTS):
            late.append(sms.carrier.receipt(sent, status))
            query_now(sms)
            eventually(lambda: len(sms.shop.sql(RECEIPTS)) == len(late))
        sms.reaches(status, sent.reference)

    assert {ring(sms, receipt) for receipt in late} == {(200, "duplicate")}
    assert (sms.debits(), sms.shop.wallet(), sms.shop.incidents()) == ([1, 1], (8, 0), [])
    assert not sms.shop.sql("SELECT FROM messages WHERE {mine} AND query_at IS NOT NULL")


@pytest.mark.parametrize("outside", ["twilio"], indirect=True)
@pytest.mark.parametrize("meanwhile", ["queued", "unknown"])
def test_a_message_known_only_by_its_first_receipt_is_polled_for_its_last(sms, meanwhile):
    may_hang_up = threading.Event()
    if meanwhile == "unknown":
        may_hang_up.set()
    sms.carrier.take = lambda sent, _: (sms.carrier.sent.append(sent), may_hang_up.wait(9))[0]
    message_id = sms.queue()
    [sent] = eventually(lambda: sms.carrier.sent)
    sms.reaches(meanwhile, message_id)
    ring(sms, sms.carrier.receipt(sent, "sent"))
    sms.reaches("sent", sent.reference)
    may_hang_up.set()

    sms.carrier.receipt(sent, "delivered")
    query_now(sms)

    sms.reaches("delivered", sent.reference)


@listed
def test_lost_inbound_messages_are_fetched_and_their_late_webhooks_are_duplicates(sms):
    written = ["came by itself", "ş" * 71, " İptal 😀 & 1+1\r\n", "", "on the second page"]
    told = [inbound(sms, text) for text in written]
    assert ring(sms, told[0]) == (200, "accepted")

    list_now(sms)

    eventually(lambda: sorted(texts(sms)) == sorted(written))
    assert {ring(sms, signed) for signed in told} == {(200, "duplicate")}
    sms.shop.drain()
    [thread] = sms.shop.threads()
    assert (len(thread["lines"]), sms.shop.incidents()) == (5, [])
    assert sms.shop.wallet() == (Decimal("8.5"), 0)


@listed
def test_a_list_that_failed_is_asked_for_again_from_the_same_time(sms):
    sms.shop.sql(
        """
        UPDATE numbers SET since = now() - interval '3 hours',
            listed_until = now() - interval '2 hours' WHERE {mine}
        """
    )
    for text, hours in ("before it was added", 4), ("during an outage", 1):
        inbound(sms, text)
        sms.carrier.received[-1].at -= timedelta(hours=hours)
    sms.carrier.query_answers = [(500, {})]
    list_now(sms)
    eventually(lambda: not sms.carrier.query_answers)

    list_now(sms)

    assert eventually(lambda: texts(sms)) == ["during an outage"]


@listed
def test_a_provider_that_lists_whole_days_brings_nothing_of_an_earlier_owner(sms):
    for text in "for the earlier owner", "for Anna":
        inbound(sms, text)
    sms.carrier.received[0].at -= timedelta(hours=1)
    sms.carrier.is_since = lambda _received, _since: True

    list_now(sms)

    eventually(lambda: "for Anna" in texts(sms))
    sms.shop.drain()
    assert texts(sms) == ["for Anna"]


@telnyx
def test_the_text_of_a_message_that_we_have_is_not_asked_for(sms):
    ring(sms, inbound(sms, "came by itself"))
    inbound(sms, "lost")

    list_now(sms)

    eventually(lambda: "lost" in texts(sms))
    asked = [path for path in sms.carrier.paths if path.startswith("/v2/messages/")]
    assert asked == [f"/v2/messages/{sms.carrier.received[1].message_id}"]


@listed
def test_numbers_that_are_always_due_do_not_keep_a_status_from_being_asked_for(sms):
    sent = sms.send()
    sms.carrier.receipt(sent, "delivered")
    look_up = sms.carrier.look_up

    def so_slowly_that_all_are_due_again(path, query):
        sms.shop.sql("UPDATE numbers SET list_at = now() WHERE {mine}")
        return look_up(path, query)

    sms.carrier.look_up = so_slowly_that_all_are_due_again
    list_now(sms)
    query_now(sms)

    sms.reaches("delivered", sent.reference)


@listed
@pytest.mark.parametrize("status", [429, 503])
def test_polling_obeys_retry_after_and_so_does_sending_then(sms, status):
    inbound(sms, "lost")
    sms.carrier.query_answers = [(status, {}, AN_HOUR)]

    list_now(sms)

    assert_left_alone_for_an_hour(sms)
    assert eventually(lambda: texts(sms)) == ["lost"]
