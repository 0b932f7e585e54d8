from functools import partial

import pytest

from tests.support.buying import (
    bought,
    check_out,
    fill_cart,
    order_id,
    publish_terms,
    wait_for_text,
)
from tests.support.shop import ANNA, BEN
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once, eventually


def test_a_guest_sees_the_code_only_after_the_providers_word(shop):
    page = check_out(stranger(shop))
    assert "Waiting for your payment" in page
    assert "CODE-" not in page.response.text
    assert page.visitor.get(f"{page.path}/codes.txt").status == 404

    shop.settled(shop.pay("tx-1", order=order_id(page)))

    page = page.visitor.get(page.url)
    assert page.texts(".code code") == ["CODE-1"]
    download = page.follow("Download")
    assert download.response.text == "Card\r\nCODE-1\r\n"
    assert page.headers["Cache-Control"] == download.headers["Cache-Control"] == "no-store"


def test_a_double_click_and_a_reload_make_one_order(shop):
    guest = stranger(shop)
    url, fields = fill_cart(guest).filled("Pay", email=ANNA)
    send = partial(guest.request, "POST", url, data=fields)

    pages = [*at_once([send] * 25), send()]

    [order] = shop.all("/orders")
    assert {page.path for page in pages} == {f"/orders/{order['id']}"}


def test_a_double_click_debits_a_wallet_once(shop):
    shop.top_up("200")
    anna = customer(shop)
    url, fields = fill_cart(anna).filled("Pay", pay_with="wallet")

    pages = at_once([partial(anna.request, "POST", url, data=fields)] * 10)

    assert {tuple(page.texts(".code code")) for page in pages} == {("CODE-1",)}
    assert shop.wallet() == (150, 0)


def test_another_browser_cannot_get_an_order_by_repeating_its_form(shop):
    guest, other = stranger(shop), stranger(shop)
    url, fields = fill_cart(guest).filled("Pay", email=ANNA)
    first = guest.request("POST", url, data=fields)

    second = fill_cart(other).submit("Pay", email=ANNA, form_token=fields["form_token"])

    assert order_id(second) != order_id(first)
    assert other.get(first.url).status == 404


def test_a_guest_never_gets_the_wallet_of_the_address_they_type(shop):
    shop.top_up("200")

    assert check_out(stranger(shop), pay_with="wallet").status == 422
    page = check_out(stranger(shop))
    shop.settled(shop.pay("tx-1", "70.00", order=order_id(page)))

    assert shop.wallet() == (200, 0)
    assert [wallet["balance"] for wallet in shop.all("/customers", email=ANNA, guest="true")] == [
        "20.00"
    ]


def test_strangers_cannot_tie_up_more_than_half_of_the_stock(make_shop):
    shop = make_shop(stock=10)
    carts = [fill_cart(stranger(shop), quantity) for quantity in [10, 6] + [1] * 12]

    pages = at_once([partial(cart.submit, "Pay", email=BEN) for cart in carts])

    assert shop.in_stock() >= 5
    assert sum("Waiting for your payment" in page for page in pages) >= 12
    assert len(bought(shop, stranger(shop), 5).texts(".code code")) == 5


def test_the_buyer_never_pays_a_price_that_they_did_not_see(shop):
    cart = fill_cart(stranger(shop))
    shop.request("PATCH", "/products/card", json={"price": "60.00"})

    refused = cart.submit("Pay", email=ANNA)

    assert "The price has changed" in refused
    assert (refused.typed("email"), shop.all("/orders")) == (ANNA, [])
    assert shop.order(order_id(refused.submit("Pay PLN 60.00")))["total"] == "60.00"


def test_the_accepted_terms_stay_on_record(shop):
    owner, guest = staff(shop), stranger(shop)
    publish_terms(owner, "First terms.")
    cart = fill_cart(guest)
    assert cart.submit("Pay", email=ANNA).fault("terms") == "Accept the terms to order."

    page = cart.submit("Pay", email=ANNA, terms="y")
    stale = fill_cart(guest)
    publish_terms(owner, "Second terms.")

    assert "First terms." in guest.get(page.url).follow("terms that you accepted")
    assert "Second terms." in guest.get("/legal/terms")
    assert "have changed" in stale.submit("Pay", email=ANNA, terms="y").fault("terms")


def add_coupon(shop):
    shop.sql(
        "INSERT INTO coupons (tenant_id, id, code, percent_off, once_per_email) "
        "VALUES (%s, 'cpn_1', 'INDIRIM10', 10, false)",
        shop.id,
    )


def test_a_coupon_is_taken_off_however_it_is_typed(shop):
    add_coupon(shop)
    cart = fill_cart(stranger(shop), 2)
    assert cart.submit("Apply", coupon="nothing").fault("coupon") == "There is no such coupon."

    page = cart.submit("Apply", coupon=" İndirim 10").submit("Pay PLN 90.00", email=ANNA)

    order = shop.order(order_id(page))
    assert (order["total"], order["discount"]) == ("90.00", "10.00")


@pytest.mark.parametrize(
    "typed", ["", "anna", "anna@example", "a@b@example.com", "<b>@example.com"]
)
def test_a_bad_address_is_kept_and_named(shop, typed):
    page = check_out(stranger(shop), email=typed)

    assert (page.status, page.typed("email"), shop.all("/orders")) == (422, typed, [])
    assert page.fault("email")


def test_the_cart_takes_no_more_than_is_in_stock(shop):
    cart = fill_cart(stranger(shop), 9)

    assert "at most 5" in cart
    assert cart.typed("quantity") == "5"
    assert "Your cart is empty" in cart.submit("Remove")


