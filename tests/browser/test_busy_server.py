from playwright.sync_api import expect

from tests.support import buying
from tests.support.deployment.crowds import busy_shop, one_web_process, served_by
from tests.support.shop import ANNA
from tests.support.visitors import stranger


def test_a_busy_shop_takes_the_order_by_itself_once_it_has_room(installation, shop, tabs):
    with one_web_process(installation, standstill=0.2) as server:
        shop = served_by(server, shop)
        cart = buying.fill_cart(stranger(shop))
        buyer, reader = tabs.open(cart.url, cart.visitor), tabs.open()
        buyer.locator("[name=email]").fill(ANNA)

        with busy_shop(shop):
            reader.goto(cart.visitor.origin)
            buyer.locator("[name=email]").press("Enter")
            for tab in (reader, buyer):
                expect(tab.locator("h1")).to_have_text("We are very busy right now")

        expect(reader.locator("main")).to_contain_text("Card")
        buyer.wait_for_url("**/orders/*")
        assert [order["email"] for order in shop.all("/orders")] == [ANNA]
        tabs.errors[:] = [error for error in tabs.errors if "status of 503" not in error]
        buyer.close(), reader.close()
