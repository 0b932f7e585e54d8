"""A secret in the hook address, for carriers that sign nothing; and their batches of receipts."""

import re

import pytest

from services.connections import connection_store
from tests.support.carriers import CARRIERS
from tests.support.shop import verdict
from tests.support.texting import Texting
from tests.support.visitors import staff

pytestmark = pytest.mark.usefixtures("without_waiting_for_senders")

PAGE = "/console/connections/sms"


@pytest.fixture(params=["netgsm", "smsapi"])
def sms(request, shop):
    with CARRIERS[request.param]() as stand_in:
        stand_in.is_since = lambda _received, _since: False  # Polling brings nothing first.
        texting = Texting(shop, stand_in)
        shop.post("/rates", direction="in", prefix=stand_in.PREFIX, price="0.25")
        yield texting


def inbound(sms, text="hi"):
    return sms.carrier.inbound(sms.carrier.THEIRS, sms.carrier.OURS, text)


def ring(sms, signed, **options):
    return verdict(sms.shop.hook(signed, "sms", **options))


def token_of(url):
    return re.fullmatch(r"http://[^/]+/hooks/[^/]+/[^/]+/([0-9a-f]{40})", url)[1]


def test_the_token_is_in_no_log_no_attempt_and_no_table(sms, shop, installation):
    token = token_of(sms.carrier.hook_url)
    sms.carrier.REFUSALS = sms.carrier.REFUSALS | {
        "quoting": (400, {"error": 70, "message": f"Invalid URL {sms.carrier.hook_url}"})
    }
    sms.carrier.behaviour = ["quoting"]
    sms.reaches("failed", sms.queue())
    signed = inbound(sms)
    assert ring(sms, signed, suffix="/") == (200, "accepted")
    assert ring(sms, signed | {"data": b"?"}) == (400, "malformed")
    assert ring(sms, signed | {"token": f"{token}x"}) == (401, "bad_signature")
    shop.drain()

    owner, attempts = staff(shop), shop.all("/attempts", connection="sms")
    pages = [owner.get(f"{PAGE}/attempts/{attempt['id']}") for attempt in attempts]
    assert [page.status for page in pages] == [200] * 3
    rows = [
        shop.sql(f"SELECT CAST(t AS text) FROM {table} t WHERE {{mine}}")
        for table in ("attempts", "events", "messages", "routes", "connection_settings")
    ]
    assert token not in f"{attempts} {[page.text for page in pages]} {rows} {installation.log}"


def test_what_an_attempt_keeps_does_not_open_the_gate(sms, shop):
    signed = inbound(sms)
    ring(sms, signed)
    [attempt] = shop.all("/attempts", connection="sms")
    kept = attempt["headers"][":token-sha256"]

    as_token, as_header = {"token": kept}, {"token": None, "headers": {"token-sha256": kept}}

    assert {ring(sms, signed | variant) for variant in (as_token, as_header)} == {
        (401, "bad_signature")
    }


def test_a_provider_that_signs_has_no_address_with_a_token(shop):
    assert verdict(shop.hook(shop.success("tx-9") | {"token": "a" * 40})) == (404, None)


def test_rotation_makes_a_new_address_and_the_drill_follows_it(sms, shop, installation):
    old = inbound(sms)
    ring(sms, old)
    shop.drain()

    sms.carrier.hook_url = shop.post("/connections/sms/rotate", grace_seconds=0)["url"]

    assert token_of(sms.carrier.hook_url) != old["token"]
    assert ring(sms, old) == (401, "bad_signature")
    assert "It matches the previous secret" in staff(shop).get(PAGE)
    assert ring(sms, sms.carrier.receipt(sms.send(), "delivered")) == (200, "accepted")
    assert installation.json("drill", "--tenant", shop.slug)["verdict"] == "duplicate"


def test_new_credentials_and_a_new_host_keep_the_address(sms, shop):
    with type(sms.carrier)() as elsewhere:
        moved = shop.post("/connections/sms/rotate", settings=elsewhere.settings, grace_seconds=0)

    assert moved["url"] == sms.carrier.hook_url


def test_a_short_token_is_refused(sms, shop):
    body = {"settings": {"hook_token": "short"}}

    answer = shop.request("POST", "/connections/sms/rotate", json=body)

    assert (answer.status_code, "32 to 100" in answer.text) == (422, True)


def test_a_request_with_a_token_that_is_saved_later_can_be_let_in(sms, shop):
    signed, owner = inbound(sms) | {"token": "b" * 40}, staff(shop)
    ring(sms, signed | {"token": None})
    ring(sms, signed)
    page = owner.get(PAGE)
    assert "hook address is missing" in page
    assert "hook address is wrong" in page

    shop.post("/connections/sms/rotate", settings={"hook_token": "b" * 40})
    owner.get(PAGE).submit("Check refused attempts again")

    shop.drain()
    assert [message["text"] for message in shop.all("/messages")] == ["hi"]


def test_each_receipt_of_a_batch_counts_once_however_the_batches_overlap(sms, shop):
    fates = [(sms.send(), status) for status in ("delivered", "failed", "undelivered", "delivered")]

    batches = [fates[:2], [*fates[1:], fates[3]], fates[::-1]]
    verdicts = [ring(sms, sms.carrier.receipts(batch)) for batch in batches]

    assert verdicts == [(200, "accepted"), (200, "accepted"), (200, "duplicate")]
    shop.drain()
    assert [sms.message(sent.reference)["status"] for sent, _ in fates] == [
        fate for _, fate in fates
    ]
    assert (sms.debits(), shop.wallet(), shop.incidents()) == ([1, 1, 1], (7, 0), [])


@pytest.mark.parametrize("provider", ["netgsm", "smsapi"])
def test_an_owner_connects_it_and_later_changes_its_address(shop, provider):
    owner = staff(shop)

    def address():
        with shop.scope():
            return connection_store.hook_address(connection_store.get(provider))

    with CARRIERS[provider]() as outside:
        form = owner.get(f"/console/connections/new/{provider}")
        page = form.submit("Connect", **outside.settings)
        first = address()
        changed = page.follow("Change secrets").submit("Save", make="y", overlap="1")

    assert (first in page, address() in changed, first in changed) == (True, True, False)
    for outside.hook_url in first, address():
        signed = outside.inbound(outside.THEIRS, outside.OURS, "hi")
        assert verdict(shop.hook(signed, provider)) == (200, "accepted")
