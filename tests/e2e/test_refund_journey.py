import re

from playwright.sync_api import expect

from tests.support.buying import once_it_says
from tests.support.refunding import gone_back, paid_order
from tests.support.visitors import staff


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
    once_it_says(finance.get(page.url), "Refunded One code was faulty")
    assert (gone_back(shop), [it.amount for it in stripe_api.refunds(bill)]) == ([10.5], [1050])
