import base64
import json

import pytest
import requests

from app import create_app
from tests.support import signing
from tests.support.shop import ANNA, verdict
from tests.support.waiting import at_once, eventually

TOP_UP = {"transaction_id": "tx-1", "amount": "25.00", "currency": "PLN", "email": ANNA}


def top_up(key="evt-1", secret=signing.STANDARD_SECRET, age=0, **changes):
    body = {"type": "payment.succeeded", "data": TOP_UP | changes}
    return signing.standard(key, body, secret, age)


def test_other_bytes_for_the_same_fact_are_a_duplicate(shop):
    shop.hook(top_up())

    assert verdict(shop.hook(top_up(amount=25, currency="pln", retry=2))) == (200, "duplicate")
    assert shop.incidents() == []


@pytest.mark.parametrize(
    "change", [{"amount": "26"}, {"currency": "EUR"}, {"transaction_id": "tx-2"}, {"order": "x"}]
)
def test_another_fact_under_a_known_id_is_a_conflict_and_the_first_stands(shop, change):
    shop.hook(top_up())

    assert [verdict(shop.hook(top_up(**change))) for _ in range(2)] == [(200, "conflict")] * 2

    assert shop.settled("pay:evt-1")["attempts"] == 3
    assert (shop.ledger(), shop.incidents()) == ([("payment", 25)], ["conflict"])


def test_a_type_that_moves_nothing_is_ignored_and_kept(shop):
    signed = signing.standard("evt-1", {"type": "customer.updated", "data": None})

    assert [verdict(shop.hook(signed)) for _ in range(2)] == [(200, "ignored")] * 2
    assert (shop.event("pay:evt-1")["status"], shop.event("pay:evt-1")["attempts"]) == (
        "ignored",
        2,
    )


def test_refused_attempts_are_kept_and_claim_no_key(shop):
    tampered = top_up() | {"data": top_up(amount="2500")["data"]}
    refused = [
        (top_up(amount="lots"), (400, "malformed")),
        (top_up(age=310), (400, "stale")),
        (top_up(age=-310), (400, "stale")),
        (top_up(secret=signing.OTHER_SECRET), (401, "bad_signature")),
        (top_up(secret=signing.OTHER_SECRET, age=310), (401, "bad_signature")),
        (tampered, (401, "bad_signature")),
        ({"data": b"\x00\xff"}, (401, "bad_signature")),
    ]

    assert [verdict(shop.hook(signed)) for signed, _ in refused] == [
        expected for _, expected in refused
    ]

    kept = [
        (attempt["verdict"], base64.b64decode(attempt["body_base64"]))
        for attempt in shop.all("/attempts")
    ]
    assert kept == [(name, signed["data"]) for signed, (_, name) in refused]
    assert shop.all("/events") == []
    assert verdict(shop.hook(top_up(age=280))) == (200, "accepted")


def test_a_malformed_notification_is_told_which_field(shop):
    response = shop.hook(top_up(amount="25,00"))

    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.json()["detail"].startswith("data.amount: must be a decimal number with a dot")


def test_the_evidence_is_enough_to_check_the_signature_again(shop):
    signed = top_up()
    shop.hook(signed | {"headers": signed["headers"] | {"Cookie": "not-evidence"}})

    [attempt] = shop.all("/attempts", event_id="pay:evt-1")

    assert attempt["headers"] == signed["headers"]
    assert base64.b64decode(attempt["body_base64"]) == signed["data"]


def test_endless_repeats_are_all_counted_but_not_all_kept(shop):
    signed = top_up()
    at_once([lambda: shop.hook(signed)] * 70)
    shop.hook(top_up(amount="1"))

    assert shop.event("pay:evt-1")["attempts"] == 71
    kept = [attempt["verdict"] for attempt in shop.all("/attempts", event_id="pay:evt-1")]
    assert sorted(kept) == ["accepted", "conflict"] + ["duplicate"] * 50


