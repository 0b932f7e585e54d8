from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.buying import bought
from tests.support.shop import BEN, unique
from tests.support.visitors import customer, staff, stranger


def test_buyers_wait_for_a_review_and_their_pages_follow_the_release(tabs, shop):
    owner, guest, ben = staff(shop), stranger(shop), customer(shop, BEN)
    console = tabs.open(f"{owner.origin}/console/settings/limits", owner)
    console.get_by_label("A first purchase above").fill("49,99")
    console.get_by_role("button", name="Save").click()
    expect(console.get_by_role("status")).to_have_text("Saved.")

    order = tabs.open(bought(shop, guest).url, guest, PHONE)
    started = ben.get("/account/top-up").submit("Go to the payment", amount="200")
    top_up = tabs.open(started.url, ben, PHONE)
    shop.settled(shop.pay(unique(), "200", order=started.path.rpartition("/")[2]))
    wallet = tabs.open(f"{ben.origin}/account", ben, PHONE)
    for page in (order, top_up):
        expect(page.get_by_role("heading", level=1)).to_have_text("Your payment is being checked")
    expect(wallet.locator("#live")).to_contain_text("PLN 200.00 is from a payment that is being")

    console.get_by_role("main").get_by_role("link", name="Reviews").click()
    for page in (console, order, top_up, wallet):
        assert Axe().run(page).response["violations"] == []
    console.get_by_role("button", name="Release : PLN 50.00").click()
    expect(order.locator(".code")).to_contain_text("CODE-1")
    console.get_by_role("button", name="Release : PLN 200.00").click()
    expect(top_up.get_by_role("heading", level=1)).to_have_text("Your wallet is topped up")
    expect(wallet.locator("#live")).not_to_contain_text("being checked")
    expect(console.get_by_role("main")).to_contain_text("Nothing waits for review")
