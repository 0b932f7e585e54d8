from decimal import Decimal
from functools import partial

import pytest

from models import db
from services.events import incidents
from services.tables import table_reader
from tests.support.buying import (
    bought,
    check_out,
    fill_cart,
    order_id,
    publish_terms,
    wait_for_text,
)
from tests.support.shop import ANNA, BEN
from tests.support.smtp import all_sent
from tests.support.suppliers.direct_sales import set_sources
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once


def news_for(page):
    """What the open page gets when it next asks."""
    return page.visitor.get(page.html.find(id="live")["hx-get"], headers={"HX-Request": "true"})


def test_a_short_payment_says_what_is_missing(shop):
    page = check_out(stranger(shop))

    shop.settled(shop.pay("tx-1", "49.99", order=order_id(page)))

    assert "We have PLN 49.99, and PLN 0.01 is still missing" in page.visitor.get(page.url)


def test_a_payment_that_is_stored_but_not_settled_is_being_confirmed(shop):
    page = check_out(stranger(shop))

    with shop.paused():
        shop.pay("tx-1", order=order_id(page))
        assert "is being confirmed" in page.visitor.get(page.url)

    assert "Here is your code" in page.visitor.get(page.url)


def test_an_order_that_waits_for_stock_says_so_and_is_served(make_shop):
    shop = make_shop(stock=1)
    page = check_out(stranger(shop))
    shop.settled(shop.buy("tx-other", email=BEN))

    shop.settled(shop.pay("tx-1", order=order_id(page)))

    assert "Paid, and waiting for stock" in page.visitor.get(page.url)
    shop.add_codes("FRESH")
    assert wait_for_text(page, "Here is your code").texts(".code code") == ["FRESH"]


def test_a_late_payment_is_kept_for_whoever_confirms_the_address(shop):
    page = check_out(stranger(shop))
    shop.expire(order_id(page))
    assert "has expired" in page.visitor.get(page.url)
    shop.request("PATCH", "/products/card", json={"price": "60.00"})

    shop.settled(shop.pay("tx-1", order=order_id(page)))

    late = page.visitor.get(page.url)
    assert "came too late" in late
    assert "PLN 50.00 is kept for you" in late
    assert "Move it" not in customer(shop, BEN).get("/account")
    anna = customer(shop)
    at_once([partial(anna.get("/account").submit, "Move it to my wallet") for _ in range(4)])
    assert shop.wallet() == (50, 0)
    assert [wallet["balance"] for wallet in shop.all("/customers", guest="true")] == ["0.00"]


def test_the_waiting_page_is_sent_again_only_when_it_has_changed(shop):
    page = check_out(stranger(shop))
    poll = partial(
        page.visitor.get, page.html.find(id="live")["hx-get"], headers={"HX-Request": "true"}
    )
    assert poll().status == 204

    shop.settled(shop.pay("tx-1", order=order_id(page)))

    delivered = poll()
    assert "CODE-1" in delivered
    assert news_for(delivered).status == 204


def follows(page, change, words):
    """Assert that the open page's poll brings these words after the change, and then rests."""
    assert words not in page
    change()
    news = news_for(page)
    assert words in news
    assert news_for(news).status == 204
    return news


def test_an_unpaid_orders_open_page_follows_its_way_to_pay_and_its_deadline(shop):
    page = check_out(stranger(shop))

    for change, words in [
        ("connections SET paused = true", "delayed at the moment"),
        ("connections SET instructions = 'Our new account'", "Our new account"),
        ("orders SET expires_at = '2099-01-01 12:00Z'", "2099"),
    ]:
        page = follows(page, partial(shop.sql, f"UPDATE {change} WHERE {{mine}}"), words)


def test_an_open_page_follows_a_pay_page_that_opens_later(shop, stripe_api):
    stripe_api.attach(shop)
    anna, placed = customer(shop), shop.place(pay_with="stripe")
    set_url = partial(shop.sql, "UPDATE checkouts SET url = %s WHERE {mine}")
    set_url(None)

    page = anna.get(f"/orders/{placed}")

    follows(page, partial(set_url, "https://pay.example.com"), "If you have paid, stay here")