def test_strangers_cannot_fill_the_disk(shop):
    for _ in range(12):
        assert verdict(shop.hook({"data": b"x" * 1024 * 1024})) == (401, "bad_signature")
    shop.hook(top_up())

    kept = shop.sql("SELECT verdict, count(*) FROM attempts WHERE {mine} GROUP BY 1 ORDER BY 1")
    assert kept == [("accepted", 1), ("bad_signature", 8)]
    shop.sql("UPDATE attempts SET received_at = now() - interval '31 days' WHERE {mine}")
    eventually(lambda: shop.sql("SELECT verdict FROM attempts WHERE {mine}") == [("accepted",)])


def test_a_day_keeps_a_thousand_refusals_of_a_kind(shop):
    shop.hook({"data": b"x"})
    shop.sql(
        "UPDATE refusal_counts SET lots = jsonb_set(lots, ARRAY['rest', '0'], '999') WHERE {mine}"
    )

    for _ in range(3):
        shop.hook({"data": b"x"})

    assert len(shop.all("/attempts")) == 2


def test_a_body_may_have_one_mebibyte_and_no_more(shop):
    document = json.dumps({"type": "payment.succeeded", "data": TOP_UP}).encode()
    fits, too_big = (signing.standard("evt-1", document.ljust(2**20 + extra)) for extra in (0, 1))

    assert shop.hook(too_big).status_code == 413
    assert shop.hook(too_big | {"data": iter([too_big["data"]])}).status_code == 413
    assert verdict(shop.hook(fits | {"data": iter([fits["data"]])})) == (200, "accepted")


@pytest.mark.parametrize(
    "path", ["nobody/pay", "{slug}/nothing", "{slug}/%00", "%ff/pay", "{slug}//pay"]
)
def test_an_unknown_hook_is_not_found(shop, path):
    url = f"{shop.installation.url}/hooks/{path.format(slug=shop.slug)}"

    assert requests.post(url, **top_up(), allow_redirects=False).status_code == 404


def test_a_hook_answers_on_any_host_and_with_a_trailing_slash(shop):
    signed = top_up()
    signed["headers"]["Host"] = "anything.example"

    assert verdict(shop.hook(signed, suffix="/")) == (200, "accepted")


def test_an_event_id_may_hold_any_printable_ascii(shop):
    key = "a/b:c?d%2F #;=1"

    assert verdict(shop.hook(top_up(key))) == (200, "accepted")
    assert shop.settled(f"pay:{key}")["status"] == "settled"
    assert verdict(shop.hook(top_up("k" * 256))) == (400, "malformed")


def test_two_standard_connections_do_not_share_ids(shop):
    shop.connect("other", "standard", secret=signing.STANDARD_SECRET)

    assert (
        verdict(shop.hook(top_up())) == verdict(shop.hook(top_up(), "other")) == (200, "accepted")
    )
    shop.drain()
    assert shop.wallet() == (50, 0)


def test_a_connection_that_carries_sms_cannot_credit_wallets(shop):
    send_url = "https://sms.example.com/send"
    shop.connect("carrier", "standard", secret=signing.STANDARD_SECRET, send_url=send_url)

    assert verdict(shop.hook(top_up(), "carrier")) == (200, "ignored")
    assert shop.try_order(pay_with="carrier").status_code == 422


def test_a_repeat_is_answered_while_its_event_is_being_settled(shop):
    shop.settled(shop.send(top_up()))

    with shop.installation.connect() as settling:
        settling.execute("UPDATE events SET note = 'busy' WHERE tenant_id = %s", [shop.id])
        assert verdict(shop.hook(top_up())) == (200, "duplicate")
        assert verdict(shop.hook(top_up(amount="1"))) == (200, "conflict")


def test_a_gate_that_cannot_decrypt_lets_the_provider_keep_the_event(shop):
    app = create_app(shop.installation.settings(secret_key="a wrong key of sufficient length!"))

    response = app.test_client().post(f"/hooks/{shop.slug}/pay", **top_up())

    app.extensions["gate"].pool.close()
    assert (response.status_code, shop.all("/attempts")) == (503, [])
