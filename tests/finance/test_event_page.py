import pytest

from tests.support.shop import ANNA, OUR_NUMBER, THEIR_NUMBER
from tests.support.visitors import staff
from tests.support.waiting import eventually
from tests.support.watching import event_page


def test_an_agent_sees_all_that_an_event_did_but_no_code_and_no_signature(shop, crm):
    crm.attach(shop)
    signed = shop.success("tx-1", sku="card", email=ANNA)
    event_id = shop.send(signed)
    for _ in range(7):
        shop.hook(signed)
    eventually(lambda: shop.sql("SELECT FROM outbox WHERE {mine} AND status = 'sent'")[1:])

    page = event_page(staff(shop, "agent"), event_id)

    assert page.texts("h2")[:5] == ["Attempts", "Ledger", "Delivery", "Inbox line", "CRM writes"]
    assert "It came 8 times. Duplicate × 7" in page
    assert page.texts("#ledger td:first-child span:first-child") == ["Payment", "Purchase"]
    assert "1 × Card" in page.texts("#delivery")[0]
    assert page.texts("#writes li .row .row") == ["Built-in timeline Written", "Webhook Written"]
    assert page.follow("Open the thread").status == page.follow("Order ").status == 200
    for hidden in ("CODE-", signed["headers"]["webhook-signature"][3:], crm.url, "/attempts/"):
        assert hidden not in page.response.text


def test_a_conflict_shows_its_incident_which_leads_back_to_the_event(shop):
    shop.settled(shop.buy("tx-1", key="evt-1"))
    shop.hook(shop.success("tx-1", "49.00", key="evt-1", sku="card", email=ANNA))

    page = staff(shop, "finance").get("/console/incidents").follow("pay:evt-1")

    assert "Conflict × 1" in page
    assert "two different facts Needs a person" in page.texts("#incidents")[0]


def test_an_event_leads_to_its_payment_and_has_the_time_that_the_lists_show(shop):
    shop.settled(shop.buy("tx-1")), shop.settled(shop.buy("tx-2", key="evt-2"))
    shop.sql("UPDATE shops SET time_zone = 'Europe/Istanbul' WHERE {mine}")
    shop.sql("UPDATE events SET received_at = '2026-01-05 10:00Z' WHERE {mine}")

    page = event_page(staff(shop, "finance"), "pay:evt-2")

    assert "13:00:00 2026-01-05 10:00:00 UTC" in page.texts("#summary")[0]
    assert page.follow("Payment ").texts("#timeline h3") == ["pay:evt-2"]
    assert "/payments/" not in event_page(staff(shop, "agent"), "pay:evt-2").response.text


def test_an_event_that_a_pause_holds_up_says_so(shop):
    finance, paused = staff(shop, "finance"), "Its connection is paused"
    done = shop.settled(shop.buy("tx-1"))["id"]

    with shop.paused():
        refund = shop.refund("tx-1", "1.00")
        assert [paused in event_page(finance, event_id) for event_id in (done, refund)] == [
            False,
            True,
        ]
        payment = event_page(finance, refund).follow("Payment ")
        assert paused in payment.submit(f"Re-push: {refund}")

    assert paused not in event_page(finance, refund)


@pytest.mark.parametrize("is_a_customers", [False, True])
def test_an_sms_shows_its_text_and_leads_to_its_thread(shop, is_a_customers):
    owner = {"customer": shop.post("/customers", email=ANNA)["id"]} if is_a_customers else {}
    shop.post("/numbers", number=OUR_NUMBER, connection="pay", **owner)
    sms = {"message_id": "m-1", "from": THEIR_NUMBER, "to": OUR_NUMBER, "text": "<b>Hello</b>"}
    event = shop.settled(shop.send(shop.notification("sms.received", **sms)))

    page = event_page(staff(shop, "agent"), event["id"])

    assert f"SMS Received Sender {THEIR_NUMBER} Recipient {OUR_NUMBER}" in page
    assert ["<b>Hello</b>" in shown for shown in (page, page.follow("Open the thread"))] == [
        True
    ] * 2


@pytest.mark.parametrize("key", ["a/b", "a?b#c%20 d", "a//b", "a/", "a/../b", "a/."])
def test_any_event_id_is_reached_by_its_link(shop, key):
    event = shop.settled(shop.buy("tx-1", key=key))
    [order] = shop.all("/orders")

    page = staff(shop).get(f"/console/orders/{order['id']}").follow(event["id"])

    assert page.texts("#summary code") == [event["id"]]
