"""What a person sees when their request finds no turn."""

import pytest

from services.common.i18n import _, use_locale
from tests.support import buying
from tests.support.deployment.crowds import busy_shop, one_web_process, served_by
from tests.support.shop import ANNA
from tests.support.visitors import stranger


@pytest.fixture(scope="module")
def server(installation):
    with one_web_process(installation, standstill=0.2) as running:
        yield running


def test_it_is_a_page_in_the_shops_language_that_loads_itself_again(server, shop):
    shop = served_by(server, shop)
    shop.sql("UPDATE shops SET language = 'tr' WHERE {mine}")
    assert stranger(shop).get("/").status == 200

    with busy_shop(shop):
        page, polish = stranger(shop, "de").get("/cart"), stranger(shop, "pl").get("/cart")
        styles = page.visitor.get(page.html.select_one("[rel=stylesheet]")["href"])
        console = stranger(shop).get("/console/sign-in")

    assert (page.status, page.html.html["lang"], polish.html.html["lang"]) == (503, "tr", "pl")
    with use_locale("tr"):
        assert _("You are in line") in page
    assert page.headers["Refresh"] == page.headers["Retry-After"]
    assert (styles.status, console.status) == (200, 200)


def test_a_form_is_kept_as_typed_and_nothing_is_done_until_it_is_sent_again(server, shop):
    shop = served_by(server, shop)
    cart = buying.fill_cart(stranger(shop))

    with busy_shop(shop):
        page = cart.submit("Pay", pay_with="pay", email=ANNA)
        odd = page.visitor.request("POST", "/contact", data={'a"b': '"><i>\n'})
        with_a_file = page.visitor.request("POST", "/contact", files={"list": ("a.csv", b"1")})

    assert (page.status, "Refresh" in page.headers, shop.all("/orders")) == (503, False, [])
    assert page.html.select("[data-press-after]")
    assert page.html.select_one("[data-by-itself]").has_attr("hidden")  # Until the script runs.
    assert odd.filled("Send again")[1] == {'a"b': '"><i>\n'}
    assert (with_a_file.html.form, "Reload this page" in with_a_file) == (None, True)
    order = shop.order(buying.order_id(page.submit("Send again")))
    assert order["email"] == ANNA


def test_a_form_that_met_an_outage_is_kept_but_not_sent_by_itself(shop):
    cart = buying.fill_cart(stranger(shop))

    with shop.sabotaged("orders", "RAISE disk_full"):
        page = cart.submit("Pay", pay_with="pay", email=ANNA)

    assert (page.status, "Refresh" in page.headers) == (503, False)
    assert not page.html.select("[data-press-after]")
    assert buying.order_id(page.submit("Send again"))