def test_an_open_page_stops_promising_a_mail_that_has_failed(shop, smtp):
    smtp.attach(shop)
    page = bought(shop, stranger(shop))
    all_sent(shop)
    fail = partial(shop.sql, "UPDATE mails SET status = 'failed' WHERE {mine}")

    assert "A copy goes to" not in follows(page, fail, "Copy or download what you bought")


def test_an_open_page_follows_a_line_that_begins_to_wait_for_stock(make_shop):
    shop = make_shop(stock=0)
    set_sources(shop, "card", {"connection": "staff"})
    page = bought(shop, stranger(shop))
    wait = partial(shop.sql, "UPDATE order_lines SET awaited = 1 WHERE {mine}")

    follows(page, wait, "Waiting for stock")


def test_an_orders_id_opens_nothing(shop):
    page = bought(shop, stranger(shop))

    for visitor in (stranger(shop), customer(shop, BEN), staff(shop)):
        for path in ("", "/codes.txt", "/receipt", "/open/" + "0" * 40):
            assert visitor.get(page.path + path).status == 404
    assert "CODE-1" in customer(shop, ANNA).get(page.path)


def test_a_guest_finds_an_order_by_a_mailed_link(shop, smtp):
    page = bought(shop, stranger(shop))
    all_sent(shop)
    smtp.attach(shop)
    elsewhere = stranger(shop)

    answers = [
        elsewhere.get("/find-order").submit("Mail me", email=email).text.replace(email, "")
        for email in (BEN, ANNA)
    ]

    assert answers[0] == answers[1]
    found = elsewhere.get(smtp.mail().links[0])
    assert (found.path, found.texts(".code code")) == (page.path, ["CODE-1"])
    all_sent(shop)
    assert [mail.recipients for mail in smtp.mails] == [[ANNA]]


def test_a_question_opens_the_orders_thread_until_a_person_resolves_it(shop):
    page = check_out(stranger(shop))
    url, fields = page.filled("Send", text="<b>Where</b> is it?")

    at_once([partial(page.visitor.request, "POST", url, data=fields)] * 4)
    shop.settled(shop.pay("tx-1", order=order_id(page)))

    [thread] = shop.threads()
    assert (thread["status"], len(thread["lines"])) == ("open", 2)
    seen = staff(shop, "agent").get("/console").follow(ANNA)
    assert "<b>Where</b> is it?" in seen
    assert "Nothing here" in seen.submit("Resolve")


def test_anyone_can_write_but_not_without_end(shop):
    guest = stranger(shop)

    pages = [
        guest.get("/contact").submit("Send", email=ANNA, text=f"Hello {number}")
        for number in range(11)
    ]

    assert [page.status for page in pages] == [200] * 10 + [429]
    assert pages[-1].typed("text") == "Hello 10"
    assert [(thread["contact"], thread["customer"]) for thread in shop.all("/threads")] == [
        (ANNA, None)
    ] * 10


def set_tax(owner, rate, falls_on):
    page = owner.get("/console/settings/tax")
    assert "Saved" in page.submit("Save", company="Seller Ltd", tax_rate=rate, tax_on=falls_on)


def test_a_receipt_keeps_the_tax_of_its_day_and_takes_the_buyers_company(shop):
    owner = staff(shop)
    set_tax(owner, "23 %", "sale")
    page = bought(shop, stranger(shop))
    set_tax(owner, "8,5", "sale")

    receipt = page.follow("Receipt").submit(
        "Save", company="Buyer sp. z o.o.", tax_id="PL1234563218"
    )

    for words in (
        "Before tax PLN 40.65 Tax included (23%) PLN 9.35",
        "Seller Ltd",
        "Buyer sp. z o.o.",
        "PL123",
    ):
        assert words in receipt
    assert "(8.5%) PLN 3.92" in bought(shop, stranger(shop)).follow("Receipt")


def test_tax_is_shown_once_on_the_top_up_or_on_the_sale(shop):
    owner, anna = staff(shop), customer(shop)

    for falls_on, expected in (("top_up", [True, False, True]), ("sale", [False, True, True])):
        set_tax(owner, "23", falls_on)
        shop.top_up("50")
        receipts = [
            anna.get("/account/statement").follow("Receipt"),
            check_out(anna, pay_with="wallet").follow("Receipt"),
            bought(shop, anna).follow("Receipt"),
        ]
        assert ["Tax included" in receipt for receipt in receipts] == expected


