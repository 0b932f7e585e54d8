"""Which orders that were unpaid at a backup wait for a person once they are paid."""

from datetime import UTC, datetime, timedelta

import pytest

from models import db
from services.common import restore_hold
from services.events import incidents
from services.orders import order_store, restore_gap
from services.stock import withdrawals
from tests.support.shop import ANNA
from tests.support.visitors import staff


@pytest.mark.parametrize(
    ("paid_after_minutes", "is_withdrawn", "is_in_doubt"),
    [
        pytest.param(5, True, False, id="in the gap, so its buyer has these very codes"),
        pytest.param(45, False, True, id="in the gap, after its codes were set free"),
        pytest.param(90, True, True, id="after the gap, in which its codes were sold"),
        pytest.param(90, False, False, id="after the gap, with codes that nobody got"),
    ],
)
def test_an_order_that_has_its_reserved_codes_is_paid(
    shop, monkeypatch, paid_after_minutes, is_withdrawn, is_in_doubt
):
    order_id, backed_up = shop.place(), datetime.now(UTC)
    gap = restore_hold.Gap(backed_up, backed_up + timedelta(hours=1))
    monkeypatch.setattr(restore_hold, "last_gap", lambda: gap)
    paid_at = backed_up + timedelta(minutes=paid_after_minutes)

    with shop.paused():
        shop.pay("tx-1", order=order_id, at=paid_at.isoformat())
        with shop.scope():
            withdrawals.withdraw_listed(["CODE-1" if is_withdrawn else "CODE-5"])
            order = order_store.lock(order_id)
            order.status, order.transaction_id = "paid", "tx-1"
            held_back = restore_gap.hold_back([order])
            db.session.rollback()

    assert held_back == ({order_id} if is_in_doubt else set())


def test_the_page_that_asks_about_an_order_says_who_bought_what(shop):
    shop.post("/products", sku="rare", name="Rare", price="5")
    shop.settled(shop.pay("tx-1", "5", sku="rare", email=ANNA))
    [order] = shop.all("/orders")
    with shop.scope():
        incidents.report("maybe_served", "A restore.", event_id=None, order_id=order["id"])
        db.session.commit()

    page = staff(shop, "finance").get(f"/console/orders/{order['id']}/restored")

    assert (ANNA in page, "1 \N{MULTIPLICATION SIGN} Rare" in page) == (True, True)
