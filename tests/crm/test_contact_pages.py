from urllib.parse import quote

import pytest

from tests.support.shop import ANNA, BEN, OUR_NUMBER, THEIR_NUMBER, unique
from tests.support.visitors import staff, stranger
from tests.support.waiting import eventually


def receive(shop, text, sender=THEIR_NUMBER):
    sms = {"message_id": unique(), "from": sender, "to": OUR_NUMBER, "text": text}
    return shop.settled(shop.send(shop.notification("sms.received", **sms)))


def wait_for_entries(shop, count):
    eventually(lambda: len(shop.all("/timeline")) == count)


def page_of(visitor, contact):
    return visitor.get(f"/console/contacts/{quote(contact)}")


def test_the_timeline_tells_each_event_once_and_the_newest_first(shop):
    shop.top_up("10")
    sale = shop.settled(shop.buy("tx-1"))
    shop.settled(shop.buy("tx-1")), shop.settled(shop.buy("tx-2", email=BEN))
    stranger(shop).post("/contact", email=ANNA, text="<b>Where</b> is it?")
    wait_for_entries(shop, 4)

    page = page_of(staff(shop, "agent"), ANNA)

    asked, bought, topped_up = page.texts("#timeline li")
    assert asked.startswith(f"Message from {ANNA}. <b>Where</b> is it?")
    assert "Bought 1 × Card" in bought
    assert topped_up.startswith("Top-up of PLN 10.00 received.")
    assert page.texts("#wallets li") == ["Wallet PLN 10.00"]
    assert len(page.texts("#orders li")) == 1
    assert f"/console/events/{sale['id']}" in page.response.text
    assert "CODE-" not in page.response.text


def test_the_timeline_is_told_in_the_readers_language_and_a_webhook_gets_no_phrase(shop, crm):
    crm.attach(shop)
    shop.top_up("10")
    wait_for_entries(shop, 1)

    [entry] = staff(shop).get(f"/console/contacts/{ANNA}?lang=pl").texts("#timeline li")

    assert ("10,00 zł" in entry, "Top-up" in entry) == (True, False)
    assert set(eventually(lambda: crm.calls)[0].document) == {"type", "timestamp", "data"}


def test_the_order_the_customer_and_the_event_lead_to_the_contact(shop):
    sale = shop.settled(shop.buy("tx-1"))
    wait_for_entries(shop, 1)
    [order], [wallet], finance = shop.all("/orders"), shop.all("/customers"), staff(shop, "finance")

    for path in (f"orders/{order['id']}", f"customers/{wallet['id']}", f"events/{sale['id']}"):
        assert finance.get(f"/console/{path}").follow("Timeline").texts("h1") == [ANNA]


@pytest.mark.parametrize("is_a_customers", [False, True])
def test_an_sms_shows_its_text_unless_the_number_is_a_customers(shop, is_a_customers):
    owner = {"customer": shop.post("/customers", email=ANNA)["id"]} if is_a_customers else {}
    shop.post("/numbers", number=OUR_NUMBER, connection="pay", **owner)
    receive(shop, "Between us"), receive(shop, "STOP")
    wait_for_entries(shop, 2)

    page = page_of(staff(shop, "agent"), THEIR_NUMBER)

    assert f"SMS from {THEIR_NUMBER} to {OUR_NUMBER}." in page
    assert ["Between us" in page, "Thread" in page, "have opted out" in page] == [
        not is_a_customers
    ] * 3


def test_a_number_and_the_customer_it_was_linked_to_lead_to_each_other(shop):
    wallet = shop.post("/customers", email=ANNA)["id"]
    shop.post("/numbers", number=OUR_NUMBER, connection="pay")
    receive(shop, "Hello")
    shop.sql("UPDATE threads SET linked_customer_id = %s WHERE {mine}", wallet)

    page = page_of(staff(shop, "agent"), THEIR_NUMBER).follow(ANNA)

    assert (page.texts("#linked li"), page.texts("#timeline li")) == ([THEIR_NUMBER], [])


def test_a_contact_is_found_as_people_type_it(shop):
    shop.post("/numbers", number=OUR_NUMBER, connection="pay")
    shop.post("/customers", email=BEN)
    shop.top_up("10"), receive(shop, "Merhaba", "+905320000001"), receive(shop, "Hi", "A/B Bank?")
    shop.top_up("20")
    wait_for_entries(shop, 4)
    agent = staff(shop, "agent")

    for typed, found in {
        "": [ANNA, "A/B Bank?", "+905320000001"],
        " Anna@Example.com ": [ANNA],
        "example.com": [ANNA, BEN],
        "0 (532) 000 00 01": ["+905320000001"],
        "0090 532 000-00-01": ["+905320000001"],
        "bank": ["A/B Bank?"],
        "%": [],
    }.items():
        assert agent.get("/console/contacts", params={"q": typed}).texts("td a") == found, typed
    assert agent.get("/console/contacts").follow("Bank").texts("h1") == ["A/B Bank?"]


def test_another_shops_contact_is_not_found(make_shop):
    make_shop().top_up("10", BEN)

    assert page_of(staff(make_shop()), BEN).status == 404