def test_a_provider_that_is_down_costs_the_buyer_nothing_and_can_be_tried_again(shop, stripe_api):
    stripe_api.attach(shop)
    stripe_api.is_down = True
    page = check_out(stranger(shop), pay_with="stripe")
    assert "Nothing was charged" in page
    assert (shop.in_stock(), shop.incidents()) == (5, ["checkout_failed"])

    stripe_api.is_down = False
    leaving = page.submit("Open the payment page")

    [session] = stripe_api.sessions
    assert (leaving.headers["Location"], session["success_url"]) == (session["url"], page.url)


def test_a_hidden_product_or_connection_cannot_be_used(shop):
    cart = fill_cart(stranger(shop))

    shop.sql("UPDATE connections SET offered = false WHERE {mine}")
    assert cart.submit("Pay", email=ANNA).status == 422
    shop.sql("UPDATE connections SET offered = true WHERE {mine}")
    shop.sql("UPDATE products SET listed = false WHERE {mine}")
    assert cart.submit("Pay", email=ANNA).status == 422
    assert (cart.visitor.get("/products/card").status, shop.all("/orders")) == (404, [])


@pytest.mark.parametrize(
    ("switch", "says", "attempts", "kinds"),
    [
        ("once", "Here is your code", 1, ["payment", "purchase"]),
        ("repeat", "Here is your code", 8, ["payment", "purchase"]),
        ("at_once", "Here is your code", 10, ["payment", "purchase"]),
        ("late", "Here is your code", 1, ["payment", "purchase"]),
        ("cancel_first", "was cancelled", 2, ["payment", "refund"]),
        ("decline", "has expired", 1, []),
    ],
)
def test_the_sandbox_sends_what_its_switch_says(shop, switch, says, attempts, kinds):
    shop.connect("sandbox", "sandbox")

    page = check_out(staff(shop), pay_with="sandbox").submit("Pay", switch=switch)

    wait_for_text(page, says)
    assert len(shop.all("/attempts")) == attempts
    assert [kind for kind, _ in shop.ledger()] == kinds


def test_outside_the_demo_no_stranger_pays_with_the_sandbox(shop):
    shop.connect("sandbox", "sandbox")
    guest = stranger(shop)

    page = check_out(guest, pay_with="sandbox")

    assert page.status == guest.post(page.path, switch="once").status == 403
    assert shop.all("/attempts") == []
    shop.sql("UPDATE tenants SET is_demo = true WHERE id = %s", shop.id)
    wait_for_text(guest.get(page.url).submit("Pay"), "Here is your code")


@pytest.mark.parametrize("role", ["agent", "finance"])
def test_other_staff_get_codes_by_the_sandbox_only_if_an_owner_pays(shop, role):
    shop.connect("sandbox", "sandbox")
    colleague = staff(shop, role)

    page = check_out(colleague, pay_with="sandbox")

    assert page.status == colleague.post(page.path, switch="once").status == 403
    assert shop.all("/attempts") == []
    staff(shop).post(page.path, switch="once")
    wait_for_text(colleague.get(f"/orders/{order_id(page)}"), "Here is your code")


def test_a_live_shop_cannot_have_a_sandbox(make_shop):
    body = {"name": "sandbox", "provider": "sandbox"}

    assert make_shop(live=True).request("POST", "/connections", json=body).status_code == 422


def test_two_tabs_of_one_cart_make_one_order_and_a_new_cart_another(shop):
    shop.top_up("200")
    anna = customer(shop)
    tabs = [fill_cart(anna), anna.get("/cart").submit("Pay", pay_with=None)]

    assert len({tab.submit("Pay", pay_with="wallet").path for tab in tabs}) == 1
    assert shop.wallet() == (150, 0)
    check_out(anna, pay_with="wallet")
    assert shop.wallet() == (100, 0)


def test_a_cent_does_not_tie_up_the_stock(shop):
    page = check_out(stranger(shop), 5)

    shop.settled(shop.pay("tx-1", "0.01", order=order_id(page)))

    assert shop.in_stock() == 5
    shop.settled(shop.pay("tx-2", "249.99", order=order_id(page)))
    assert len(shop.order(order_id(page))["codes"]) == 5


def test_a_late_payment_and_a_checkout_with_one_coupon_do_not_deadlock(shop):
    add_coupon(shop)
    shop.top_up("200")
    late = shop.place(coupon="INDIRIM10")
    shop.expire(late)
    is_asleep = "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'"

    with shop.sabotaged("ledger", "PERFORM pg_sleep(2)", when="NEW.kind = 'payment'"):
        event_id = shop.pay("tx-1", "45.00", order=late)
        eventually(lambda: shop.sql(is_asleep))
        assert shop.try_order(coupon="INDIRIM10", pay_with="wallet").status_code == 201
        shop.settled(event_id)

    assert shop.order(late)["status"] == "delivered"
    assert "deadlock" not in (shop.installation.data_dir / "postgresql.log").read_text()


def test_the_address_that_a_refused_form_leaves_leads_back_to_its_page(shop):
    refused = fill_cart(stranger(shop)).submit("Apply", coupon="nothing")

    assert refused.visitor.get(refused.url).path == "/cart"


def test_a_buyer_whose_answer_was_lost_is_warned_before_a_different_order(shop):
    cart = fill_cart(stranger(shop))
    cookies = dict(cart.visitor.cookies)
    cart.submit("Pay", email=ANNA)
    cart.visitor.cookies = cookies

    warned = cart.submit("Pay", email=BEN)

    assert "already sent" in warned
    warned.submit("Pay")
    assert [order["email"] for order in shop.all("/orders")] == [ANNA, BEN]
