"""What only PayTR does. `test_conformance.py` has the rest."""

from decimal import Decimal

import pytest

from tests.support.gateways import BUYER
from tests.support.shop import unique, verdict
from tests.support.visitors import customer, staff

SALE = [("payment", 50), ("purchase", 50)]


@pytest.fixture
def shop(make_shop, paytr):
    made = make_shop(currency="TRY")
    paytr.attach(made)
    return made


def ring(shop, *notifications):
    for signed in notifications:
        answer = shop.hook(signed, "paytr")
        assert (answer.status_code, answer.content) == (200, b"OK")
        shop.drain()


def test_the_stand_in_checks_a_token_as_paytrs_own_collection_makes_it(paytr):
    form = {
        "merchant_id": "100001",
        "user_ip": "203.0.113.7",
        "merchant_oid": "POSTMAN1767225600000PAYTR",
        "email": "buyer@example.com",
        "payment_amount": "3600",
        "user_basket": "W1siw5xyw7xuIEFkxLEgMSIsIjE4LjAwIiwxXSxb"
        "IsOccsO8biBBZMSxIDEiLCIxOC4wMCIsMV1d",
        "no_installment": "1",
        "max_installment": "0",
        "currency": "TL",
        "test_mode": "1",
    }

    assert paytr.token_of(form) == "LKYo+BS32NO6N+3tw3YuW+9y/yzthpmEamUBg9I8Vi0="


def test_paytr_is_told_what_it_needs_and_none_of_it_is_kept(shop, paytr):
    buyer = BUYER | {"ip": "::ffff:203.0.113.7", "national_id": "11111111110"}

    shop.place(pay_with="paytr", quantity=2, buyer=buyer)

    [bill] = paytr.bills
    told = ("payment_amount", "currency", "test_mode", "user_ip", "user_phone", "user_name")
    assert [bill[name] for name in told] == [
        *("10000", "TL", "1", "203.0.113.7", "05550000000", "Ayşe Örnek")
    ]
    assert "11111111110" not in str(bill)
    assert shop.sql("SELECT buyer FROM checkouts WHERE {mine}") == [(None,)]


@pytest.mark.parametrize(
    "change", [{"name": ""}, {"address": None}, {"phone": "call me"}, {"ip": "home"}], ids=str
)
def test_a_detail_that_is_missing_or_wrong_is_named_and_places_no_order(shop, paytr, change):
    answer = shop.try_order(pay_with="paytr", buyer=BUYER | change)

    assert (answer.status_code, f"buyer.{next(iter(change))}" in answer.text) == (422, True)
    assert (shop.all("/orders"), shop.in_stock(), paytr.paths) == ([], 5, [])


def test_an_instalment_surcharge_is_not_wallet_credit(shop, paytr):
    bill = paytr.order(shop)

    ring(shop, paytr.paid(bill, "5375", payment_amount="5375", installment_count="3"))

    assert (shop.ledger(), shop.wallet(), shop.incidents()) == (SALE, (0, 0), [])
    assert shop.payment(bill["merchant_oid"]) == ("succeeded", 50, 0)
    [thread] = shop.threads()
    assert "surcharge of 3.75 TRY is not credited" in thread["lines"][0]["text"]


def test_a_top_up_in_instalments_credits_what_was_asked_for(shop, paytr):
    form = customer(shop).get("/account/top-up")
    frame = form.submit("Go to the payment", amount="20,50", pay_with="paytr", **BUYER)

    ring(shop, paytr.paid(paytr.bills[0], "2300"))

    assert shop.wallet() == (Decimal("20.50"), 0)
    assert "Your wallet is topped up" in frame.visitor.get(frame.url)


def test_unsigned_fields_decide_neither_amount_nor_currency(shop, paytr):
    short, whole = paytr.order(shop), paytr.order(shop)

    ring(shop, paytr.paid(short, "1000", payment_amount="5000"))
    assert (shop.order(short["ours"])["status"], shop.wallet()) == ("pending", (10, 10))

    ring(shop, paytr.paid(whole, payment_amount="1", currency="USD", test_mode="0"))
    assert (shop.order(whole["ours"])["status"], shop.incidents()) == ("delivered", [])


def test_a_live_shop_asks_for_live_money_and_delivers_nothing_for_a_test_card(make_shop, paytr):
    shop = make_shop(currency="TRY", live=True)
    paytr.attach(shop)
    played, real = paytr.order(shop), paytr.order(shop)
    assert played["test_mode"] == "0"

    ring(shop, paytr.paid(played, test_mode="1"), paytr.paid(played))
    assert (shop.ledger(), shop.incidents()) == ([], ["mode_mismatch"])

    ring(shop, paytr.paid(real))
    assert shop.ledger() == SALE


def test_a_test_shops_payment_buys_nothing_in_a_live_shop_with_the_same_keys(
    shop, make_shop, paytr
):
    live = make_shop(currency="TRY", live=True)
    paytr.attach(live)
    bill = paytr.order(shop)

    ring(live, paytr.paid(bill, test_mode="0"))

    assert live.event(f"paytr:{bill['merchant_oid']}:success")["status"] == "ignored"
    assert (live.ledger(), live.incidents()) == ([], [])


def test_a_failure_frees_the_codes_and_a_later_success_still_delivers(shop, paytr):
    bill = paytr.order(shop)

    ring(shop, paytr.failed(bill))
    assert (shop.order(bill["ours"])["status"], shop.in_stock()) == ("expired", 5)

    ring(shop, paytr.paid(bill))
    assert (shop.order(bill["ours"])["status"], shop.ledger()) == ("delivered", SALE)


def test_moving_a_digit_between_signed_fields_pays_nothing_and_claims_no_id(shop, paytr):
    signed = paytr.paid(paytr.order(shop))
    moved = signed["data"].replace(b"success&total_amount=5", b"success5&total_amount=")

    assert verdict(shop.hook(signed | {"data": moved}, "paytr")) == (400, "malformed")
    assert verdict(shop.hook(signed, "paytr")) == (200, "accepted")


def test_a_refusal_reserves_nothing_and_the_repeat_is_a_new_attempt(shop, paytr):
    key, rotation = unique(), "/connections/paytr/rotate"
    shop.post(rotation, settings={"merchant_salt": "wrong"})

    refused = shop.try_order(key, pay_with="paytr", buyer=BUYER)
    assert (refused.status_code, shop.in_stock()) == (502, 5)
    assert "PayTR refused: gecersiz: paytr_token" in refused.text

    shop.post(rotation, settings={"merchant_salt": paytr.settings["merchant_salt"]})
    order = shop.try_order(key, pay_with="paytr", buyer=BUYER).json()
    [bill] = paytr.bills
    assert bill["merchant_oid"].endswith("n2")
    ring(shop, paytr.paid(bill))
    assert shop.order(order["id"])["status"] == "delivered"


def test_the_drill_signs_with_the_key_of_today(shop, paytr, installation):
    ring(shop, paytr.paid(paytr.order(shop)))
    shop.post("/connections/paytr/rotate", settings={"merchant_key": "new"}, grace_seconds=0)

    assert installation.json("drill", "--tenant", shop.slug)["verdict"] == "duplicate"


def test_a_currency_that_paytr_does_not_take_is_refused_at_set_up(make_shop, paytr):
    shop, why = make_shop(), "This shop sells in PLN, and this provider takes only TRY, EUR"
    wanted = {"name": "paytr", "provider": "paytr", "settings": paytr.settings}

    answer = shop.request("POST", "/connections", json=wanted)

    assert (answer.status_code, why in answer.text) == (422, True)
    assert why in staff(shop).get("/console/connections/new/paytr")
