import io

from PIL import Image
from playwright.sync_api import expect

from tests.support import buying
from tests.support.browser import PHONE, accessibility_faults
from tests.support.deployment.crowds import busy_shop, one_web_process, served_by
from tests.support.shop import ANNA
from tests.support.visitors import staff, stranger


def test_a_busy_shop_takes_the_order_by_itself_once_it_has_room(installation, shop, tabs):
    with one_web_process(installation, standstill=0.2) as server:
        shop = served_by(server, shop)
        cart = buying.fill_cart(stranger(shop))
        buyer, reader = tabs.open(cart.url, cart.visitor), tabs.open()
        buyer.locator("[name=email]").fill(ANNA)

        with busy_shop(shop):
            reader.goto(cart.visitor.origin)
            buyer.locator("[name=email]").press("Enter")
            expect(reader.locator("h1")).to_have_text("You are in line")
            expect(buyer.locator("h1")).to_have_text("We are very busy right now")

        expect(reader.locator("main")).to_contain_text("Card")
        buyer.wait_for_url("**/orders/*")
        assert [order["email"] for order in shop.all("/orders")] == [ANNA]
        tabs.errors[:] = [error for error in tabs.errors if "status of 503" not in error]
        buyer.close(), reader.close()


def test_the_waiting_page_is_the_shops_own_and_leads_on_without_scripts(installation, shop, tabs):
    Image.new("RGB", (90, 90), "orange").save(logo := io.BytesIO(), "PNG")
    settings = staff(shop).get("/console/settings")
    settings.submit("Save", files={"logo": ("logo.png", logo.getvalue())}, banner_colour="#5b1a63")
    with one_web_process(installation, standstill=0.2) as server:
        shop = served_by(server, shop)
        home = stranger(shop).get("/")
        home.visitor.get(home.html.select_one(".mark img")["src"])
        product = f"{home.visitor.origin}/products/card?from=stream"
        plain, phone = tabs.open(java_script_enabled=False), tabs.open(viewport=PHONE)

        def hold_still(route):
            """Pass the page on without its `Refresh`, so that axe has time to read it."""
            page = stranger(shop).get(route.request.url)
            headers = {name: value for name, value in page.headers.items() if name != "refresh"}
            route.fulfill(status=page.status, headers=headers, body=page.response.content)

        phone.route("**/products/*", hold_still)
        with busy_shop(shop):
            plain.goto(product)
            phone.goto(product)
            expect(plain.locator(".place-in-line strong")).to_have_text("1")
            place = phone.locator(".place-in-line")
            expect(place).to_have_text("Your place in line 2")
            expect(place).to_have_css("background-color", "rgb(91, 26, 99)")
            assert phone.locator(".mark img").evaluate("logo => logo.naturalWidth") == 90
            assert accessibility_faults(phone) == []

        expect(plain.get_by_role("button", name="Add to cart")).to_be_visible(timeout=60_000)
        assert plain.url == product
        tabs.errors[:] = [error for error in tabs.errors if "status of 503" not in error]
        plain.close(), phone.close()
