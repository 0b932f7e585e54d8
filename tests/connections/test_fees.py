from decimal import Decimal

import pytest

from tests.support import banking, signing
from tests.support.shop import ANNA, verdict
from tests.support.visitors import staff


def fees(shop):
    return dict(shop.sql("SELECT transaction_id, fee FROM payments WHERE {mine}"))


def test_the_margin_is_less_the_fees_that_orders_and_top_ups_had_when_credited(shop):
    shop.sql("UPDATE codes SET cost = 40 WHERE {mine}")
    owner = staff(shop)
    shop.settled(shop.buy("before"))
    form = owner.get("/console/connections/pay").follow("Change the fee")
    saved = form.submit("Save", fee_percent="%2,49", fee_fixed="0,30 zł")
    assert "2.49% and PLN 0.30 of each payment" in saved
    shop.settled(shop.buy("order"))
    shop.settled(shop.pay("top-up", "100.00", email=ANNA))
    shop.post("/connections/pay/fee", fee_percent="10")
    shop.settled(shop.refund("top-up", "100.00"))
    shop.settled(shop.pay("after", "10.00", email=ANNA))

    assert fees(shop) == {
        "before": 0,
        "order": Decimal("1.55"),
        "top-up": Decimal("2.79"),
        "after": 1,
    }
    margin = owner.get("/console").texts(".tiles .card")[1]
    assert margin == "Margin PLN 14.66 After PLN 5.34 of payment fees."


def test_a_payment_has_the_fee_of_when_it_succeeds_and_a_failed_one_has_none(shop):
    shop.post("/connections/pay/fee", fee_fixed="1")
    for name in ("late", "never"):
        failed = shop.notification("payment.failed", transaction_id=name)
        shop.settled(shop.send(failed))
    shop.post("/connections/pay/fee", fee_fixed="2")
    shop.settled(shop.buy("late"))

    assert fees(shop) == {"late": 2, "never": 0}


def test_each_connection_has_its_own_fee(shop):
    settings = {"secret": signing.STANDARD_SECRET}
    made = shop.post(
        "/connections", name="other", provider="standard", settings=settings, fee_percent=1.5
    )
    assert (made["fee_percent"], made["fee_fixed"]) == ("1.50", "0.00")
    banking.connect(shop)
    [bank] = [
        connection
        for connection in shop.all("/connections")
        if connection["provider"] == "bank_transfer"
    ]
    shop.post(f"/connections/{bank['name']}/fee", fee_fixed="0.25")
    shop.settled(shop.pay("free", email=ANNA))
    assert verdict(shop.hook(shop.success("dear", email=ANNA), "other")) == (200, "accepted")
    staff(shop).post("/console/transfers", **banking.received(ANNA, reference="FT1"))
    shop.drain()

    assert fees(shop) == {"free": 0, "dear": Decimal("0.75"), "FT1": Decimal("0.25")}


@pytest.mark.parametrize(
    "fee", [{"fee_percent": "100.01"}, {"fee_percent": "-1"}, {"fee_fixed": "much"}]
)
def test_a_fee_that_cannot_be_is_refused(shop, fee):
    assert shop.request("POST", "/connections/pay/fee", json=fee).status_code == 422
    page = staff(shop).get("/console/connections/pay/fee").submit("Save", **fee)
    [(name, typed)] = fee.items()
    assert page.fault(name)
    assert page.typed(name) == typed