def test_money_that_was_collected_and_then_refunded_cannot_be_spent(shop):
    page = check_out(stranger(shop)).submit("Cancel the order")
    shop.settled(shop.pay("tx-1", order=order_id(page)))
    anna = customer(shop)
    anna.get("/account").submit("Move it to my wallet")
    assert "is kept for you" not in page.visitor.get(page.url)

    shop.settled(shop.refund("tx-1", "50.00"))

    assert shop.wallet() == (50, 50)
    assert "has PLN 0.00 to spend" in check_out(anna, pay_with="wallet")


def test_an_account_answers_for_no_more_than_it_collected(shop):
    page = check_out(stranger(shop))
    shop.settled(shop.pay("tx-1", "50.01", order=order_id(page)))
    customer(shop).get("/account").submit("Move it to my wallet")

    shop.settled(shop.cancel("tx-1"))

    assert shop.wallet() == (Decimal("0.01"), Decimal("0.01"))


def test_unpaid_orders_do_not_crowd_a_paid_one_out_of_the_mail(make_shop, smtp):
    shop = make_shop(stock=30)
    paid = order_id(bought(shop, stranger(shop)))
    all_sent(shop)
    smtp.attach(shop)
    for _ in range(20):
        shop.place()

    stranger(shop).get("/find-order").submit("Mail me", email=ANNA)

    assert paid in smtp.mail().links[0]


@pytest.fixture
def demo_shop(shop):
    shop.connect("sandbox", "sandbox")
    shop.sql("UPDATE tenants SET is_demo = true WHERE id = %s", shop.id)
    return shop


def cancelled_first(shop, visitor):
    pay_page = check_out(
        visitor, 2, pay_with="sandbox", **({"terms": "y"} if has_terms(shop) else {})
    )
    return wait_for_text(pay_page.submit("Pay", switch="cancel_first"), "was cancelled")


def has_terms(shop):
    return bool(shop.sql("SELECT FROM legal_pages WHERE {mine}"))


def test_a_cancelled_payment_is_explained_and_one_press_makes_one_new_order(demo_shop):
    publish_terms(staff(demo_shop))
    page = cancelled_first(demo_shop, stranger(demo_shop))
    assert "cancelled your payment of PLN 100.00, so we hold none of your money" in page

    pay_pages = at_once([partial(page.submit, "Pay again")] * 3)

    assert {pay_page.path for pay_page in pay_pages} == {
        f"/sandbox/{order['id']}" for order in demo_shop.all("/orders", status="pending")
    }
    assert len(demo_shop.all("/orders")) == 2
    paid = wait_for_text(pay_pages[0].submit("Pay"), "Here are your codes")
    assert page.submit("Pay again").path == paid.path
    assert demo_shop.sql("SELECT count(terms_id) FROM orders WHERE {mine}") == [(2,)]


@pytest.mark.parametrize("change", ["price", "terms"])
def test_paying_again_leads_to_the_cart_if_something_has_changed(demo_shop, change):
    page = cancelled_first(demo_shop, stranger(demo_shop))
    if change == "price":
        demo_shop.request("PATCH", "/products/card", json={"price": "60.00"})
    else:
        publish_terms(staff(demo_shop))

    cart = page.submit("Pay again")

    assert (cart.path, cart.typed("email")) == ("/cart", ANNA)
    assert f"The {change} ha" in cart
    assert len(demo_shop.all("/orders")) == 1


@pytest.mark.parametrize(
    ("switch", "words"),
    [("decline", "we took no money"), ("cancel_first", "cancelled your payment of PLN 12.50")],
)
def test_a_top_up_that_fails_says_so_and_is_paid_again_by_one_press(demo_shop, switch, words):
    form = customer(demo_shop).get("/account/top-up")
    pay_page = form.submit("Go to the payment", amount="12,50", pay_with="sandbox")
    assert form.visitor.get(form.url).typed("amount") == "12.50"
    page = wait_for_text(pay_page.submit("Pay", switch=switch), words)

    again = page.submit("Pay again").submit("Pay", switch="twice")

    assert "paid more than once" in wait_for_text(again, "PLN 25.00 went to your wallet")
    assert demo_shop.wallet() == (25, 0)


