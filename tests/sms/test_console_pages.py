"""Staff set SMS up: numbers, routes, sender names, limits, settings and auto-replies."""

from datetime import UTC, datetime

import pytest

from tests.support.shop import ANNA, BEN, OUR_NUMBER, THEIR_NUMBER
from tests.support.texting import SUPPORT_LINE, review
from tests.support.visitors import customer, staff
from tests.support.waiting import at_once, eventually

NUMBERS = "/console/sms/numbers"


@pytest.fixture
def owner(shop):
    return staff(shop)


@pytest.fixture
def anna(sms):
    return customer(sms.shop)


def actions(shop, like):
    sql = "SELECT action FROM activity WHERE {mine} AND action LIKE %s ORDER BY seq"
    return [action for (action,) in shop.sql(sql, f"{like}%")]


def test_a_number_is_read_as_typed_and_is_the_shops_or_a_customers(sms, owner):
    page = owner.get(NUMBERS)

    for typed, email in (("535 123 456", ""), ("0048 (500) 900-100", ANNA.upper()), ("7255", "")):
        assert page.submit("Add the number", number=typed, customer=email).status == 200

    assert owner.get(NUMBERS).texts("table:first-of-type tbody tr")[:5] == [
        f"{SUPPORT_LINE} The shop sms",
        "+48535123456 The shop sms",
        "7255 The shop sms",
        f"{OUR_NUMBER} {ANNA} sms",
        f"+48500900100 {ANNA} sms",
    ]
    assert owner.get(f"{NUMBERS}?q=500 900").texts("td.nowrap") == ["+48500900100"]
    assert sms.carrier.hook_url in owner.get(f"{NUMBERS}/7255").response.text


def test_a_number_that_cannot_be_added_is_named_and_stays_typed(sms, owner):
    page = owner.get(NUMBERS)

    for fields, name, why in (
        ({"number": "call me"}, "number", "with its country code"),
        ({"number": "5351234567"}, "number", "with its country code"),
        ({"number": "+1 202 555 0100"}, "number", "has already been added"),
        ({"number": "+48500900100", "customer": BEN}, "customer", "No customer has this address"),
    ):
        refused = page.submit("Add the number", **fields)
        assert why in refused.fault(name)
        assert (refused.status, refused.typed("number")) == (422, fields["number"])

    assert sms.shop.sql("SELECT count(*) FROM numbers WHERE {mine}") == [(2,)]


def test_who_has_a_number_pays_for_it_from_then_on(sms, owner):
    shop, address = sms.shop, f"{NUMBERS}/{OUR_NUMBER}"
    shop.post("/rates", direction="in", prefix="+", price="0.25")
    shop.top_up("5", BEN)
    sms.receive("for Anna")

    owner.get(address).submit("Give the number", customer=BEN)
    sms.receive("for Ben")
    assert sms.attempt().status_code == 422
    owner.get(address).submit("Take it back")
    sms.receive("for the agents")

    assert (shop.wallet(ANNA)[0], shop.wallet(BEN)[0]) == (9.75, 4.75)
    assert actions(shop, "number.") == ["number.given", "number.taken_back"]


def test_a_removed_number_keeps_its_messages_and_sends_none_that_waited(sms, owner):
    sms.hold_back()
    waiting = sms.queue()

    owner.get(f"{NUMBERS}/{OUR_NUMBER}").submit("Remove the number")
    sms.resume_routes()

    sms.reaches("failed", waiting)
    assert (sms.carrier.sent, sms.shop.wallet()) == ([], (10, 0))
    assert owner.get(f"{NUMBERS}/{OUR_NUMBER}").status == 404
    assert OUR_NUMBER in owner.get("/console/sms/messages")


@pytest.mark.parametrize(
    ("button", "fields"), [("Give the number", {"customer": ANNA}), ("Remove the number", {})]
)
def test_what_the_shop_had_waiting_does_not_leave_a_number_that_it_gave_up(
    sms, owner, button, fields
):
    sms.hold_back()
    owner.get("/console/sms/replies").submit("Add the reply", keyword="help", text="Call us")
    sms.receive("help", to=SUPPORT_LINE)
    [waiting] = sms.shop.all("/messages", direction="out")

    owner.get(f"{NUMBERS}/{SUPPORT_LINE}").submit(button, **fields)
    sms.resume_routes()

    eventually(lambda: sms.message(waiting["id"])["status"] != "queued")
    assert (sms.message(waiting["id"])["status"], sms.carrier.sent) == ("failed", [])


