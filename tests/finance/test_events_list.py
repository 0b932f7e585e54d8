"""The events page, the timelines and the repeat counter, as finance uses them."""

from html import unescape

import pytest

from services.drills import replay_drill
from tests.support import signing
from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER
from tests.support.visitors import staff
from tests.support.waiting import eventually
from tests.support.watching import event_page

POLL = {"HX-Request": "true"}
WARNING = "notified more than twice"


def listed(visitor, **query):
    page = visitor.get("/console/events", params=query)
    columns = (
        page.texts(f"#arrivals td:{column}") for column in ("first-child > a", "nth-child(3)")
    )
    return list(zip(*columns, strict=True))


def sale(shop, times=1, key="evt-1", **data):
    signed = shop.success(f"tx-{key}", key=key, sku="card", email=ANNA, **data)
    shop.settled(shop.send(signed))
    for _ in range(times - 1):
        shop.hook(signed)
    return signed


def test_arrivals_are_listed_newest_first_and_each_filter_narrows_them(shop):
    shop.connect("other", "standard")
    sale(shop, times=2)
    shop.hook(signing.standard("evt-2", {"type": "customer.updated"}))
    shop.hook(signing.standard("evt-3", {}, signing.OTHER_SECRET), "other")
    shop.post("/refunds", "key-1", order=shop.all("/orders")[0]["id"], to="wallet", amount="1")
    shop.sql(
        "UPDATE attempts SET received_at = %s WHERE {mine} AND verdict = 'accepted'",
        "2020-01-05 10:00Z",
    )
    owner = staff(shop)
    own, refused, ignored, again, first = (
        ("api:tenant:key-1", "Our own"),
        ("A request without an event", "Bad signature"),
        ("pay:evt-2", "Ignored"),
        ("pay:evt-1", "Duplicate"),
        ("pay:evt-1", "Accepted"),
    )

    assert listed(owner) == [own, refused, ignored, again, first]
    assert listed(owner, verdict="duplicate") == [again]
    assert listed(owner, connection="other") == [refused]
    assert listed(owner, status="ignored") == [ignored]
    assert listed(owner, event_id="pay:evt-1") == listed(owner, event_id=" evt-1") == [again, first]
    assert listed(owner, since="5.1.2020", until="5 Jan 2020") == [first]
    assert listed(owner, since="2020-01-05 10:00:01", connection="pay") == [ignored, again]


def test_the_list_answers_a_poll_only_when_there_is_news(shop):
    finance = staff(shop, "finance")
    pulse = finance.get("/console/events?verdict=duplicate").html.select_one("#pulse")["hx-get"]

    signed = sale(shop)
    assert finance.get(pulse, headers=POLL).status == 204
    shop.hook(signed)
    assert finance.get(pulse, headers=POLL).texts("td:nth-child(3)") == ["Duplicate"]


def test_finance_sees_each_body_without_secrets_and_an_agent_sees_none(shop):
    sale(shop, times=2, remark=f"<b>leaked</b> {signing.STANDARD_SECRET}")

    finance, agent = (event_page(staff(shop, role), "pay:evt-1") for role in ("finance", "agent"))

    assert ["<b>leaked</b> whsec_••••••••" in text for text in finance.texts("pre")] == [True, True]
    assert finance.text.count("Answered in") == agent.text.count("Answered in") == 2
    assert "leaked" not in agent.response.text
    assert "Re-push" not in agent


