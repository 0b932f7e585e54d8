"""Attempts in the console: why one was refused, and checking the refused again."""

import pytest
from pydantic import SecretStr

from models import db
from providers import standard_webhooks
from services.common.refusals import Conflict
from services.connections import connection_store
from services.gate import diagnosis, intake, recheck
from services.gate.attempts import find
from tests.support import signing
from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER, verdict
from tests.support.visitors import staff
from tests.support.waiting import at_once

SAVED, REAL = signing.STANDARD_SECRET, signing.OTHER_SECRET
PAY = "/console/connections/pay"
CHECK_AGAIN = "Check refused attempts again"
SMS = {"MessageSid": "SM1", "From": THEIR_NUMBER, "To": OUR_NUMBER, "Body": "hi"}


@pytest.fixture
def owner(shop):
    return staff(shop)


def sale(number=1, secret=REAL, age=0):
    data = {"amount": "50", "currency": "PLN", "sku": "card", "email": ANNA}
    body = {"type": "payment.succeeded", "data": data | {"transaction_id": f"tx-{number}"}}
    return signing.standard(f"evt-{number}", body, secret, age)


def refuse(shop, *requests):
    for request in requests:
        assert verdict(shop.hook(request)) == (401, "bad_signature")


def correct(shop):
    shop.post("/connections/pay/rotate", settings={"secret": REAL}, grace_seconds=0)


def causes(owner, path=PAY):
    return owner.get(path).texts(".attempt > p")


def opened(owner):
    return owner.get(owner.get(PAY).html.select_one(".attempt a")["href"])


def add_junk(shop, count, body="junk"):
    shop.sql(
        f"""
        INSERT INTO attempts (tenant_id, id, connection, verdict, method, url, headers, body)
        SELECT tenant_id, 'att_' || gen_random_uuid(), connection, verdict, method, url, headers, %s
        FROM (SELECT * FROM attempts WHERE {{mine}} ORDER BY seq LIMIT 1) real,
             generate_series(1, {count})
        """,
        body.encode(),
    )


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        (sale, "The secret is wrong"),
        (lambda: sale(secret=SAVED, age=420), "Clock off by 7 minutes: the sender's is behind"),
        (lambda: sale(secret=SAVED, age=-420), "Clock off by 7 minutes: the sender's is ahead"),
        (lambda: {"data": b"\xff\x00"}, "It is not signed: the webhook-signature header"),
        (lambda: signing.standard("evt-1", b"{"), "The signature is right, but the body cannot"),
    ],
)
def test_a_refusal_names_its_likely_cause(shop, owner, request_, cause):
    shop.hook(request_())

    assert causes(owner)[0].startswith(cause)
    assert cause in opened(owner)


@pytest.mark.parametrize(
    ("signed_at", "cause"), [(lambda now: now * 1000, "milliseconds"), (lambda _: 10**17, "years")]
)
def test_an_outlandish_time_is_explained(shop, owner, signed_at, cause):
    now = int(sale()["headers"]["webhook-timestamp"])
    headers = standard_webhooks.signed_headers(SecretStr(SAVED), "evt-1", signed_at(now), b"{}")
    shop.hook({"data": b"{}", "headers": headers})

    assert cause in causes(owner)[0]


def test_a_previous_secret_and_another_connections_are_recognised(shop, owner):
    other = shop.connect("other", "standard")["secret"]
    correct(shop)
    refuse(shop, sale(secret=SAVED), sale(secret=other))

    by_other, by_previous = causes(owner)

    assert by_other == "It matches the secret of another connection, other."
    assert by_previous.startswith("It matches the previous secret, which ended on")


def test_another_tenants_secret_is_not_recognised(make_shop, shop, owner):
    refuse(shop, sale(secret=make_shop().connect("other", "standard")["secret"]))

    assert causes(owner)[0].startswith("The secret is wrong")


