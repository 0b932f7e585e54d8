"""A buyer who may have got codes in the time that a restore lost cannot also get a refund."""

from tests.support.buying import check_out, order_id
from tests.support.shop import BEN, Shop, unique
from tests.support.visitors import customer, staff, stranger
from tests.support.waiting import eventually

ONLY_STAFF = "only the shop's staff can cancel it"


def key_of_a_dealer(shop):
    anna = customer(shop)
    shop.sql("INSERT INTO tiers VALUES (%s, 'tier_1', 'Gold', 0)", shop.id)
    shop.sql("UPDATE customers SET tier_id = 'tier_1' WHERE {mine}")
    page = anna.post("/account/api")
    return {"Authorization": f"Bearer {page.texts('.notice code')[0]}"}


def test_only_staff_cancel_an_order_that_was_open_at_the_backup(own_installation):
    own_installation.up()
    shop = Shop(own_installation, stock=1)
    dealer, finance = key_of_a_dealer(shop), staff(shop, "finance")
    unpaid = check_out(stranger(shop), email=BEN)
    shop.settled(shop.buy("tx-served", email=BEN))
    shop.settled(shop.buy("tx-1"))
    shop.settled(shop.buy("tx-2"))
    first, second = (order["id"] for order in shop.all("/orders", status="paid"))

    def cancel(order, key=None):
        return shop.request("POST", f"/orders/{order}/cancel", unique(), key).status_code

    own_installation.sql("UPDATE installation SET restored_to = now()")
    own_installation.stop()
    own_installation.up()
    assert "Nothing was charged or sent" in unpaid.submit("Cancel the order")
    assert own_installation.run("release", "--yes").returncode == 0

    assert [cancel(first, dealer), cancel(first), cancel(order_id(unpaid))] == [409] * 3
    for button in ("Cancel the order", "Pay another way"):
        assert ONLY_STAFF in unpaid.submit(button)
    # No stock has come, and yet both are put before a person.
    eventually(
        lambda: [incident["kind"] for incident in shop.all("/incidents")] == ["maybe_served"] * 2
    )
    assert shop.wallet() == (0, 0)

    finance.get(f"/console/orders/{first}").submit("Cancel to the wallet")
    finance.get(f"/console/orders/{second}/restored").submit("Deliver new codes")
    assert (cancel(second, dealer), shop.wallet()) == (200, (100, 0))
