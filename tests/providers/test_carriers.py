"""What a carrier's adapter asks of its provider, and what it makes of the answers."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from providers import ADAPTERS, carrier_api
from providers.adapter import CallFailed, HookRequest
from providers.carrier import Accepted, Blocked, Busy, OutgoingSms, Rejected, Throttled, Unknown
from providers.hook_token import TOKEN_HASH, hashed
from services.common.outbound import call
from services.connections.provider_guides import GUIDES
from tests.support.carriers import CARRIERS
from tests.support.shop import OUR_NUMBER, THEIR_NUMBER
from tests.support.stand_ins import StandIn

HOOK = "https://shop.example.com/hooks/acme/sms"
TOKEN = "sample-token-of-32-characters-or-more"
SMS = OutgoingSms("sms_1", OUR_NUMBER, THEIR_NUMBER, "hello", HOOK)
EARLIER = datetime.now(UTC) - timedelta(hours=1)

queried = pytest.mark.parametrize("outside", ["twilio", "telnyx"], indirect=True)
twilio = pytest.mark.parametrize("outside", ["twilio"], indirect=True)
telnyx = pytest.mark.parametrize("outside", ["telnyx"], indirect=True)


@pytest.fixture(params=CARRIERS)
def outside(request, installation):
    with CARRIERS[request.param]() as stand_in, installation.app.app_context():
        stand_in.hook_url = f"{HOOK}/{TOKEN}" if GUIDES[request.param].has_token else HOOK
        yield stand_in


@pytest.fixture
def ours(outside):
    adapter = ADAPTERS[outside.provider]
    token = {"hook_token": TOKEN} if GUIDES[adapter.name].has_token else {}
    return adapter(**outside.settings | token)


@pytest.fixture
def outgoing(outside):
    return replace(SMS, sender=outside.OURS, recipient=outside.THEIRS)


def read(adapter, signed):
    url = f"{HOOK}?{signed['params']}" if "params" in signed else HOOK
    proof = {TOKEN_HASH: hashed(signed["token"])} if "token" in signed else signed["headers"]
    request = HookRequest(signed.get("method", "POST"), url, proof, signed["data"])
    assert adapter.verify(request)
    [fact] = adapter.read(request)
    return fact


def kind(result):
    return type(result), getattr(result, "cause", None)


def answering(outside, status, code, words="No."):
    error = {"code": code, "message": words, "errors": [{"code": str(code), "detail": words}]}
    outside.REFUSALS = outside.REFUSALS | {"scripted": (status, error)}
    outside.behaviour = ["scripted"]


# Sending


@pytest.mark.parametrize(
    "text", ["It\N{RIGHT SINGLE QUOTATION MARK}s", "Çay {€}", "ş😀 &+%\n", "a€"]
)
def test_a_text_leaves_as_it_was_counted(outside, ours, outgoing, text):
    result = ours.send(replace(outgoing, text=text), call)

    [sent] = outside.sent
    assert result == Accepted(sent.message_id)
    assert (sent.reference, sent.sender, sent.to) == ("sms_1", outside.OURS, outside.THEIRS)
    assert sent.text == text


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("reject", (Rejected, "refused")),
        ("credit", (Blocked, "credit")),
        ("credentials", (Blocked, "credentials")),
        ("busy", (Busy, None)),
        ("error", (Unknown, None)),
    ],
)
def test_a_refusal_is_told_from_a_doubt_and_neither_is_repeated(
    outside, ours, outgoing, answer, expected
):
    outside.behaviour = [answer]

    assert (kind(ours.send(outgoing, call)), outside.calls) == (expected, 1)


@pytest.mark.parametrize(
    ("outside", "cause"),
    [
        (name, cause)
        for name, stand_in in CARRIERS.items()
        for cause in ("bad_number", "opted_out")
        if cause in stand_in.REFUSALS
    ],
    indirect=["outside"],
)
def test_a_rejection_names_its_cause_and_the_providers_code(outside, ours, outgoing, cause):
    outside.behaviour = [cause]

    result = ours.send(outgoing, call)

    assert kind(result) == (Rejected, cause)
    assert result.detail.split()[1].removesuffix(":") in json.dumps(outside.REFUSALS[cause])


@pytest.mark.parametrize(
    ("outside", "status", "code", "expected"),
    [
        ("twilio", 400, 21611, (Busy, None)),
        ("twilio", 429, 21999, (Busy, None)),
        ("twilio", 403, 21608, (Rejected, "refused")),
        ("twilio", 403, 20403, (Blocked, "credentials")),
        ("twilio", 503, 21211, (Unknown, None)),
        ("twilio", 201, None, (Unknown, None)),
        ("telnyx", 429, 40333, (Blocked, "credit")),
        ("telnyx", 403, 40318, (Busy, None)),
        ("telnyx", 403, 40329, (Rejected, "refused")),
        ("telnyx", 409, 40312, (Blocked, "credentials")),
        ("telnyx", 409, 10036, (Unknown, None)),
        ("telnyx", 200, None, (Unknown, None)),
    ],
    indirect=["outside"],
)
def test_the_code_counts_before_the_status(outside, ours, status, code, expected):
    answering(outside, status, code)

    assert kind(ours.send(SMS, call)) == expected


@queried
def test_no_secret_is_in_a_refusals_words(outside, ours):
    secret = outside.settings.get("secret") or outside.settings["api_key"]
    answering(outside, 401, 1, f"\0{secret} is wrong" + "!" * 1000)

    assert ours.send(SMS, call).detail == "error 1: \ufffd… is wrong".ljust(300, "!")


def test_a_send_is_called_safe_to_repeat_only_where_it_is(outside, ours, outgoing):
    outside.behaviour = ["hang_up"]
    with pytest.raises(CallFailed):
        ours.send(outgoing, call)

    result = ours.send(outgoing, call)

    assert result == Accepted(None if ours.name == "smsapi" else outside.sent[-1].message_id)
    assert len(outside.sent) == (1 if ours.repeats_safely_for else 2)


@telnyx
def test_a_repeat_from_a_new_public_address_is_no_rejection(outside, ours):
    ours.send(SMS, call)

    result = ours.send(replace(SMS, hook_url="https://new.example.com/hooks/acme/sms"), call)

    assert (kind(result), len(outside.sent)) == ((Unknown, None), 1)


@telnyx
def test_a_name_sends_with_the_profiles_id(outside, ours):
    named = replace(SMS, sender="ExampleShop")
    with_profile = ours.model_copy(update={"messaging_profile_id": outside.PROFILE})

    assert kind(ours.send(named, call)) == (Rejected, "refused")
    assert kind(with_profile.send(named, call)) == (Accepted, None)


# Receipts


@pytest.mark.parametrize(
    ("outside", "status"),
    [(name, status) for name, stand_in in CARRIERS.items() for status in stand_in.REPORTS],
    indirect=["outside"],
)
def test_a_receipt_has_our_reference_and_a_query_tells_the_same(outside, ours, outgoing, status):
    message_id = ours.send(outgoing, call).message_id
    assert ours.query_status(message_id, call) is None

    told = read(ours, outside.receipt(outside.sent[0], status))

    assert (told.message_id, told.reference, told.status) == (message_id, "sms_1", status)
    if ours.first_query_after:
        asked = ours.query_status(message_id, call)
        assert (asked.key, asked.dedup_fields, asked.detail) == (
            told.key,
            told.dedup_fields,
            told.detail,
        )
        assert bool(told.detail) == (status in ("undelivered", "failed"))


@pytest.mark.parametrize(
    ("outside", "theirs", "status"),
    [
        ("twilio", "canceled", "failed"),
        ("twilio", "sending", None),
        ("telnyx", "expired", "failed"),
        ("telnyx", "delivery_unconfirmed", "sent"),
        ("telnyx", "plainly_failed", "failed"),
        ("telnyx", "gw_timeout", "failed"),
        ("telnyx", "dlr_timeout", "sent"),
        ("telnyx", "queued", None),
        ("netgsm", "no_credit", "failed"),
        ("netgsm", "queued", None),
        ("smsapi", "expired", "undelivered"),
        ("smsapi", "rejected", "failed"),
        ("smsapi", "unknown", "sent"),
        ("smsapi", "accepted", None),
    ],
    indirect=["outside"],
)
def test_the_rarer_statuses(outside, ours, outgoing, theirs, status):
    ours.send(outgoing, call)

    fact = read(ours, outside.receipt(outside.sent[0], theirs))

    assert getattr(fact, "status", None) == status


@telnyx
def test_a_reference_is_not_taken_from_an_address_that_is_not_signed(outside, ours):
    ours.send(SMS, call)

    signed = outside.receipt(outside.sent[0], "failed") | {"params": "ref=sms_2"}

    assert read(ours, signed).reference == "sms_1"


@queried
def test_a_query_that_fails_says_how(outside, ours):
    outside.query_answers = [(429, {}, ("Retry-After", "7")), (500, {}), (200, [])] * 2

    for ask in (ours.query_status, lambda _, call: list(ours.list_received("1", EARLIER, call))):
        with pytest.raises(Throttled) as throttled:
            ask("unknown", call)
        assert throttled.value.seconds == 7
        with pytest.raises(CallFailed, match="status 500"):
            ask("unknown", call)
        with pytest.raises(CallFailed, match="cannot be read"):
            ask("unknown", call)
    assert ours.query_status("unknown", call) is None


# Listing


@queried
def test_a_list_tells_what_the_webhooks_told_oldest_first(outside, ours):
    outside.inbound(THEIR_NUMBER, OUR_NUMBER, "too old")
    outside.received[0].at = EARLIER - timedelta(seconds=5)
    outside.inbound(THEIR_NUMBER, "+12025550199", "to another number")
    ours.send(replace(SMS, sender="+12025550199", recipient=OUR_NUMBER), call)
    texts = ["ş" * 100, "", " a\0b\r\n", "😀", "1+1", "STOP", "START"]
    told = [read(ours, outside.inbound(THEIR_NUMBER, OUR_NUMBER, text)) for text in texts]

    listed = list(ours.list_received(OUR_NUMBER, EARLIER, call))

    untimed = {"happened_at"}
    assert [fact.model_dump(exclude=untimed) for fact in listed] == [
        fact.model_dump(exclude=untimed) for fact in told
    ]
    assert all(fact.happened_at > EARLIER for fact in listed)


@twilio
def test_a_next_page_is_never_fetched_from_another_host(outside, ours):
    outside.inbound(THEIR_NUMBER, OUR_NUMBER, "hi")
    query = "To=%2B12025550100&DateSent%3E=2020-01-01T00:00:00Z"
    with StandIn() as elsewhere:
        links = [f"{elsewhere.url}/page?{query}", f"@127.0.0.1:{elsewhere.port}/page?{query}"]
        outside.query_answers = [(200, {"messages": [], "next_page_uri": link}) for link in links]

        listed = [fact.text for fact in ours.list_received(OUR_NUMBER, EARLIER, call)]

    assert (listed, elsewhere.paths) == (["hi"], [])


@queried
def test_a_list_without_end_is_given_up(outside, ours, monkeypatch):
    monkeypatch.setattr(carrier_api, "MAX_LISTED", 100)
    page = {"messages": [], "next_page_uri": "?more", "data": [], "meta": {"total_pages": 99}}
    outside.query_answers = [(200, page)] * 99

    with pytest.raises(CallFailed, match="lists more than"):
        list(ours.list_received(OUR_NUMBER, EARLIER, call))
    assert outside.calls <= 5


@telnyx
def test_a_message_to_another_profile_of_the_account_is_not_ours(outside, ours):
    signed = outside.inbound(THEIR_NUMBER, OUR_NUMBER, "hi")

    for profile, is_ours in [(outside.PROFILE, True), ("another", False)]:
        bound = ours.model_copy(update={"messaging_profile_id": profile})
        assert (read(bound, signed).type == "sms.received") == is_ours
        assert len(list(bound.list_received(OUR_NUMBER, EARLIER, call))) == is_ours
