"""The dashboard claims no sale that was not paid for, and no margin that is not known."""

import pytest

from tests.support.shop import ANNA, unique
from tests.support.visitors import staff


@pytest.fixture
def tiles(shop):
    shop.sql("UPDATE codes SET cost = 40 WHERE {mine}")
    finance = staff(shop, "finance")
    return lambda: finance.get("/console").texts(".tiles .card")


def test_a_top_up_that_was_spent_and_charged_back_is_a_loss_until_it_is_paid(shop, tiles):
    shop.settled(shop.pay("top-up", "120.00", email=ANNA))
    shop.place(pay_with="wallet", quantity=2)
    [payment] = shop.all("/payments")
    disputes = staff(shop).get(f"/console/payments/{payment['id']}").follow("Disputes")

    disputes.submit("Record the chargeback", reference="C-1", amount="120")

    sales, margin, _orders, wallets = tiles()
    assert sales.startswith("Sales PLN 0.00 After a loss of PLN 100.00")
    assert margin == "Margin -PLN 80.00"
    assert wallets.endswith("Customers owe PLN 100.00.")
    shop.top_up("70")
    assert tiles()[0].startswith("Sales PLN 70.00 After a loss of PLN 30.00")
    shop.top_up("30")
    assert tiles()[:2] == ["Sales PLN 100.00", "Margin PLN 20.00"]


def test_an_orders_own_payment_that_went_back_is_taken_off_once(shop, tiles):
    shop.settled(shop.pay("top-up", "50.00", email=ANNA))
    shop.place(pay_with="wallet")
    shop.settled(shop.buy("order"))

    shop.settled(shop.cancel("order"))
    assert tiles()[:2] == ["Sales PLN 50.00", "Margin -PLN 30.00"]
    shop.settled(shop.cancel("top-up"))
    sales, margin, *_ = tiles()

    assert sales.startswith("Sales PLN 0.00 After a loss of PLN 50.00")
    assert margin == "Margin -PLN 80.00"


def test_a_code_without_a_cost_is_left_out_of_the_margin_and_counted_beside_it(shop, tiles):
    shop.sql("UPDATE codes SET cost = NULL WHERE id = (SELECT min(id) FROM codes WHERE {mine})")
    shop.settled(shop.buy("two", "100.00", quantity=2))
    left_out = "1 code has no cost, and is left out with its sales of"

    assert tiles()[:2] == ["Sales PLN 100.00", f"Margin PLN 10.00 {left_out} PLN 50.00."]
    shop.post("/refunds", unique(), order=shop.all("/orders")[0]["id"], to="wallet", amount="10")
    assert tiles()[:2] == ["Sales PLN 90.00", f"Margin PLN 5.00 {left_out} PLN 45.00."]
