"""Leaving the cart or the pay page, and coming back, loses nothing."""

from functools import partial

import pytest

from tests.support.buying import check_out, fill_cart, order_id, publish_terms
from tests.support.gateways import BUYER
from tests.support.shop import ANNA, BEN
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once


def add_coupon(shop, code="TEN", **terms):
    terms = terms if "amount_off" in terms else {"percent_off": "10"} | terms
    assert "is added" in staff(shop).post("/console/coupons/new", code=code, **terms)


def with_coupon(visitor, quantity=1):
    return fill_cart(visitor, quantity).submit("Apply", coupon="ten")


def orders(shop):
    return [(order["status"], order["total"]) for order in shop.all("/orders")]


def is_ticked(page):
    return page.html.select_one("[name=terms]").has_attr("checked")


def test_the_cart_offers_the_unpaid_order_and_its_own_pay_page(shop, stripe_api):
    stripe_api.attach(shop)
    guest = stranger(shop)
    leaving = check_out(guest, 2, pay_with="stripe")

    back = guest.get("/cart")

    assert "Your order is waiting for payment We have received no payment for it" in back
    assert "2 × Card" in back
    again = back.submit("Open the payment page")
    assert (again.headers["Location"], len(stripe_api.bills)) == (leaving.headers["Location"], 1)
    assert "Your cart is empty" in stranger(shop).get("/cart")


def test_the_unpaid_order_goes_back_into_the_cart_with_all_that_was_typed(make_shop, paytr):
    shop = make_shop(currency="TRY")
    paytr.attach(shop), add_coupon(shop, once_per_email="y"), publish_terms(staff(shop))
    guest = stranger(shop)
    with_coupon(guest, 2).submit("Pay", email=ANNA, terms="y", pay_with="paytr", **BUYER)

    cart = guest.get("/cart").submit("Put it back in the cart")

    assert [cart.typed(name) for name in ("quantity", "email", "name")] == [
        "2",
        ANNA,
        BUYER["name"],
    ]
    assert cart.submit("Pay").html.iframe
    assert orders(shop) == [("cancelled", "90.00"), ("pending", "90.00")]


@pytest.mark.parametrize("limit", [{"once_per_email": "y"}, {"max_uses": "1"}])
@pytest.mark.parametrize("visit", [stranger, customer])
def test_a_coupon_that_ones_own_unpaid_order_holds_works_in_a_new_cart(shop, limit, visit):
    add_coupon(shop, **limit)
    buyer = visit(shop)
    email = {"email": ANNA} if visit is stranger else {}
    with_coupon(buyer).submit("Pay", pay_with="pay", **email)

    cart = with_coupon(buyer, 2)
    assert "Ordering now cancels that order" in cart
    url, fields = cart.filled("Pay", pay_with="pay")
    pages = at_once([partial(buyer.request, "POST", url, data=fields)] * 5)

    assert len({order_id(page) for page in pages}) == 1
    assert orders(shop) == [("cancelled", "45.00"), ("pending", "90.00")]


def test_a_coupon_without_a_limit_cancels_nothing(shop):
    add_coupon(shop)
    guest = stranger(shop)

    for _ in range(2):
        with_coupon(guest).submit("Pay", email=ANNA)

    assert orders(shop) == [("pending", "45.00")] * 2


def test_an_order_that_has_money_keeps_its_coupon(shop):
    add_coupon(shop, once_per_email="y")
    guest = stranger(shop)
    first = with_coupon(guest).submit("Pay", email=ANNA)
    cart = with_coupon(guest)
    shop.settled(shop.pay("tx-1", "1.00", order=order_id(first)))

    assert "has already been used with this address" in cart.submit("Pay")
    assert orders(shop) == [("pending", "45.00")]


def test_typing_an_address_cancels_no_order_of_another_browser(shop):
    add_coupon(shop, once_per_email="y")
    with_coupon(stranger(shop)).submit("Pay", email=ANNA)

    refused = with_coupon(stranger(shop)).submit("Pay", email=ANNA)

    assert "An unpaid order with this address holds this coupon" in refused
    assert orders(shop) == [("pending", "45.00")]


@pytest.mark.parametrize(
    ("button", "change"),
    [
        ("Apply", {"coupon": "TEN"}),
        ("Apply", {"coupon": "nothing"}),
        ("Apply", {"coupon": ""}),
        ("Update", {"quantity": "2"}),
        ("Update", {"quantity": "9"}),
        ("Update", {"quantity": "many"}),
    ],
)
def test_what_was_typed_survives_every_button_of_the_cart(shop, button, change):
    add_coupon(shop), publish_terms(staff(shop))

    cart = fill_cart(stranger(shop)).submit(button, email="anna@exam", terms="y", **change)

    for page in (cart, cart.visitor.get("/cart")):
        assert (page.typed("email"), is_ticked(page)) == ("anna@exam", True)


def test_a_tick_counts_neither_for_new_terms_nor_for_the_next_order(shop):
    owner, guest = staff(shop), stranger(shop)
    publish_terms(owner)
    fill_cart(guest).submit("Update", email=ANNA, terms="y")
    publish_terms(owner, "Other terms.")
    assert not is_ticked(guest.get("/cart"))

    guest.get("/cart").submit("Pay", terms="y")

    assert not is_ticked(fill_cart(guest))


def test_what_an_account_typed_is_gone_when_it_signs_out(make_shop, paytr):
    shop = make_shop(currency="TRY")
    paytr.attach(shop)
    anna = customer(shop)
    assert fill_cart(anna).submit("Update", **BUYER).typed("name") == BUYER["name"]

    anna.post("/account/sign-out")

    assert not anna.get("/cart").typed("name")


