from decimal import Decimal

import pytest

from tests.support.banking import ticked
from tests.support.buying import bought, check_out, order_id, wait_for_text
from tests.support.refunding import ask, gone_back, payment_id
from tests.support.shop import ANNA
from tests.support.visitors import staff, stranger
from tests.support.waiting import at_once


def form_for(visitor, page):
    return visitor.get(f"/console/orders/{order_id(page)}").follow("Refund")


def test_finance_refunds_a_sandbox_sale_and_the_buyer_is_told(shop):
    shop.connect("sandbox", "sandbox")
    owner = staff(shop)
    order = wait_for_text(check_out(owner, pay_with="sandbox").submit("Pay"), "Here is your code")
    form = form_for(staff(shop, "finance"), order)
    assert "Back through sandbox: up to PLN 50.00" in form
    assert "Codes already delivered stay delivered" in form

    question = form.submit("Continue", amount="10,50", reason="<b>Goodwill</b>")
    assert ("Refund PLN 10.50?" in question, shop.all("/refunds")) == (True, [])
    assert question.submit("Change").typed("amount") == "10,50"
    wait_for_text(question.submit("Refund"), "Refunded <b>Goodwill</b> finance@example.com")

    assert gone_back(shop) == [Decimal("10.50")]
    buyers = owner.get(order.url)
    assert ("PLN 10.50 was refunded" in buyers, "Goodwill" in buyers) == (True, False)
    assert "We have refunded PLN 10.50 of order" in owner.get("/console/mail").follow("Refund")
    assert "Asked to refund PLN 10.50" in owner.get("/console/activity")


def test_a_double_click_is_one_refund(shop):
    form = form_for(staff(shop, "finance"), bought(shop, stranger(shop)))
    question = form.submit("Continue", to="wallet", amount="50", reason="Faulty")

    pages = at_once([lambda: question.submit("Refund")] * 4)

    assert [page.status for page in pages] == [200] * 4
    assert shop.ledger(kind="return") == [("return", 50)]


def test_of_two_people_who_confirm_at_once_the_second_is_shown_the_first_ones_refund(shop):
    order = bought(shop, stranger(shop))
    questions = [
        form_for(staff(shop, role), order).submit("Continue", to="wallet", amount="10", reason=role)
        for role in ("owner", "finance")
    ]

    pages = at_once([lambda question=question: question.submit("Refund") for question in questions])

    [second] = [page for page in pages if page.status == 422]
    assert ("Another refund was made just now" in second, second.typed("amount")) == (True, "10")
    assert shop.ledger(kind="return") == [("return", 10)]
    assert "PLN 10.00 is kept for you" in order.visitor.get(order.url)


def test_a_refused_form_names_the_fault_and_keeps_what_was_typed(shop):
    shop.settled(shop.pay("tx-1", "80", email=ANNA))
    shop.place(pay_with="wallet")
    [wallet] = shop.all("/customers")
    payments = staff(shop).get(f"/console/customers/{wallet['id']}").follow("Payments and refunds")
    form = payments.follow("tx-1").follow("Refund")
    assert form.typed("amount") == "30.00"

    page = form.submit("Continue", amount="31", reference="R-1", reason="Closing")

    assert "PLN 50.00 of this money has been spent" in page.fault("amount")
    assert (page.typed("reference"), page.typed("reason")) == ("R-1", "Closing")
    assert page.submit("Continue", amount="30", reference="").fault("reference")
    page.submit("Continue", amount="30").submit("Refund")
    again = form.visitor.get(f"/console/payments/{payment_id(shop, 'tx-1')}/refund")
    assert ("Nothing can go back" in again, shop.wallet()) == (True, (0, 0))


