from services.orders import order_links
from tests.support.shop import ANNA, BEN
from tests.support.visitors import staff


def test_a_payment_is_found_by_its_transaction_its_buyer_and_its_order(shop):
    shop.settled(shop.pay("tx-anna", sku="card", email=ANNA))
    shop.settled(shop.pay("tx-ben", "40.00", email=BEN))
    [order], finance = shop.all("/orders"), staff(shop, "finance")

    for text in ("tx-anna", "ANNA@", order["id"], f"#{order_links.number(order['id'])}"):
        found = finance.get("/console/payments", params={"q": text})
        [link] = found.html.select("tbody td:first-child a")
        assert link.text == "tx-anna", text

    page = finance.get(link["href"])
    assert ANNA in page
    assert f"Order {order_links.number(order['id'])}" in page
    assert len(finance.get("/console/payments").html.select("tbody tr")) == 2
