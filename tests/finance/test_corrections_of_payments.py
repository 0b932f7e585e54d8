"""Refunds that finance entered in error. The order costs 50.00 PLN."""

import pytest

from tests.support.buying import bought, order_id
from tests.support.receipts import amounts
from tests.support.refunding import ask, mails, payment_id, sold, spend_from_wallet
from tests.support.shop import ANNA
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once


def correct(shop, refund_id, finance=None):
    return (finance or staff(shop, "finance")).post(f"/console/refunds/{refund_id}/correct")


@pytest.mark.parametrize(
    ("way", "paid_back"), [({"reference": "R-1"}, 1), ({"to": "wallet"}, 0)], ids=["hand", "wallet"]
)
def test_a_mistyped_refund_is_taken_back_once_and_the_sale_stands_again(shop, way, paid_back):
    order, finance = sold(shop), staff(shop, "finance")
    mistyped = ask(shop, order=order, amount="50", **way)

    pages = at_once([lambda: correct(shop, mistyped, finance)] * 3)

    assert all("Corrected" in page for page in pages)
    assert (shop.order(order)["status"], shop.wallet()) == ("delivered", (0, 0))
    assert shop.payment("tx-1") == ("succeeded", 50, 0)
    assert mails(shop, "refund_corrected") == [ANNA]
    right = ask(shop, order=order, amount="5", **way)
    statuses = [shop.get(f"/refunds/{its_id}")["status"] for its_id in (mistyped, right)]
    assert statuses == ["corrected", "succeeded"]
    assert amounts(shop, order)[1:] == [
        ("refund", -50, -50 * paid_back, "0.00"),
        ("correction", 50, 50 * paid_back, "0.00"),
        ("refund", -5, -5 * paid_back, "0.00"),
    ]
    assert staff(shop).get("/console/activity").text.count("Correction: the refund") == 1


def test_a_corrected_payout_of_the_wallets_money_is_one_document_and_can_be_made_anew(shop):
    order = sold(shop)
    ask(shop, order=order, to="wallet", amount="20")
    payout = {"order": order, "reference": "R-1", "from_wallet": True}

    correct(shop, ask(shop, amount="25", **payout))

    assert amounts(shop, order)[2:] == [("refund", -5, -25, "0.00"), ("correction", 5, 25, "0.00")]
    assert shop.post("/refunds", "key", amount="2.50", **payout)["from_wallet"] == "2.50"
    assert shop.wallet() == (17.5, 0)


def test_a_corrected_refund_of_a_top_up_is_in_the_wallet_again(shop):
    shop.settled(shop.pay("tx-1", "80", email=ANNA))

    correct(shop, ask(shop, payment=payment_id(shop, "tx-1"), reference="R-1"))

    assert (shop.payment("tx-1"), shop.wallet()) == (("succeeded", 80, 0), (80, 0))


def test_what_the_sender_reports_of_a_refund_outlasts_its_correction(shop):
    order = sold(shop)
    too_much = ask(shop, order=order, amount="30", reference="R-1")
    right = ask(shop, order=order, amount="7", reference="R-2")
    shop.settled(shop.refund("tx-1", "3", refund_id="R-1"))
    shop.settled(shop.refund("tx-1", "7", refund_id="R-2"))

    assert "has reported this refund itself" in correct(shop, right)
    correct(shop, too_much)

    assert (shop.payment("tx-1"), shop.wallet()) == (("succeeded", 50, 10), (0, 0))


def test_a_refund_to_the_wallet_that_was_spent_or_paid_out_stands(shop):
    order = sold(shop)
    refund_id = ask(shop, order=order, to="wallet", amount="20")
    spend_from_wallet(shop, "5")
    assert "PLN 5.00 of this refund has been spent" in correct(shop, refund_id)

    shop.top_up("100")
    ask(shop, order=order, amount="10", reference="R-1", from_wallet=True)

    assert "has since gone from the wallet" in correct(shop, refund_id)
    assert shop.ledger(kind="reversal") == []


def test_a_guests_refund_is_taken_back_from_the_account_that_collected_it(shop):
    refund_id = ask(shop, order=order_id(bought(shop, stranger(shop))), to="wallet", amount="20")
    customer(shop).post("/account/collect")

    assert "The entry is corrected" in correct(shop, refund_id)

    assert shop.sql("SELECT balance, collected FROM customers WHERE {mine}") == [(0, 0), (0, 0)]


def test_an_order_that_a_mistaken_refund_ended_stays_ended(make_shop):
    shop = make_shop(stock=0)
    shop.settled(shop.buy("tx-1")), shop.settled(shop.buy("tx-2"))
    by_hand = ask(shop, payment=payment_id(shop, "tx-1"), reference="R-1")
    to_wallet = ask(shop, payment=payment_id(shop, "tx-2"), to="wallet")

    correct(shop, by_hand)

    assert "ended the order" in correct(shop, to_wallet)
    assert ([order["status"] for order in shop.all("/orders")], shop.wallet()) == (
        ["refunded"] * 2,
        (100, 0),
    )


def test_a_correction_reverses_its_own_row_among_several_of_one_amount(shop):
    shop.settled(shop.pay("tx-1", "80", email=ANNA))
    payment = payment_id(shop, "tx-1")
    refunds = [ask(shop, payment=payment, amount="10", reference=f"R-{turn}") for turn in "123"]

    correct(shop, refunds[1])

    rows = shop.all("/ledger", kind="refund")
    assert [row["reversed_by"] is not None for row in rows] == [False, True, False]


def test_a_correction_does_not_tell_the_buyer_that_they_paid_too_much(shop):
    order = sold(shop)
    ask(shop, order=order, to="wallet", amount="20")

    correct(shop, ask(shop, order=order, amount="25", reference="R-1", from_wallet=True))

    assert (mails(shop, "refund_corrected"), mails(shop, "paid_extra")) == ([ANNA], [])
