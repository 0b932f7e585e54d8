import re

import pytest

from tests.support.browser import DESKTOP, PHONE, accessibility_faults
from tests.support.tour import Tour
from tests.support.visitors import stranger

LOOKS = {
    "light on a desktop": ({"viewport": DESKTOP, "color_scheme": "light"}, "en"),
    "dark on a phone": ({"viewport": PHONE, "color_scheme": "dark"}, "pl"),
}


@pytest.fixture(scope="module")
def tour(installation):
    made = Tour(installation)
    # Colours that would be unreadable if they were used as they are.
    made.visitor.get("/console/settings").submit("Save", colour="#ffe600", banner_colour="#777777")
    return made


@pytest.mark.parametrize("look", LOOKS)
def test_axe_finds_no_serious_fault_on_any_page(tour, tabs, look):
    options, language = LOOKS[look]
    opened = {
        visitor: tabs.open(visitor=visitor, **options) for visitor in (tour.visitor, tour.operator)
    }
    paths = tour.paths("GET") | {"storefront.unpaid": tour.unpaid.path, "storefront.none": "/none"}
    faults = {}

    for endpoint, path in paths.items():
        visitor = tour.visitor_for(endpoint)
        page = visitor.get(path)
        is_shown = page.is_document and "Content-Disposition" not in page.headers
        if is_shown and page.path.rstrip("/") == path.rstrip("/"):
            opened[visitor].goto(f"{visitor.origin}{path}?lang={language}")
            faults[path] = accessibility_faults(opened[visitor])

    guest = tabs.open(f"{stranger(tour.shop).origin}/console/sign-in", **options)
    guest.get_by_role("button", name="Sign in").click()
    guest.get_by_role("alert").wait_for()
    faults["a refused form"] = accessibility_faults(guest)
    assert {path: violations for path, violations in faults.items() if violations} == {}
    assert len(faults) > 50


def test_axe_finds_a_planted_fault(tabs):
    tab = tabs.open()
    tab.set_content('<html lang="en"><title>A</title><p style="color: #eee; width: 200vw">Pale</p>')

    [(rule, _), too_wide] = accessibility_faults(tab)
    assert (rule, too_wide) == ("color-contrast", "it scrolls sideways")


def test_a_code_can_be_bought_by_keyboard_alone(tabs, shop):
    shop.connect("sandbox", "sandbox")
    shop.sql("UPDATE connections SET offered = provider = 'sandbox' WHERE {mine}")
    shop.sql("UPDATE tenants SET is_demo = true WHERE id = %s", shop.id)
    tab = tabs.open(stranger(shop).origin)

    def tab_to(selector):
        tab.locator(selector).wait_for()
        for _ in range(30):
            tab.keyboard.press("Tab")
            if tab.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"{selector} cannot be reached")

    tab_to(".offer button")
    tab.keyboard.press("Enter")
    tab_to("[name=email]")
    tab.keyboard.type("anna@example.com\n")
    tab.wait_for_url("**/sandbox/*")
    tab_to("main button")
    tab.keyboard.press("Enter")

    assert tab.locator(".code code").inner_text() == "CODE-1"


def test_axe_finds_no_serious_fault_on_what_a_form_answers(tour, tabs):
    tab, faults = tabs.open(visitor=tour.visitor, viewport=PHONE), {}
    sheet = {"name": "prices.csv", "mimeType": "text/csv", "buffer": b"SKU,Price\ncard,500\n"}

    for path, fill, button, outcome in (
        (f"/console{tour.order.path}", None, "Reveal", ".copyable"),
        ("/console/api-keys", None, "Make a key", ".copyable"),
        (
            "/console/staff",
            lambda: tab.fill("[type=email]", "new@example.com"),
            "Invite",
            ".copyable",
        ),
        (
            "/console/products/prices",
            lambda: tab.set_input_files("[type=file]", sheet),
            "Preview",
            "text=500",
        ),
        ("/find-order", lambda: tab.fill("[type=email]", "new@example.com"), "Mail me", ".medal"),
    ):
        tab.goto(f"{tour.visitor.origin}{path}?lang=en")
        if fill:
            fill()
        tab.get_by_role("button", name=re.compile(f"^{button}")).first.click()
        tab.locator(outcome).first.wait_for()
        faults[path] = accessibility_faults(tab)

    assert {path: violations for path, violations in faults.items() if violations} == {}