def test_a_cancelled_orders_open_page_follows_a_payment(shop):
    page = check_out(stranger(shop)).submit("Cancel the order")
    assert "We have received no payment for it" in page
    assert news_for(page).status == 204

    shop.settled(shop.pay("tx-1", order=order_id(page)))

    news = news_for(page)
    assert ("PLN 50.00 is kept for you" in news, "Order again" in news) == (True, False)
    assert "Paid PLN 50.00 Went to the wallet PLN 50.00" in news
    news.submit("Ask for it back")
    assert "Please send PLN 50.00 back" in staff(shop, "agent").get("/console").follow(ANNA)


def test_a_replaced_code_is_marked_in_the_mail_and_the_open_page_follows(shop, smtp):
    smtp.attach(shop)
    page = bought(shop, stranger(shop), 2)
    assert "**" not in smtp.mail().text

    console = staff(shop).get(f"/console{page.path}").submit("Replace")

    assert news_for(page).texts(".code code") == ["CODE-3", "CODE-2"]
    mail = smtp.mail(2)
    assert mail["Subject"] == "A new code from Sample shop"
    assert "CODE-3 ** New code ** CODE-2 Open" in " ".join(mail.text.split())
    assert mail.get_body("html").get_content().count("New code") == 1
    console.submit("Send the codes again")
    assert "CODE-3 ** Replacement ** CODE-2" in " ".join(smtp.mail(3).text.split())


def test_the_downloads_name_each_codes_product_and_serial(shop):
    shop.post("/products", sku="gems", name="=Gems", price="1")
    shop.add_codes("000123", sku="gems")
    gems = "SELECT id FROM products WHERE sku = 'gems'"
    shop.sql(f"UPDATE codes SET serial = '007' WHERE {{mine}} AND product_id IN ({gems})")
    guest = stranger(shop)
    fill_cart(guest, sku="gems")
    page = bought(shop, guest, 2)

    text, sheet = (page.follow(f"Download as {form}").response for form in ("text", "a sheet"))

    assert text.text == "=Gems\r\n000123\tSerial: 007\r\n\r\nCard\r\nCODE-1\r\nCODE-2\r\n"
    [table] = table_reader.open_sheets(sheet.content)
    assert [[cell for cell in row if cell] for _number, row in table.lines()] == [
        ["Product", "SKU", "Code", "Serial", "Valid until"],
        ["=Gems", "gems", "000123", "007"],
        ["Card", "card", "CODE-1"],
        ["Card", "card", "CODE-2"],
    ]
    assert stranger(shop).get(f"{page.path}/codes.xlsx").status == 404


def test_a_refunded_order_says_what_was_paid_and_keeps_its_codes_and_receipt(shop):
    page, owner = bought(shop, stranger(shop)), staff(shop)

    shop.settled(shop.refund(f"tx-{order_id(page)}", "20.00"))

    for seen in (news_for(page), owner.get(f"/console{page.path}")):
        assert "Paid PLN 50.00 Given back PLN 20.00" in seen
    shop.settled(shop.refund(f"tx-{order_id(page)}", "30.00"))
    refunded = page.visitor.get(page.url)
    assert ("was refunded" in refunded, refunded.texts(".code code")) == (True, ["CODE-1"])
    assert "CODE-1" in refunded.follow("Download").response.text
    assert "Total PLN 50.00" in refunded.follow("Receipt")


def test_an_order_that_is_held_back_after_a_restore_does_not_claim_to_wait_for_stock(make_shop):
    shop = make_shop(stock=1)
    anna = customer(shop)
    page = check_out(anna)
    shop.settled(shop.buy("tx-other", email=BEN))
    shop.settled(shop.pay("tx-1", order=order_id(page)))
    waiting = anna.get(page.url)
    with shop.scope():
        incidents.report("maybe_served", "A restore.", event_id=None, order_id=order_id(page))
        db.session.commit()

    assert "We are checking your order" in waiting.submit("Cancel the order")

    console = staff(shop, "finance").get(f"/console{page.path}")
    assert [
        seen.texts(".card .badge, td .badge")[0] for seen in (anna.get("/account"), console)
    ] == ["Being checked"] * 2
    assert console.follow("Decide").status == 200