def test_a_refund_resolves_the_request_for_it(shop):
    order = bought(shop, stranger(shop))
    [thread] = shop.threads()
    staff(shop, "agent").get(f"/console/inbox/{thread['id']}").submit(
        "Hand", order=order_id(order), amount="10", reason="Faulty"
    )
    finance = staff(shop, "finance")

    form = finance.get("/console/incidents").follow("Make the refund")
    form.submit("Continue", to="wallet", amount="10", reason="Faulty").submit("Refund")

    assert [incident["status"] for incident in shop.all("/incidents")] == ["resolved"]


def test_a_payment_in_review_says_so_until_it_is_released(shop):
    shop.set_limits(first_purchase="30")
    shop.settled(shop.pay("tx-1", "80", email=ANNA))
    finance = staff(shop, "finance")
    listed = finance.get("/console/payments")
    assert ("Being checked" in listed, "waits in review" in listed.follow("tx-1")) == (True, True)

    shop.release(shop.all("/reviews")[0])

    listed = finance.get("/console/payments")
    assert ("Being checked" in listed, "waits in review" in listed.follow("tx-1")) == (False, False)


def test_the_form_says_what_becomes_of_an_earlier_refund_to_the_wallet(shop):
    order, finance = bought(shop, stranger(shop)), staff(shop, "finance")
    shop.post("/refunds", "key", order=order_id(order), to="wallet", amount="20")
    form = form_for(finance, order)
    assert form.typed("amount") == "30.00"
    form = form.submit("Continue", amount="35", reference="R-1", reason="Faulty")
    assert "only PLN 30.00 more can go back" in form.fault("amount")

    on_top = form.submit("Continue", amount="15")
    paying_out = form.submit("Continue", amount="15", from_wallet="y")

    assert "PLN 20.00 that was refunded to the wallet stays there" in on_top
    assert "Out of earlier refunds to the wallet PLN 15.00" in paying_out
    listed = paying_out.submit("Refund")
    assert "PLN 15.00 of it is money that had been refunded to the wallet" in listed
    assert shop.sql("SELECT balance FROM customers WHERE {mine}") == [(5,)]


@pytest.mark.parametrize("told_by", ["finance", "the sender"])
def test_a_refund_by_hand_of_the_same_amount_under_another_number_needs_a_word(shop, told_by):
    shop.settled(shop.pay("tx-1", "80", email=ANNA))
    payment, typed = payment_id(shop, "tx-1"), {"amount": "20", "reference": "R-2", "reason": "x"}
    form = staff(shop, "finance").get(f"/console/payments/{payment}/refund")
    question = form.submit("Continue", **typed)
    if told_by == "finance":
        ask(shop, payment=payment, amount="20", reference="R-1")
    else:
        shop.settled(shop.refund("tx-1", "20", refund_id="R-1"))

    assert question.submit("Refund").status == 422
    asked = form.submit("Continue", **typed)

    assert "The refund R-1 is already on record, as PLN 20.00." in asked
    assert gone_back(shop) == [20]
    asked.submit("Continue", **ticked(asked)).submit("Refund")
    assert gone_back(shop) == [20, 20]


def test_a_refunds_reference_that_another_payment_has_needs_a_word(shop):
    for transaction_id in ("tx-1", "tx-2"):
        shop.settled(shop.pay(transaction_id, "80", email=ANNA))
    ask(shop, payment=payment_id(shop, "tx-1"), amount="20", reference="R-1")
    form = staff(shop, "finance").get(f"/console/payments/{payment_id(shop, 'tx-2')}/refund")

    asked = form.submit("Continue", amount="30", reference="r-1", reason="x")

    assert "This reference is already recorded for payment" in asked
    asked.submit("Continue", **ticked(asked)).submit("Refund")
    assert gone_back(shop) == [20, 30]


def test_cancelling_an_order_in_review_says_that_its_money_stays_held(shop):
    shop.set_limits(first_purchase="0")
    shop.settled(shop.buy("tx-1"))
    [order] = shop.all("/orders")

    page = staff(shop).get(f"/console/orders/{order['id']}").submit("Cancel to the wallet")

    assert "Its money stays held until the review is decided." in page
    assert shop.wallet() == (50, 50)