def test_pay_takes_a_quantity_and_a_coupon_that_were_only_typed(shop):
    add_coupon(shop, max_uses="1")
    guest = stranger(shop)
    url, fields = fill_cart(guest).filled("Pay", email=ANNA, quantity="5", coupon="ten")

    pages = at_once([partial(guest.request, "POST", url, data=fields)] * 5)

    assert len({order_id(page) for page in pages}) == 1
    assert orders(shop) == [("pending", "225.00")]


def test_pay_after_a_change_never_takes_a_price_that_was_not_shown(shop):
    cart = fill_cart(stranger(shop))
    shop.request("PATCH", "/products/card", json={"price": "60.00"})

    refused = cart.submit("Pay", email=ANNA, quantity="2")

    assert ("The price has changed" in refused, orders(shop)) == (True, [])
    assert order_id(refused.submit("Pay PLN 120.00"))


def test_a_wallet_pays_only_a_total_that_was_shown(shop):
    shop.top_up("200")

    asked = fill_cart(customer(shop)).submit("Pay PLN 50.00", pay_with="wallet", quantity="3")

    assert ("Check the new total" in asked, shop.wallet()) == (True, (200, 0))
    asked.submit("Pay PLN 150.00")
    assert shop.wallet() == (50, 0)


def test_a_wrong_coupon_beside_pay_orders_nothing_and_keeps_the_rest(shop):
    refused = fill_cart(stranger(shop)).submit("Pay", email=BEN, quantity="2", coupon="nothing")

    assert (refused.fault("coupon"), orders(shop)) == ("There is no such coupon.", [])
    assert (refused.typed("email"), refused.typed("quantity")) == (BEN, "2")


def test_a_total_below_the_providers_minimum_is_named_and_the_cart_is_back(shop, stripe_api):
    stripe_api.attach(shop), add_coupon(shop, amount_off="49")

    cart = with_coupon(stranger(shop)).submit("Pay", email=ANNA, pay_with="stripe")

    assert "PLN 1.00 is too little for this way to pay. Nothing was charged." in cart
    assert (cart.path, shop.incidents(), shop.in_stock()) == ("/cart", [], 5)
    leaving = cart.submit("Take the coupon off").submit("Pay PLN 50.00")
    assert leaving.headers["Location"] == stripe_api.bills[0]["url"]


def test_a_top_up_and_the_api_name_the_minimum_too(shop, stripe_api):
    stripe_api.attach(shop), add_coupon(shop, amount_off="49")

    form = customer(shop).post("/account/top-up", amount="1", pay_with="stripe")
    answer = shop.try_order(pay_with="stripe", coupon="TEN").json()

    assert "too little" in form.fault("amount")
    assert "too little" in answer["detail"]


def test_add_to_cart_that_meets_an_outage_adds_once_when_it_is_sent_again(shop):
    guest = stranger(shop)
    url, fields = guest.get("/products/card").filled("Add to cart", quantity="2")
    outage = "RAISE EXCEPTION 'planted outage' USING ERRCODE = 'lock_not_available'"
    shop.sql(
        f"""
        CREATE FUNCTION outage_{shop.id}() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
            IF current_tenant_id() = {shop.id} THEN {outage}; END IF; RETURN true;
        END $$;
        CREATE POLICY outage_{shop.id} ON products AS RESTRICTIVE USING (outage_{shop.id}())
        """
    )
    try:
        assert guest.request("POST", url, data=fields).status == 503
    finally:
        shop.sql(f"DROP FUNCTION outage_{shop.id} CASCADE")

    carts = [guest.request("POST", url, data=fields) for _ in range(2)]

    assert [cart.typed("quantity") for cart in carts] == ["2", "2"]


@pytest.mark.parametrize(("code", "status"), [("lock_not_available", 503), ("data_exception", 500)])
def test_a_form_whose_commit_fails_leaves_no_word_of_success(shop, code, status):
    owner = staff(shop)
    shop.sql(
        f"""
        CREATE FUNCTION fault_{shop.id}() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE EXCEPTION 'planted fault' USING ERRCODE = '{code}'; END $$;
        CREATE CONSTRAINT TRIGGER fault_{shop.id} AFTER INSERT ON coupons INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.tenant_id = {shop.id}) EXECUTE FUNCTION fault_{shop.id}()
        """
    )
    try:
        failed = owner.post("/console/coupons/new", code="TEN", percent_off="10")
    finally:
        shop.sql(f"DROP FUNCTION fault_{shop.id} CASCADE")

    assert failed.status == status
    assert not any("is added" in page for page in (failed, owner.get("/console/coupons")))


@pytest.mark.parametrize(("terms", "total"), [({}, None), ({"for_dealers": "y"}, "36.00")])
def test_a_new_coupon_is_for_dealers_only_if_the_owner_says_so(shop, terms, total):
    add_coupon(shop, **terms)
    dealer = customer(shop)
    shop.sql(
        "INSERT INTO tiers (id, name, percent_off, tenant_id) VALUES ('tier_1', 'Gold', 20, %s)",
        shop.id,
    )
    shop.sql("UPDATE customers SET tier_id = 'tier_1' WHERE {mine}")

    cart, by_api = with_coupon(dealer), shop.try_order(coupon="TEN")

    assert ("does not apply to dealers" in cart) == (total is None)
    assert (by_api.status_code, by_api.json().get("total")) == (201 if total else 422, total)
    assert shop.try_order(coupon="TEN", email=BEN).json()["total"] == "45.00"