def test_the_address_that_twilio_signed_for_is_named(shop, owner, installation, twilio_api):
    url = twilio_api.attach(shop)["url"]
    path = f"/hooks/{shop.slug}/sms"
    wrong = [
        f"{url}/",
        url.replace("http:", "https:"),
        url.replace(f":{installation.port}", ":8443"),
        owner.origin + path,
        f"https://{shop.slug}.localhost{path}",
    ]
    for address in reversed(wrong):
        assert shop.hook(signing.by_twilio(address, SMS), "sms").status_code == 401

    told = causes(owner, "/console/connections/sms")

    assert told == [f"It was signed for another address: {address}" for address in wrong]


def test_the_work_of_explaining_is_bounded(shop, owner, monkeypatch):
    refuse(shop, signing.standard("evt-1", b"x" * 100_000, REAL))
    assert causes(owner) == ["Open the attempt to see the likely cause."]
    page = opened(owner)
    assert "The secret is wrong" in page
    assert len(page.response.text) < 50_000

    monkeypatch.setattr(diagnosis, "CPU_SECONDS", -1)
    [attempt] = shop.all("/attempts")
    with shop.scope():
        cause = diagnosis.Diagnosis(connection_store.get("pay")).cause(find("pay", attempt["id"]))
    assert cause.text.startswith("Not examined")


def test_evidence_is_text_and_holds_no_secret_even_if_the_sender_sent_one(shop, owner):
    secret = shop.post("/connections/pay/rotate")["secret"]
    body = f"<script>{secret}</script>".encode() + b"\xff"
    shop.hook({"data": body, "headers": {"webhook-signature": secret}}, suffix=f"?key={secret}")

    page = opened(owner)

    assert page.texts("pre")[1] == "<script>whsec_••••••••=</script>\\xff"
    assert secret[6:-1] not in page.response.text


def test_an_attempt_is_found_only_under_its_own_tenant_and_connection(shop, owner, neighbour):
    shop.connect("other", "standard")
    refuse(shop, sale())
    ours, theirs = (tenant.all("/attempts")[0]["id"] for tenant in (shop, neighbour))

    assert owner.get(f"{PAY}/attempts/{theirs}").status == 404
    assert owner.get(f"/console/connections/other/attempts/{ours}").status == 404


def test_polling_answers_with_nothing_until_something_has_come(shop, owner):
    poll = owner.get(PAY).html.select_one("#pulse")["hx-get"]
    assert owner.get(poll).status == 204

    refuse(shop, sale())
    answer = owner.get(poll)

    assert "The secret is wrong" in answer
    assert owner.get(answer.html.select_one("#pulse")["hx-get"]).status == 204


def test_attempts_are_paged_and_can_be_picked_by_verdict(shop, owner):
    refuse(shop, sale())
    shop.hook(sale(secret=SAVED))
    add_junk(shop, 60)

    assert len(owner.get(f"{PAY}/attempts").follow("Next").texts(".attempt")) == 12
    assert len(owner.get(f"{PAY}/attempts?verdict=accepted").texts(".attempt")) == 1


def test_a_refused_payment_is_applied_once_however_often_it_is_checked(shop, owner, installation):
    refuse(shop, sale())
    page = owner.get(f"{PAY}/settings").submit("Save", secret=REAL, overlap="0")
    assert "It matches the secret that is saved now." in page
    url, fields = page.filled(CHECK_AGAIN)

    at_once([lambda: owner.request("POST", url, data=fields)] * 6)

    assert "No further attempt passes" in page.submit(CHECK_AGAIN)
    assert (shop.settled("pay:evt-1")["attempts"], shop.in_stock()) == (1, 4)
    assert verdict(shop.hook(sale())) == (200, "duplicate")
    drill = installation.json("drill", f"--tenant={shop.slug}")
    assert (drill["ok"], drill["debits"], drill["inbox_lines"]) == (True, 1, 1)
    assert shop.event("pay:evt-1")["attempts"] == 3


def test_the_providers_retries_before_and_during_a_check_are_duplicates(shop, owner):
    refuse(shop, sale(1), sale(1), sale(2))
    correct(shop)
    assert verdict(shop.hook(sale(1))) == (200, "accepted")
    page = owner.get(PAY)

    at_once([lambda: page.submit(CHECK_AGAIN), *[lambda: shop.hook(sale(2))] * 4])

    assert [shop.settled(f"pay:evt-{number}")["attempts"] for number in (1, 2)] == [3, 5]
    assert shop.in_stock() == 3


