from tests.support.buying import bought, order_id
from tests.support.shop import ANNA, unique
from tests.support.smtp import all_sent
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once


def test_the_owner_types_limits_and_empties_them(shop):
    owner = staff(shop)
    form = owner.get("/console/settings/limits")

    refused = form.submit("Save", first_purchase="1 000,50 zł", daily_per_ip="much")
    assert refused.fault("daily_per_ip")
    assert refused.typed("first_purchase") == "1 000,50 zł"
    saved = form.submit("Save", first_purchase="1 000,50 zł", daily_per_email="0")
    assert [limit for limit in shop.get("/limits").values() if limit] == ["1000.50", "0.00"]
    assert "First purchase: PLN 1,000.50." in owner.get("/console/activity")

    saved.submit("Save", first_purchase=" ", daily_per_email="")
    assert not any(shop.get("/limits").values())


def test_finance_sees_why_and_releases_once(shop):
    shop.set_limits(daily_per_email="60")
    shop.top_up("20", "anna+old@example.com")
    page, finance = bought(shop, stranger(shop)), staff(shop, "finance")

    queue = finance.get("/console").follow("1 payment waits for review")
    assert "PLN 70.00 in 24 hours from this e-mail address. The limit is PLN 60.00." in queue
    for words in ("1 × Card", "127.0.0.1", "PLN 20.00 in all", "anna+old@example.com"):
        assert words in queue
    assert queue.follow("Refund").status == 200
    answers = at_once([lambda: queue.submit("Release")] * 4)

    assert all("The payment is released." in answer for answer in answers)
    assert "CODE-1" in page.visitor.get(page.url)
    assert "finance@example.com" in finance.get("/console/reviews/ended")
    assert staff(shop).get("/console/activity").text.count("Released the payment") == 1


def test_a_second_person_hears_that_it_is_released_already(shop):
    shop.set_limits(first_purchase="0")
    shop.top_up("20")
    queue = staff(shop).get("/console/reviews")
    shop.release(shop.all("/reviews")[0])

    assert "released already" in queue.submit("Release")
    assert "API key" in queue.visitor.get("/console/activity")


def test_the_buyer_and_the_agent_read_of_a_check_and_never_of_stock_or_a_limit(shop):
    shop.set_limits(first_purchase="12.34")
    anna, agent = customer(shop), staff(shop, "agent")

    page = bought(shop, anna)

    assert "Your payment is being checked" in page
    thread = f"/console/inbox/{shop.all('/threads')[0]['id']}"
    paths = (f"/console/orders/{order_id(page)}", "/console/orders", thread)
    for shown in (anna.get("/account"), *map(agent.get, (*paths, f"/console/contacts/{ANNA}"))):
        assert "Being checked" in shown
        assert "for stock" not in shown
    for shown in (page, anna.get("/account")):
        assert not any(word in shown for word in ("stock", "limit", "12.34", "CODE-"))


def test_a_guests_money_in_review_cannot_be_collected_into_an_account(shop):
    shop.set_limits(first_purchase="0")
    page = bought(shop, stranger(shop))
    shop.post(f"/orders/{order_id(page)}/cancel", unique())
    anna = customer(shop)

    assert "can be spent once the payment has been checked" in page.visitor.get(page.url)
    anna.post("/account/collect")
    assert shop.try_order(pay_with="wallet").status_code == 402

    shop.release(shop.all("/reviews")[0])
    anna.get("/account").submit("Move it to my wallet")
    assert shop.try_order(pay_with="wallet").status_code == 201


def test_the_owners_mail_leads_to_the_queue(shop):
    owner = staff(shop)
    shop.set_limits(first_purchase="0")
    shop.top_up("20")
    all_sent(shop)

    letter = owner.get("/console/mail").follow("Waiting reviews")

    assert "/console/reviews" in letter.response.text
