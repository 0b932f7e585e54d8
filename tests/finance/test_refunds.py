"""Refunds to the wallet and by hand, and the limits on how much can go back."""

from decimal import Decimal

import pytest

from tests.support import banking
from tests.support.buying import check_out, order_id
from tests.support.refunding import (
    ask,
    gone_back,
    mails,
    payment_id,
    refusal,
    sold,
    spend_from_wallet,
    try_refund,
)
from tests.support.shop import ANNA
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import at_once


@pytest.mark.parametrize("pay_with", ["pay", "wallet"])
def test_a_delivered_order_goes_to_the_wallet_in_parts_and_no_further(shop, pay_with):
    if pay_with == "wallet":
        shop.top_up("50")
    order = sold(shop) if pay_with == "pay" else shop.place(pay_with="wallet")

    first = shop.post("/refunds", "key", order=order, to="wallet", amount="20")
    assert (first["status"], shop.order(order)["status"]) == ("succeeded", "delivered")
    assert shop.ledger(event_id=first["event_id"]) == [("return", 20)]
    assert refusal(shop, order=order, to="wallet", amount="30.01")[0] == 422
    ask(shop, order=order, to="wallet")

    assert (shop.order(order)["status"], shop.wallet()) == ("refunded", (50, 0))
    assert refusal(shop, order=order, to="wallet")[0] == 409
    assert (shop.in_stock(), mails(shop)) == (4, [ANNA, ANNA])
    assert [thread["status"] for thread in shop.threads()] == ["resolved"]


def test_simultaneous_refunds_to_the_wallet_stop_at_the_price(shop):
    order = sold(shop)

    answers = at_once([lambda: try_refund(shop, order=order, to="wallet", amount="20")] * 6)

    assert (sum(answer.ok for answer in answers), shop.wallet()) == (2, (40, 0))


def test_a_waiting_order_goes_to_the_wallet_only_in_full(make_shop):
    shop = make_shop(stock=0)
    shop.settled(shop.buy("tx-1"))
    [order] = [order["id"] for order in shop.all("/orders")]

    assert "only be refunded in full" in refusal(shop, order=order, to="wallet", amount="10")[1]
    ask(shop, order=order, to="wallet")

    assert (shop.order(order)["status"], shop.wallet()) == ("refunded", (50, 0))


def test_money_that_was_taken_back_is_not_refunded_too(shop):
    order = sold(shop)
    shop.settled(shop.cancel("tx-1"))

    assert refusal(shop, order=order, to="wallet")[0] == 409
    assert refusal(shop, order=order, reference="R-1")[0] == 409


@pytest.mark.parametrize(
    ("refund_id", "amount", "incidents"),
    [("R-2", "10", ["payment_mismatch"]), ("R-1", "10", []), ("R-2", "5", [])],
)
def test_a_reported_refund_that_looks_like_one_by_hand_goes_to_finance(
    shop, refund_id, amount, incidents
):
    ask(shop, order=sold(shop, "50"), amount="10", reference="R-1")

    shop.settled(shop.refund("tx-1", amount, refund_id))

    assert shop.incidents() == incidents


def test_a_refund_by_hand_and_the_senders_notification_of_it_are_one(shop):
    order = sold(shop)
    assert "reference" in refusal(shop, order=order, amount="10")[1]

    made = shop.post("/refunds", "key", order=order, amount="10", reference="R-1")
    shop.settled(shop.refund("tx-1", "10", refund_id="R-1"))
    shop.settled(shop.refund("tx-1", "5", refund_id="R-2"))

    assert (made["way"], made["status"], gone_back(shop)) == ("by_hand", "succeeded", [10, 5])
    for known in ("R-1", "r-2"):
        assert "already on record" in refusal(shop, order=order, amount="10", reference=known)[1]