def test_a_number_stays_its_owners_until_what_came_for_them_is_settled(sms, owner):
    shop, page = sms.shop, owner.get(f"{NUMBERS}/{OUR_NUMBER}")
    shop.top_up("5", BEN)
    shop.sql("UPDATE connections SET paused = true WHERE {mine} AND name = 'sms'")
    shop.hook(sms.carrier.inbound(THEIR_NUMBER, OUR_NUMBER, "for Anna"), "sms")

    assert "still waiting" in page.submit("Give the number", customer=BEN)
    assert "still waiting" in page.submit("Take it back")
    assert "still waiting" in page.submit("Remove the number")

    shop.sql("UPDATE connections SET paused = false WHERE {mine}")
    shop.sql("UPDATE events SET due_at = now() WHERE {mine} AND status = 'pending'")
    sms.receive("for Anna too")
    theirs = "SELECT customer_id FROM messages WHERE {mine}"
    eventually(lambda: shop.sql(theirs) == [(sms.customer,)] * 2)
    page.submit("Give the number", customer=BEN)
    assert actions(shop, "number.") == ["number.given"]


def test_the_list_of_messages_prices_what_was_billed_or_is_held(sms, owner):
    sms.report(sms.send(), "failed")
    billed = sms.send()
    sms.report(billed, "sent"), sms.report(billed, "undelivered")
    sms.hold_back()
    sms.queue()

    assert sms.debits() == [1]
    cells = owner.get("/console/sms/messages").texts("tbody td.num")
    assert [cell.partition("1 segment")[0].strip() for cell in cells] == [
        "PLN 1.00 held",
        "PLN 1.00",
        "No charge",
    ]


def test_a_routes_pace_is_set_and_its_queue_is_counted(sms, owner):
    sms.hold_back()
    sms.queue(), sms.queue()
    page = owner.get(NUMBERS).follow("sms")

    assert "from 1 to 1000" in page.submit("Save", per_second="0").fault("per_second")
    assert page.submit("Save", per_second="3").texts("tbody tr")[-1] == "sms 3 2"


@pytest.mark.parametrize(
    ("cause", "words"), [("credit", "has no credit"), ("credentials", "refuses your credentials")]
)
def test_a_provider_that_refuses_the_account_is_shown_until_a_try_gets_through(
    sms, owner, cause, words
):
    sms.carrier.otherwise = cause
    waiting, finance = sms.queue(), staff(sms.shop, "finance")
    eventually(lambda: words in owner.get(NUMBERS))
    sms.shop.sql("UPDATE routes SET next_send_at = now() + interval '1 day' WHERE {mine}")
    dashboard = finance.get("/console/")
    assert words in dashboard
    assert "1 message waits." in dashboard

    sms.carrier.otherwise = "accept"
    assert dashboard.submit("Try now").path == "/console/"

    sms.reaches("sent", waiting)
    assert "held up" not in owner.get("/console/").text + owner.get(NUMBERS).text


def ask_for(visitor, name):
    visitor.post("/account/sms/settings/names", name=name, purpose="Offers for <b>guests</b>")


def test_a_name_can_be_sent_under_only_while_it_is_approved(sms, owner, anna):
    ask_for(anna, "Cafe Anna")
    assert sms.attempt(**{"from": "Cafe Anna"}).status_code == 422
    page = owner.get("/console/").follow("1 sender name waits").follow("Cafe Anna")
    assert "Offers for <b>guests</b>" in page

    at_once([lambda: page.submit("Approve")] * 3)
    assert sms.send(**{"from": "Cafe Anna"}).sender == "Cafe Anna"
    assert "waits for approval" not in owner.get("/console/")

    owner.get(page.url).submit("Revoke", reason="Guests complained.")
    assert sms.attempt(**{"from": "Cafe Anna"}).status_code == 422
    assert actions(sms.shop, "sender_name.revoked") == ["sender_name.revoked"]
    assert actions(sms.shop, "sender_name.approved") == ["sender_name.approved"]


def test_a_name_like_anothers_is_pointed_out_and_its_refusal_needs_a_reason(sms, owner, anna):
    ask_for(customer(sms.shop, BEN), "My Bank")
    ask_for(anna, "MYBANK")
    page = owner.get("/console/sms/names").follow("MYBANK")
    assert f"or has asked for it: {BEN}" in page

    assert page.submit("Reject", reason=" ").fault("reason") == "Fill this in."
    page.submit("Reject", reason="You are no bank.")

    assert "You are no bank." in anna.get("/account/sms/settings")
    assert sms.attempt(**{"from": "MYBANK"}).status_code == 422


