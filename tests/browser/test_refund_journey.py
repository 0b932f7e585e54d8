import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.buying import check_out, order_id, wait_for_text
from tests.support.receipts import set_tax
from tests.support.refunding import gone_back, paid_order
from tests.support.visitors import staff, stranger


def test_finance_finds_a_payment_and_refunds_a_part_of_it(shop, stripe_api, tabs):
    stripe_api.attach(shop)
    bill, finance = paid_order(shop, stripe_api), staff(shop, "finance")
    page = tabs.open(f"{finance.origin}/console/payments", finance)

    page.get_by_role("link", name=bill["intent"]).click()
    page.get_by_role("link", name="Refund", exact=True).click()
    page.get_by_label("Amount").fill("10,50")
    page.get_by_label("Reason").fill("One code was faulty")
    page.get_by_label("Reason").press("Enter")
    page.get_by_role("button", name=re.compile(r"Refund PLN\s10.50")).dblclick()

    expect(page.get_by_text("The refund of PLN 10.50 is on its way.")).to_be_visible()
    wait_for_text(finance.get(page.url), "Refunded One code was faulty")
    assert (gone_back(shop), [refund.amount for refund in stripe_api.refunds(bill)]) == (
        [10.5],
        [1050],
    )


def test_a_part_and_a_full_refund_give_documents_that_add_up(make_shop, tabs):
    shop = make_shop(price="100.00")
    shop.connect("sandbox", "sandbox")
    shop.sql("UPDATE tenants SET is_demo = true WHERE id = %s", shop.id)
    owner, guest = staff(shop), stranger(shop)
    set_tax(owner, "23", "top_up")
    paid = wait_for_text(check_out(guest, pay_with="sandbox").submit("Pay"), "Here is your code")
    buyer = tabs.open(paid.url, guest, PHONE)
    console = tabs.open(f"{owner.origin}/console/orders/{order_id(paid)}", owner)

    def document(name, number=0):
        buyer.goto(paid.url)
        buyer.get_by_role("link", name=name).nth(number).click()
        return " ".join(buyer.get_by_role("article").inner_text().split())

    def refund(amount, outcome):
        console.get_by_role("link", name="Refund", exact=True).click()
        console.get_by_label("Amount").fill(amount)
        console.get_by_label("Reason").fill("Faulty")
        console.get_by_role("button", name="Continue").click()
        console.get_by_role("button", name=re.compile(rf"Refund PLN\s{amount}")).click()
        wait_for_text(paid, outcome)

    receipt = document("Receipt")
    assert "Tax included (23%) PLN 18.70 Total PLN 100.00" in receipt

    refund("40.00", "In all PLN 60.00 PLN 60.00")
    part = document("Refund note")
    assert "Tax included (23%) −PLN 7.48 Total −PLN 40.00" in part

    refund("60.00", "In all PLN 0.00 PLN 0.00")
    assert "Tax included (23%) −PLN 11.22 Total −PLN 60.00" in document("Refund note", 1)
    assert Axe().run(buyer).response["violations"] == []
    assert (document("Receipt"), document("Refund note")) == (receipt, part)
    buyer.goto(paid.url)
    expect(buyer.locator("#documents tbody td:last-child")).to_have_text(
        ["PLN 100.00", "−PLN 40.00", "−PLN 60.00", "PLN 0.00"]
    )
