"""What is Netgsm's own: its count, its logins, its two vocabularies and its limits."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from models import db
from providers.adapter import CallFailed, HookRequest, NotReached
from providers.carrier import Accepted, Blocked, Busy, OutgoingSms
from providers.netgsm import length as netgsm_length
from providers.netgsm.adapter import Netgsm
from services.common.outbound import call
from services.connections import connection_store
from services.provider_calls import sms_polling
from tests.support.carriers import NetgsmCarrier
from tests.support.carriers.base import list_test_numbers
from tests.support.dumps import places_of
from tests.support.shop import verdict
from tests.support.texting import Texting
from tests.support.visitors import staff
from tests.support.waiting import eventually

OURS, THEIRS = NetgsmCarrier.OURS, NetgsmCarrier.THEIRS
SMS = OutgoingSms("sms_1", OURS, THEIRS, "hello", "https://shop.example.com/hooks/acme/sms")
LONG_AGO = datetime.now(UTC) - timedelta(days=100)


@pytest.fixture
def outside():
    with NetgsmCarrier() as stand_in:
        yield stand_in


@pytest.fixture
def ours(outside, installation):
    outside.hook_url = f"{SMS.hook_url}/token"
    with installation.app.app_context():
        yield Netgsm(**outside.settings, **Netgsm.make_secrets())


@pytest.fixture
def sms(shop, outside):
    texting = Texting(shop, outside)
    eventually(lambda: not shop.sql("SELECT FROM numbers WHERE {mine} AND listed_until = since"))
    return texting


def read(adapter, document):
    return adapter.read(HookRequest("POST", SMS.hook_url, {}, json.dumps(document).encode()))


@pytest.mark.parametrize(
    ("text", "under_a_name", "encoding", "segments", "room"),
    [
        ("a" * 155, True, "DEFAULT", 1, 0),
        ("a" * 156, True, "DEFAULT", 2, 145),
        ("a" * 160, False, "DEFAULT", 1, 0),
        ("€" * 160, False, "DEFAULT", 1, 0),
        ("a" * 917, False, "DEFAULT", 6, 0),
        ("a" * 918, False, "DEFAULT", 7, 0),
        ("ş" + "a" * 148, True, "TURKISH", 1, 0),
        ("ş" + "a" * 149, True, "TURKISH", 2, 140),
        ("ü" * 155, False, "TURKISH", 1, 0),
        ("ğ" + "a" * 295, False, "TURKISH", 3, 147),
        ("ż" * 132, False, "UNICODE", 2, 0),
        ("ż" * 133, False, "UNICODE", 3, 65),
        ("ş" * 68 + "😀", False, "UNICODE", 1, 0),
    ],
    ids=lambda value: str(value)[:8],
)
def test_its_own_count(text, under_a_name, encoding, segments, room):
    size = netgsm_length.measure(text, under_a_name=under_a_name)

    assert netgsm_length.encoding(text).name == encoding
    assert (size.segments, size.room, bool(size.dear)) == (segments, room, encoding == "UNICODE")


def test_a_name_is_priced_with_its_five_characters_and_seven_segments_are_refused(sms, shop):
    shop.sql(
        """
        INSERT INTO sender_names (tenant_id, id, customer_id, name, purpose, status, connection)
        SELECT tenant_id, 'name_1', customer_id, %s, 'Reminders', 'approved', 'sms'
        FROM numbers WHERE {mine} AND customer_id IS NOT NULL
        """,
        sms.carrier.NAME,
    )

    sent = [sms.send(text="a" * 156, **{"from": sender}) for sender in (OURS, sms.carrier.NAME)]
    too_long = sms.attempt(text="a" * 918)

    assert [sms.message(message.reference)["segments"] for message in sent] == [1, 2]
    assert (too_long.status_code, "at most 6" in too_long.text) == (422, True)


def test_a_number_abroad_is_written_as_it_wants(outside, ours):
    ours.send(replace(SMS, recipient="+48500900100"), call)

    assert [message.to for message in outside.sent] == ["+48500900100"]


@pytest.mark.parametrize("typed", ["0850 000 00 00", "+90 (850) 000-00-00", "908500000000"])
def test_a_subscriber_number_logs_in_however_it_was_written(outside, ours, typed):
    adapter = Netgsm(**outside.settings | {"username": typed}, **Netgsm.make_secrets())

    assert adapter.send(SMS, call) == Accepted(outside.sent[0].message_id)


def test_one_login_serves_until_netgsm_ends_it(outside, ours):
    results = [ours.send(SMS, call), ours.model_copy().send(SMS, call)]
    assert len(outside.sessions) == 1

    outside.sessions.clear()
    results.append(ours.send(SMS, call))

    assert results == [Accepted(message.message_id) for message in outside.sent]
    assert (len(outside.sent), len(outside.sessions)) == (3, 1)


@pytest.mark.parametrize("answer", [None, (500, {}), (200, {}), (422, {"code": "validation"})])
def test_a_login_that_fails_leaves_no_doubt_about_the_message(outside, ours, answer):
    outside.login_answers = [answer]

    with pytest.raises(NotReached):
        ours.send(SMS, call)
    assert outside.sends == 0


def test_a_login_that_is_refused_says_why(outside, ours):
    a_while = ("Retry-After", "42")
    outside.login_answers = [
        (429, {"code": "rate_limited"}, a_while),
        (503, {}, a_while),
        (429, {"code": "too_many_failed_attempts"}, a_while),
    ]
    outside.password = "changed-in-the-portal"

    assert [ours.send(SMS, call) for _ in range(4)] == [
        Busy(42),
        Busy(42),
        Blocked("credentials", "error too_many_failed_attempts"),
        Blocked("credentials", "error invalid_credentials: It is incorrect."),
    ]


def test_a_limit_without_a_time_is_a_suspension(outside, ours):
    limited = (*outside.REFUSALS["limited"], ("Retry-After", "9"))
    outside.REFUSALS = outside.REFUSALS | {"limited": limited}
    outside.behaviour = ["limited", "suspended"]

    assert (ours.send(SMS, call), type(ours.send(SMS, call))) == (Busy(9), Blocked)


def test_a_spoiled_receipt_costs_no_other_and_no_key_has_the_number(ours):
    good = [{"jobid": f"job{code}", "number": THEIRS[3:], "status": code} for code in (1, 2, 99)]

    facts = read(ours, {"numbers": [good[0], {"status": 1}, None, *good[1:]]})

    assert [fact.key for fact in facts] == ["job1:delivered", "job2:undelivered", "job99:99"]


def test_a_report_that_was_not_forwarded_is_no_failure(outside, ours):
    job = ours.send(SMS, call).message_id
    outside.sent[0].status = "no_report"

    assert ours.query_status(job, call).status == "sent"


def test_an_account_that_only_sends_passes_the_test_and_its_inbox_says_why_not(outside, ours):
    outside.only_sends = True

    ours.check_credentials(True, call)

    with pytest.raises(CallFailed, match="incoming SMS are not switched on"):
        list(ours.list_received(OURS, LONG_AGO, call))


def test_anonymising_leaves_no_recipient_and_a_repeat_is_still_one(sms, shop):
    sent = sms.send()
    under_way, delivered = (sms.carrier.receipt(sent, fate) for fate in ("queued", "delivered"))
    shop.hook(under_way, "sms"), shop.hook(delivered, "sms")
    shop.drain()
    owner = staff(shop)
    owner.post(f"/console/sms/numbers/{OURS}/remove")
    wallet = owner.get(f"/console/customers/{sms.customer}")
    wallet.submit("Adjust", direction="out", amount="9", reason="Paid out")
    list_test_numbers(shop, [])
    assert places_of(shop, THEIRS[3:])

    shop.post(f"/customers/{sms.customer}/anonymise")

    assert places_of(shop, THEIRS[3:]) == set()
    assert verdict(shop.hook(delivered, "sms")) == (200, "duplicate")
    assert verdict(shop.hook(under_way, "sms")) == (200, "ignored")
    assert (places_of(shop, THEIRS[3:]), sms.debits()) == (set(), [1])


def test_an_inbound_message_gets_its_time_zone_and_its_sender_no_guessed_country(ours):
    parties = {"sourceNumber": "5000000001", "subscriberNumber": "8500000000"}

    [fact] = read(ours, {"messageId": "7", "messageDateTime": "2026-05-28 23:26:40"} | parties)

    assert (fact.key, fact.sender, fact.recipient) == ("7", "…5000000001", OURS)
    assert fact.happened_at == datetime(2026, 5, 28, 20, 26, 40, tzinfo=UTC)


@pytest.mark.parametrize(("page", "text"), [(3, "short"), (500, "ş" * 5000)], ids=["many", "long"])
def test_an_inbox_that_is_too_full_for_one_answer_is_read_in_halves(outside, ours, page, text):
    outside.LARGEST_PAGE = page
    for hours in range(12, 0, -1):
        outside.inbound(THEIRS, OURS, text)
        outside.received[-1].at -= timedelta(hours=hours)

    keys = [fact.key for fact in ours.list_received(OURS, LONG_AGO, call)]

    assert list(dict.fromkeys(keys)) == [message.message_id for message in outside.received]


def test_an_inbox_without_end_is_given_up(outside, ours):
    outside.query_answers = [(200, {"messages": [], "truncated": True})] * 99

    with pytest.raises(CallFailed, match="lists more than"):
        list(ours.list_received(OURS, LONG_AGO, call))


def test_the_inbox_is_only_the_subscriber_numbers(outside, ours):
    outside.inbound(THEIRS, OURS, "hi")

    assert list(ours.list_received("+908500000001", LONG_AGO, call)) == []


def test_a_message_that_is_listed_under_another_id_is_still_one_message(sms, shop):
    shop.hook(sms.carrier.inbound(THEIRS, OURS, "came by itself"), "sms")
    sms.carrier.received[0].message_id = "1"
    sms.carrier.inbound(THEIRS, OURS, "lost")

    shop.sql("UPDATE numbers SET list_at = now() WHERE {mine}")

    eventually(lambda: "lost" in [message["text"] for message in shop.all("/messages")])
    shop.drain()
    assert len(shop.all("/messages")) == 2


def test_a_webhook_that_comes_after_the_poll_under_another_id_is_no_second_message(sms, shop):
    late = sms.carrier.inbound(THEIRS, OURS, "slow")
    sms.carrier.received[0].message_id = "1"
    shop.sql("UPDATE numbers SET list_at = now() WHERE {mine}")
    eventually(lambda: shop.all("/messages"))

    assert verdict(shop.hook(late, "sms")) == (200, "accepted")

    shop.drain()
    assert len(shop.all("/messages")) == 1
    assert [len(thread["lines"]) for thread in shop.threads()] == [1]


def test_two_webhooks_with_one_text_in_one_second_are_two_messages(sms, shop):
    told = {"sourceNumber": THEIRS[3:], "content": "hi", "messageDateTime": "2026-01-05 10:00:00"}
    first = sms.carrier.inbound(THEIRS, OURS, "hi")
    sms.carrier.received.clear()

    for its_id in ("1", "2"):
        shop.hook(first | {"data": json.dumps(told | {"messageId": its_id}).encode()}, "sms")

    shop.drain()
    assert len(shop.all("/messages")) == 2


def test_an_inbox_that_cannot_be_read_is_shown_on_the_connection(sms, shop):
    owner, sms.carrier.query_answers = staff(shop), [(500, {})] * 9

    shop.sql("UPDATE numbers SET list_at = now() WHERE {mine}")

    eventually(lambda: "status queries" in owner.get("/console/connections/sms"))


def test_statuses_are_asked_for_together_and_at_a_pace(sms, shop):
    sent = [sms.send() for _ in range(3)]
    sms.carrier.receipts([(message, "delivered") for message in sent])
    shop.sql("UPDATE routes SET next_query_at = now() + interval '1 hour' WHERE {mine}")
    shop.sql("UPDATE messages SET query_at = now() WHERE {mine}")
    with shop.scope():
        assert not sms_polling.ask_next("sms")

    shop.sql("UPDATE routes SET next_query_at = now() WHERE {mine}")

    eventually(lambda: len(sms.debits()) == 3)
    assert sum("/report?" in path for path in sms.carrier.paths) == 1


def test_receipts_that_tell_of_no_credit_cost_nothing_and_warn_the_owner_once(sms, shop):
    batch = sms.carrier.receipts([(sms.send(), "no_credit") for _ in range(3)])

    assert verdict(shop.hook(batch, "sms")) == (200, "accepted")

    shop.drain()
    assert (shop.wallet(), shop.incidents()) == ((10, 0), ["sms_blocked"])
    assert sms.mails("sms_lacked_credit") == ["owner@example.com"]
    mail = staff(shop).get("/console/mail").follow("SMS held up")
    assert "They are not billed" in mail


def test_an_owner_registers_the_address_in_the_place_of_an_older_one(shop, outside):
    outside.attach(shop)
    outside.webhooks["inbox"] = "https://old.example.com/inbox"
    outside.login_answers = [(403, {"code": "ip_not_allowed"})]
    page = staff(shop).get("/console/connections/sms")

    assert "ip_not_allowed" in page.submit("Register the address")
    assert "Registered." in page.submit("Register the address")
    assert outside.webhooks == dict.fromkeys(["report", "inbox"], outside.hook_url)


def test_the_sandbox_has_no_address_to_register(shop):
    with shop.scope():  # It gets no number, so nothing is asked of the host.
        connection_store.create("sms", "netgsm", {"username": "8500000000", "password": "sample"})
        db.session.commit()

    page = staff(shop).get("/console/connections/sms")

    assert "Register the address" not in page.texts("button")
    assert "TESTHEADER" in page


@pytest.mark.parametrize(("live", "host"), [(False, "ext-sandbox"), (True, "ext-api")])
def test_the_shops_mode_picks_the_host(make_shop, live, host):
    with make_shop(live=live).scope():  # Never committed, so no worker can call it.
        added, _ = connection_store.create("sms", "netgsm", {"username": "1", "password": "p"})

        assert connection_store.adapter(added).base_url == f"https://{host}.netgsm.com.tr"
