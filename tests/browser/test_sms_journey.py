from decimal import Decimal

from playwright.sync_api import expect

from tests.support.texting import ANNAS_NUMBER, texter
from tests.support.waiting import eventually


def test_a_customer_sends_a_list_and_answers_who_writes_back(tabs, shop, carrier):
    carrier.attach(shop)
    anna = texter(shop)
    tab = tabs.open(f"{anna.origin}/account/sms", anna)
    sheet = b"Name;Phone\nCem;600 100 201\nDana;600 100 202\nEwa;4,85E+10\n"

    tab.get_by_label("Message").fill("Zniżka " + "a" * 70)
    expect(tab.locator(".meter")).to_contain_text("2 segments")
    expect(tab.locator(".meter kbd")).to_have_text("ż")
    tab.set_input_files("[type=file]", {"name": "a.csv", "mimeType": "text/csv", "buffer": sheet})
    tab.get_by_role("button", name="Continue").click()
    expect(tab.locator(".skipped")).to_contain_text("4,85E+10")
    tab.get_by_role("button", name="Send for PLN 0.40").dblclick()
    tab.wait_for_url("**/lists/*")
    eventually(lambda: len(carrier.sent) == 2)
    for sent, status in zip(carrier.sent, ("delivered", "undelivered"), strict=True):
        shop.hook(carrier.receipt(sent, status), "sms")
    expect(tab.locator(".tally .figure")).to_have_text(["0", "0", "1", "1", "0"])
    expect(tab.locator("#wallet-now")).to_have_text("Wallet PLN 9.60")

    tab.get_by_role("link", name="Conversations").click()
    shop.hook(carrier.inbound("+48600100201", ANNAS_NUMBER, "How much?"), "sms")
    tab.get_by_role("link", name="+48600100201").click()
    tab.get_by_role("textbox", name="Message").fill("Half price")
    shop.hook(carrier.inbound("+48600100201", ANNAS_NUMBER, "And until when?"), "sms")
    expect(tab.locator(".bubble").last).to_have_text("And until when?")
    expect(tab.locator(".meter .price")).to_have_text("PLN 0.10")
    tab.get_by_role("button", name="Send", exact=True).dblclick()
    expect(tab.locator(".bubble").last).to_have_text("Half price")

    balance, held = shop.wallet()
    assert (balance - held, len(shop.all("/messages", direction="out"))) == (Decimal("9.50"), 3)