def test_two_people_cannot_record_one_transfer_back_twice(shop):
    banking.connect(shop), customer(shop)
    staff(shop).post("/console/transfers", **banking.received(ANNA))
    body = {"payment": shop.all("/payments")[0]["id"], "amount": "30"}

    answers = at_once(
        [
            lambda reference=reference: try_refund(shop, reference=reference, **body)
            for reference in ("FT-9", "ft 9", "FT9")
        ]
    )

    assert (sorted(answer.status_code for answer in answers), shop.wallet()) == (
        [201, 409, 409],
        (70, 0),
    )


def test_a_top_up_that_was_spent_is_refused_with_the_amounts(shop):
    shop.settled(shop.pay("tx-1", "80", email=ANNA))
    shop.place(pay_with="wallet")
    body = {"payment": payment_id(shop, "tx-1"), "reference": "R-1"}

    status, why = refusal(shop, **body)

    assert (status, "50.00" in why, "30.00" in why) == (402, True, True)
    assert refusal(shop, payment=body["payment"], to="wallet")[0] == 422
    ask(shop, amount="30", **body)
    assert shop.wallet() == (0, 0)


def test_a_surplus_goes_back_and_leaves_the_sale_alone(shop):
    order = sold(shop, "50", "50")
    assert "several payments" in refusal(shop, order=order, reference="R-1")[1]

    ask(shop, payment=payment_id(shop, "tx-2"), reference="R-1")

    assert (shop.order(order)["status"], shop.wallet()) == ("delivered", (0, 0))
    assert shop.ledger(kind="return") == []


def test_a_second_payment_that_was_spent_does_not_undo_the_sale_in_its_place(shop):
    sold(shop, "50", "50")
    spend_from_wallet(shop, "50")

    assert refusal(shop, payment=payment_id(shop, "tx-2"), reference="R-1")[0] == 402


def test_with_its_surplus_spent_only_the_whole_sale_can_go_back(shop):
    order = sold(shop, "60")
    spend_from_wallet(shop, "10")

    assert "surplus has been spent" in refusal(shop, order=order, amount="10", reference="R-1")[1]
    ask(shop, order=order, amount="50", reference="R-1")

    assert (shop.order(order)["status"], shop.wallet()) == ("refunded", (0, 0))
    assert shop.incidents() == []


def test_an_underpayment_goes_back_and_ends_its_order(shop):
    order = sold(shop, "49.99")

    ask(shop, order=order, reference="R-1")

    assert (shop.order(order)["status"], shop.wallet()) == ("cancelled", (0, 0))
    assert (gone_back(shop), shop.in_stock()) == ([Decimal("49.99")], 5)


def test_a_guests_surplus_comes_back_out_of_the_account_that_collected_it(shop):
    order = order_id(check_out(stranger(shop)))
    shop.settled(shop.pay("tx-1", "80", order=order))
    page = customer(shop).get("/account")
    page.visitor.post(page.html.select_one("form[action*=collect]")["action"])
    spend_from_wallet(shop, "10")

    assert refusal(shop, order=order, amount="30", reference="R-1")[0] == 402
    ask(shop, order=order, amount="20", reference="R-1")

    wallets = shop.sql("SELECT balance, collected FROM customers WHERE {mine} ORDER BY seq")
    assert (wallets, shop.incidents()) == ([(0, 10), (0, 0)], [])


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"order": None}, 422),
        ({"order": "ord_0"}, 404),
        ({"order": None, "payment": "pay_0"}, 404),
        ({"amount": "0"}, 422),
        ({"amount": "10,50"}, 422),
        ({"amount": "0.001"}, 422),
        ({"to": "card"}, 422),
        ({"reference": "R-1"}, 422),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(shop, body, status):
    assert refusal(shop, **{"order": sold(shop), "to": "wallet"} | body)[0] == status
    assert shop.all("/refunds") == []


