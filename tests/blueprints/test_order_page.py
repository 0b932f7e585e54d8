from decimal import Decimal
from functools import partial

from tests.support.buying import bought, check_out, once_it_says, order_id
from tests.support.shop import ANNA, BEN
from tests.support.smtp import all_sent
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once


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
    assert once_it_says(page, "Here is your code").texts(".code code") == ["FRESH"]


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
    assert [it["balance"] for it in shop.all("/customers", guest="true")] == ["0.00"]


def test_the_waiting_page_is_sent_again_only_when_it_has_changed(shop):
    page = check_out(stranger(shop))
    poll = partial(
        page.visitor.get, page.html.find(id="live")["hx-get"], headers={"HX-Request": "true"}
    )
    assert poll().status == 204

    shop.settled(shop.pay("tx-1", order=order_id(page)))

    assert "CODE-1" in poll()
    assert not poll().html.find(id="live").has_attr("hx-get")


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
        elsewhere.get("/find-order").submit("Mail me", email=it).text.replace(it, "")
        for it in (BEN, ANNA)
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
        guest.get("/contact").submit("Send", email=ANNA, text=f"Hello {it}") for it in range(11)
    ]

    assert [page.status for page in pages] == [200] * 10 + [429]
    assert pages[-1].typed("text") == "Hello 10"
    assert [(it["contact"], it["customer"]) for it in shop.all("/threads")] == [(ANNA, None)] * 10


def set_tax(owner, rate, falls_on):
    page = owner.get("/console/settings/tax")
    assert "Saved" in page.submit("Save", company="Seller Ltd", tax_rate=rate, tax_on=falls_on)


def test_a_receipt_keeps_the_tax_of_its_day_and_takes_the_buyers_company(shop):
    owner = staff(shop)
    set_tax(owner, "23 %", "sale")
    page = bought(shop, stranger(shop))
    set_tax(owner, "8,5", "sale")

    receipt = page.follow("Receipt").submit("Save", company="Buyer sp. z o.o.", tax_id="PL123")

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
        assert ["Tax included" in it for it in receipts] == expected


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


def test_what_stays_in_the_wallet_has_a_receipt_as_a_top_up(shop):
    set_tax(staff(shop), "25", "top_up")
    page = check_out(stranger(shop))

    shop.settled(shop.pay("tx-1", "60.00", order=order_id(page)))

    receipt = page.visitor.get(page.url).follow("Receipt for this amount")
    assert "Tax included (25%) PLN 2.00 Total PLN 10.00" in receipt


def test_unpaid_orders_do_not_crowd_a_paid_one_out_of_the_mail(make_shop, smtp):
    shop = make_shop(stock=30)
    paid = order_id(bought(shop, stranger(shop)))
    all_sent(shop)
    smtp.attach(shop)
    for _ in range(20):
        shop.place()

    stranger(shop).get("/find-order").submit("Mail me", email=ANNA)

    assert paid in smtp.mail().links[0]
