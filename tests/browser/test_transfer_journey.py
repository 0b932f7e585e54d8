from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.banking import IBAN, statement
from tests.support.browser import PHONE
from tests.support.shop import ANNA
from tests.support.visitors import customer, staff


def test_a_dealer_tops_up_by_bank_transfer(tabs, shop):
    owner, anna = staff(shop), customer(shop)
    console = tabs.open(f"{owner.origin}/console/connections", owner)
    console.get_by_role("link", name="Set up : Bank transfer").click()
    console.get_by_label("IBAN").fill(IBAN.lower())
    console.get_by_label("Account holder").fill("Sample Shop")
    console.get_by_role("button", name="Connect").click()
    expect(console.get_by_role("status")).to_contain_text("Connected.")

    phone = tabs.open(f"{anna.origin}/account/top-up", anna, PHONE)
    _holder, iban, reference = phone.locator("#bank-transfer code").all_inner_texts()
    assert iban == IBAN
    data = statement(
        (f"DOŁADOWANIE {reference.replace('-', ' ')}", "FT-1", "1 000,00"),
        ("Anna, zapomniałam numeru", "FT-2", "250,00"),
        ("Opłata", "FT-3", "-5,00"),
    )

    console.get_by_role("main").get_by_role("link", name="Bank transfers").click()
    console.get_by_role("link", name="Upload a statement").click()
    console.set_input_files(
        "[type=file]", {"name": "a.csv", "mimeType": "text/csv", "buffer": data}
    )
    console.get_by_role("button", name="Show the preview").click()
    console.get_by_label("Customer of row 5").fill(ANNA)
    assert Axe().run(console).response["violations"] == []
    console.keyboard.press("Enter")
    expect(console.locator("#matched tbody tr")).to_have_count(2)
    assert shop.ledger() == []
    console.get_by_role("button", name="Credit 2 transfers").dblclick()
    expect(console.get_by_role("status")).to_have_text(
        "2 transfers were credited, PLN 1,250.00 in all."
    )

    phone.get_by_role("link", name="Statement").click()
    expect(phone.locator(".gain")).to_have_text(["+PLN 250.00", "+PLN 1,000.00"])