def test_a_billed_sms_has_its_debit_on_its_timeline(shop):
    customer = shop.post("/customers", email=ANNA)["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection="pay", customer=customer)
    shop.post("/rates", direction="in", prefix=THEIR_NUMBER[:2], price="0.045")
    sms = {"message_id": "m-1", "from": THEIR_NUMBER, "to": OUR_NUMBER, "text": "Hello"}
    event = shop.settled(shop.send(shop.notification("sms.received", **sms)))
    finance = staff(shop, "finance")

    assert "0.045" in event_page(finance, event["id"]).texts("#ledger")[0]
    assert finance.get("/console/ledger").texts("#rows td:nth-child(3)") == ["Received"]


def test_a_payments_timeline_has_its_events_in_order_and_codes_that_went_out_later(make_shop):
    shop = make_shop(stock=0)
    sale(shop)
    shop.add_codes("LATE-1")
    eventually(lambda: shop.all("/orders")[0]["status"] == "delivered")
    refund = shop.settled(shop.refund("tx-evt-1", "10.00"))

    page = staff(shop, "finance").get("/console/payments").follow("tx-evt-1")

    first, later, last = page.texts("#timeline h3")
    assert (first, later.partition(":")[0], last) == ("pay:evt-1", "system", refund["id"])
    steps = page.texts("#timeline h4")
    assert steps[:5] == ["Attempts", "Ledger", "Inbox line", "CRM writes", "Attempts"]
    assert steps.count("Delivery") == 1
    assert len(page.texts("#timeline pre")) == 2
    assert "LATE-1" not in page.response.text


def test_a_re_push_applies_a_failed_event_once_and_leaves_an_applied_one_alone(shop):
    with shop.paused():
        event_id = shop.buy("tx-1", key="a/b")
        shop.sql("UPDATE events SET status = 'failed' WHERE {mine}")
    finance = staff(shop, "finance")

    assert "queued again" in event_page(finance, event_id).submit("Re-push")
    assert shop.settled(event_id)["status"] == "settled"
    again = finance.get("/console/payments").follow("tx-1").submit("Re-push")

    assert "nothing was done again" in again
    assert again.path.startswith("/console/payments/")
    assert shop.ledger() == [("payment", 50), ("purchase", 50)]


def test_a_re_push_tries_a_failed_crm_write_again(shop, crm):
    crm.attach(shop)
    sale(shop)
    unsent = "SELECT FROM outbox WHERE {mine} AND status <> 'sent'"
    eventually(lambda: not shop.sql(unsent))
    shop.sql(
        "UPDATE outbox SET status = 'failed', last_error = 'x' WHERE {mine} AND destination_id > ''"
    )

    assert "CRM writes are queued again" in event_page(staff(shop), "pay:evt-1").submit("Re-push")
    eventually(lambda: not shop.sql(unsent))


@pytest.mark.parametrize("third", [{}, {"amount": "49.00"}], ids=["duplicate", "conflict"])
def test_the_third_notification_raises_the_warning_and_a_day_ends_it(shop, third):
    sale(shop, times=2), sale(shop, times=2, key="evt-2")
    finance = staff(shop, "finance")
    quiet = finance.get("/console/")
    pulse = unescape(quiet.html.select_one("#repeats")["hx-get"])
    assert (WARNING in quiet, finance.get(pulse, headers=POLL).status) == (False, 204)

    shop.hook(shop.success("tx-evt-1", key="evt-1", sku="card", email=ANNA, **third))
    shop.sql("UPDATE attempts SET answer_ms = 5210 WHERE {mine} AND verdict = 'accepted'")

    page = finance.get("/console/")
    assert f"1 event was {WARNING} This usually means that we answered late or wrongly" in page
    assert "pay:evt-1 × 3 · Our answer times: 5.2 s · " in page
    assert WARNING in finance.get(pulse, headers=POLL)
    assert page.follow("See the repeated").texts("td:first-child > a") == ["pay:evt-1"] * 3
    shop.sql("UPDATE repeated_events SET last_at = last_at - interval '24 hours' WHERE {mine}")
    assert WARNING not in finance.get("/console/")


def test_a_dismissal_ends_the_warning_for_all_but_hides_no_repeat_that_was_not_seen(shop):
    first, second = sale(shop, times=3), sale(shop, times=2, key="evt-2")
    finance, owner = staff(shop, "finance"), staff(shop)
    outdated = finance.get("/console/")
    shop.hook(second)

    page = outdated.submit("Dismiss")
    assert f"2 events were {WARNING}" in page
    assert WARNING not in page.submit("Dismiss")
    assert WARNING not in owner.get("/console/")
    assert "Dismissed the warning about repeats" in owner.get("/console/activity")

    shop.hook(first)
    page = owner.get("/console/")
    assert (f"1 event was {WARNING}" in page, "pay:evt-1 × 4" in page) == (True, True)


def test_drills_are_counted_and_marked_and_raise_no_warning(shop):
    sale(shop, times=2)
    for _ in range(2):
        with shop.scope():
            assert replay_drill.run("pay:evt-1", shop.installation.url).ok
    owner = staff(shop)

    assert WARNING not in owner.get("/console/")
    assert shop.event("pay:evt-1")["attempts"] == 4
    assert [verdict for _, verdict in listed(owner)] == [
        *["Duplicate Drill"] * 2,
        "Duplicate",
        "Accepted",
    ]