def test_a_dealers_key_cannot_refund(shop):
    order, dealer = sold(shop), customer(shop)
    shop.sql("INSERT INTO tiers VALUES (%s, 'tier_1', 'Gold', 5)", shop.id)
    shop.sql("UPDATE customers SET tier_id = 'tier_1' WHERE {mine}")
    shop.api_key = dealer.get("/account/api").submit("Make a key").texts(".copyable code")[0]

    assert shop.order(order)["status"] == "delivered"
    assert refusal(shop, order=order, to="wallet")[0] == 403
    assert shop.request("GET", "/refunds").status_code == 403


def test_another_shop_sees_no_refund_and_makes_none(shop, make_shop):
    order, other = sold(shop), make_shop()
    refund_id = ask(shop, order=order, to="wallet", amount="1")

    assert other.request("GET", f"/refunds/{refund_id}").status_code == 404
    assert (other.all("/refunds"), refusal(other, order=order, to="wallet")[0]) == ([], 404)


@pytest.fixture
def partly_given(make_shop):
    """A shop, and its order of 100 of which 40 was refunded to the wallet."""
    shop = make_shop(price="100.00")
    order = sold(shop, "100")
    ask(shop, order=order, to="wallet", amount="40")
    return shop, order


@pytest.mark.parametrize("made_by", ["finance", "the provider's panel"])
def test_a_refund_to_the_source_comes_on_top_of_one_to_the_wallet(partly_given, made_by):
    shop, order = partly_given

    if made_by == "finance":
        ask(shop, order=order, amount="30", reference="R-1")
    else:
        shop.settled(shop.refund("tx-1", "30"))

    assert (shop.wallet(), gone_back(shop)) == ((40, 0), [30])
    assert shop.ledger(kind="return") == [("return", 40), ("return", 30)]


def test_finance_can_choose_to_pay_the_wallets_money_out(partly_given):
    shop, order = partly_given
    body = {"order": order, "from_wallet": True}

    first = shop.post("/refunds", "key-1", amount="30", reference="R-1", **body)
    assert (first["from_wallet"], shop.wallet()) == ("30.00", (10, 0))
    second = shop.post("/refunds", "key-2", amount="30", reference="R-2", **body)

    assert (second["from_wallet"], shop.wallet()) == ("10.00", (0, 0))
    assert shop.ledger(kind="return") == [("return", 40), ("return", 20)]
    assert refusal(shop, amount="1", reference="R-3", **body)[0] == 409


def test_the_wallets_money_is_paid_out_unasked_only_with_all_the_rest(partly_given):
    shop, order = partly_given

    status, why = refusal(shop, order=order, amount="61", reference="R-1")
    assert (status, "40.00 was refunded to the wallet" in why) == (422, True)
    everything = shop.post("/refunds", "key", order=order, reference="R-1")

    assert (everything["amount"], everything["from_wallet"]) == ("100.00", "40.00")
    assert (shop.order(order)["status"], shop.wallet()) == ("refunded", (0, 0))


def test_a_surplus_still_goes_before_the_sale_when_the_wallet_was_given_some(partly_given):
    shop, order = partly_given
    shop.settled(shop.pay("tx-2", "25", order=order))
    spend_from_wallet(shop, "15")

    ask(shop, payment=payment_id(shop, "tx-2"), reference="R-1")

    assert (shop.wallet(), shop.ledger(kind="return")) == ((25, 0), [("return", 40)])


def test_nothing_goes_to_the_wallet_while_a_payment_is_in_review(shop):
    shop.set_limits(first_purchase="0")
    order = sold(shop)

    status, why = refusal(shop, order=order, to="wallet")
    form = staff(shop).get(f"/console/orders/{order}/refund")

    assert (status, "waits in review" in why, shop.all("/refunds")) == (409, True, [])
    assert "To the buyer's wallet" not in form
    assert "nothing can be refunded to the wallet" in form
    ask(shop, order=order, reference="R-1")
    assert ([review["status"] for review in shop.all("/reviews")], shop.wallet()) == (
        ["returned"],
        (0, 0),
    )