def test_a_customers_daily_limit_is_changed_lifted_and_restored(sms, owner, anna):
    def goes_out():
        before = len(sms.shop.all("/messages"))
        page = review(anna, THEIR_NUMBER)
        if "Send for" in page:
            page.submit("Send for")
        return len(sms.shop.all("/messages")) > before

    def account():
        return owner.get(f"/console/customers/{sms.customer}")

    owner.get("/console/sms/settings").submit("Save", sms_daily_cap="1")
    assert [goes_out(), goes_out()] == [True, False]

    assert account().submit("Set the limit", sms_daily_cap="-2").fault("sms_daily_cap")
    assert "They can send 2 messages" in account().submit("Set the limit", sms_daily_cap="2")
    assert [goes_out(), goes_out()] == [True, False]

    assert "no daily limit" in account().submit("Lift the limit")
    assert goes_out()

    assert "They can send 1 message in" in account().submit("Restore the limit")
    assert not goes_out()
    assert actions(sms.shop, "customer.sms") == ["customer.sms_cap_set"] * 3


def test_the_settings_decide_how_numbers_are_read_and_when_a_new_sender_is_warned(sms, owner):
    shop, page = sms.shop, owner.get("/console/sms/settings")
    assert page.texts("option")[0] == "That of the currency: Poland"
    refused = page.submit("Save", auto_reply_cooldown_minutes="0", warn_below="lots")
    assert refused.fault("auto_reply_cooldown_minutes")
    assert "“lots” is not an amount" in refused.fault("warn_below")

    page.submit("Save", phone_country="US", warn_below="2,50")

    assert sms.send(to="(202) 555-0143").to == THEIR_NUMBER
    shop.top_up("5", BEN)
    owner.get(NUMBERS).submit("Add the number", number="202 555 0177", customer=BEN)
    warned = "SELECT email, warn_below FROM customers WHERE {mine} ORDER BY 1"
    assert shop.sql(warned) == [(ANNA, 10), (BEN, 2.5)]


def test_a_keyword_is_answered_as_it_was_last_saved(sms, owner):
    def answers(sender):
        sms.receive("pomoc!", sender, SUPPORT_LINE)
        return [message["text"] for message in sms.shop.all("/messages", direction="out")]

    page = owner.get("/console/sms/replies")
    at_once([lambda: page.submit("Add the reply", keyword=" Pomóc ", text="First")] * 3)
    assert answers("+12025550151") == ["First"]

    reply = owner.get(page.url).follow("POMOC")
    reply.submit("Save", text="Second")
    assert sorted(answers("+12025550152")) == ["First", "Second"]

    for fields, name, why in (
        ({"keyword": "POMOC", "text": "Other"}, "keyword", "already a reply"),
        ({"keyword": "İptal", "text": "Bye"}, "keyword", "kept for opting out"),
        ({"keyword": "?!", "text": "What"}, "keyword", "needs a letter"),
        ({"keyword": "long", "text": "ż" * 700}, "text", "takes 11 segments"),
    ):
        assert why in page.submit("Add the reply", **fields).fault(name)

    assert "No keywords yet" in reply.submit("Remove the reply")
    assert len(answers("+12025550153")) == 2


def test_the_reply_outside_office_hours_goes_only_then(sms, owner):
    def is_answered(sender):
        sms.receive("Anybody there?", sender, SUPPORT_LINE)
        return any(
            message["to"] == sender for message in sms.shop.all("/messages", direction="out")
        )

    page = owner.get("/console/sms/office-hours")
    assert "never be sent" in page.submit("Save", text="Closed").fault("text")
    assert "both times" in page.submit("Save", opens_1="9").fault("closes_1")
    assert "time of day" in page.submit("Save", opens_1="9", closes_1="24:30").fault("closes_1")

    far = (datetime.now(UTC).isoweekday() + 2) % 7 + 1
    page.submit("Save", text="Closed", **{f"opens_{far}": "9.30", f"closes_{far}": "17"})
    assert sms.shop.sql("SELECT office_hours FROM shops WHERE {mine}") == [
        ({str(far): ["09:30", "17:00"]},)
    ]
    assert is_answered("+12025550151")

    always = {f"{end}_{day}": "00:00" for end in ("opens", "closes") for day in range(1, 8)}
    assert "Closed" in owner.get(page.url).submit("Save", **always)
    assert not is_answered("+12025550152")