def test_the_window_is_judged_by_when_an_attempt_came_and_that_time_is_kept(shop, owner):
    hour = 3600
    refuse(shop, sale(1, age=hour), sale(2, age=hour + 420), sale(3))
    shop.sql("UPDATE attempts SET received_at = received_at - interval '1 hour' WHERE {mine}")
    correct(shop)

    page = owner.get(PAY).submit(CHECK_AGAIN)

    assert [event["id"] for event in shop.all("/events")] == ["pay:evt-1"]
    assert "Attempts let in: 1. New events among them: 1." in page
    assert "Clock off by 7 minutes" in page
    [evidence] = shop.all("/attempts", event_id="pay:evt-1")
    assert evidence["received_at"] == shop.all("/attempts")[0]["received_at"]


def test_the_evidence_outlives_the_refused_attempt(shop, owner):
    refuse(shop, sale())
    correct(shop)
    owner.get(PAY).submit(CHECK_AGAIN)

    shop.sql("DELETE FROM attempts WHERE {mine} AND verdict = 'bad_signature'")

    assert "It was refused when it came, and let in on" in opened(owner)


def test_a_retired_secret_vouches_for_nothing(shop, owner):
    correct(shop)
    refuse(shop, sale(secret=SAVED))

    assert "No further attempt passes" in owner.get(PAY).submit(CHECK_AGAIN)
    assert shop.all("/events") == []


def test_a_secret_that_is_retired_during_a_check_lets_nothing_in(shop, monkeypatch):
    refuse(shop, sale())
    correct(shop)
    verify = intake.verify

    def verify_and_rotate(*arguments):
        shop.post("/connections/pay/rotate", grace_seconds=0)
        return verify(*arguments)

    monkeypatch.setattr(intake, "verify", verify_and_rotate)
    with shop.scope(), pytest.raises(Conflict):
        recheck.run("pay")

    assert shop.sql("SELECT rechecked_at FROM attempts WHERE {mine}") == [(None,)]


def test_a_payment_that_was_cancelled_meanwhile_delivers_nothing(shop, owner):
    cancel = {"type": "payment.cancelled", "data": {"transaction_id": "tx-1"}}
    refuse(shop, sale(), signing.standard("evt-2", cancel, REAL))
    correct(shop)

    owner.get(PAY).submit(CHECK_AGAIN)

    shop.drain()
    assert (shop.payment("tx-1")[0], shop.in_stock()) == ("cancelled", 5)


def test_thousands_of_junk_attempts_hide_no_real_one(shop, owner):
    refuse(shop, sale(1))
    add_junk(shop, 3000)
    add_junk(shop, 10, "x" * 1_000_000)
    refuse(shop, sale(2))
    add_junk(shop, 3000)
    correct(shop)

    page = owner.get(PAY).submit(CHECK_AGAIN)
    while "Check the older ones" in page:
        page = page.submit("Check the older ones")

    shop.drain()
    assert shop.in_stock() == 3


@pytest.mark.parametrize(("limit", "value"), [("MAX_LET_IN", 1), ("SEARCH_SECONDS", 0)])
def test_a_check_that_reached_its_limit_can_be_continued(shop, owner, monkeypatch, limit, value):
    refuse(shop, sale(1), sale(2), sale(3))
    correct(shop)
    monkeypatch.setattr(recheck, limit, value)
    with shop.scope():
        first = recheck.run("pay")
        db.session.commit()
    assert [event["id"] for event in shop.all("/events")] == ["pay:evt-3"]

    monkeypatch.undo()
    page = owner.get(f"{PAY}?stopped_at={first.stopped_at}").submit("Check the older ones")

    assert "Attempts let in: 2." in page
    assert "Check the older ones" not in page


def test_refusals_that_were_not_kept_are_owned_up_to(shop, owner):
    refuse(shop, sale(1))
    assert "not kept" not in owner.get(PAY)
    shop.sql("UPDATE refusal_counts SET bytes = 64 * 1024 * 1024 WHERE {mine}")

    refuse(shop, sale(2), sale(3))

    assert "2 refused requests of the last 30 days were over the daily limit" in owner.get(PAY)
