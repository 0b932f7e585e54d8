from decimal import Decimal

from playwright.sync_api import expect

from services.drills.sandbox_phone import FIRST_NUMBER
from tests.support.shop import ANNA
from tests.support.texting import ANNAS_NUMBER, SUPPORT_LINE
from tests.support.visitors import customer, staff


def test_an_owner_sets_sms_up_and_tries_it_on_the_test_phone(tabs, shop):
    shop.connect("sandbox", "sandbox")
    anna, owner = customer(shop), staff(shop)
    shop.top_up("10")
    console = tabs.open(f"{owner.origin}/console/sms", owner)

    for number, email in ((SUPPORT_LINE, ""), (ANNAS_NUMBER, ANNA)):
        console.get_by_role("link", name="Numbers").click()
        console.locator("[name=number]").fill(number)
        console.get_by_label("Connection").select_option("sandbox")
        console.get_by_label("Customer's e-mail").fill(email)
        console.get_by_role("button", name="Add the number").click()
        expect(console.locator("h1")).to_have_text(number)
    console.goto(f"{owner.origin}/console/sms/corridors/new")
    for name, value in (("prefix", "+1"), ("cost", "0,008"), ("price", "0,02")):
        console.locator(f"[name={name}]").fill(value)
    console.get_by_role("button", name="Save").click()
    console.get_by_role("link", name="Test phone").click()
    console.get_by_role("textbox", name="Message").fill("A draft")

    account = tabs.open(f"{anna.origin}/account/sms", anna)
    account.locator("[name=to]").fill(FIRST_NUMBER)
    account.get_by_label("Message").fill("Your table is ready")
    expect(account.locator(".meter .price")).to_have_text("PLN 0.02")
    account.get_by_role("button", name="Send", exact=True).click()
    expect(console.locator(".got .bubble")).to_have_text(["Your table is ready"])
    expect(console.get_by_role("textbox", name="Message")).to_have_value("A draft")

    console.get_by_role("link", name="Answer").click()
    expect(console.locator("[name=to]")).to_have_value(ANNAS_NUMBER)
    console.get_by_role("textbox", name="Message").fill("On my way")
    console.get_by_role("button", name="Send").click()
    expect(console.locator(".wrote .bubble")).to_have_text(["On my way"])
    account.get_by_role("link", name="Conversations").click()
    expect(account.locator("main")).to_contain_text("On my way")

    console.locator("[name=to]").select_option(SUPPORT_LINE)
    console.get_by_label("The provider reports it").select_option("8")
    console.get_by_role("textbox", name="Message").fill("Is anybody there?")
    console.get_by_role("button", name="Send").click()
    expect(console.locator("body")).to_contain_text("1 × accepted, 7 × duplicate")
    expect(console.locator(".wrote .bubble")).to_have_text(["On my way", "Is anybody there?"])
    console.get_by_role("link", name="Inbox").click()
    expect(console.locator("main").get_by_text("Is anybody there?")).to_have_count(1)

    assert shop.wallet() == (Decimal("9.98"), 0)
