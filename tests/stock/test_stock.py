"""A code that somebody else has locked is not a code that is gone."""

from concurrent.futures import ThreadPoolExecutor

from models import db
from services.catalogue.products import get as get_product
from services.orders import order_store
from services.stock import batches, reservations
from tests.support.shop import BEN
from tests.support.waiting import eventually


def test_an_order_waits_for_locked_codes_before_it_is_refused(shop):
    waiting = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as buyers, shop.installation.connect() as other:
        other.execute("SELECT FROM codes WHERE tenant_id = %s FOR NO KEY UPDATE", [shop.id])
        order = buyers.submit(shop.try_order)
        eventually(lambda: order.done() or shop.sql(waiting))
        other.rollback()

    assert order.result().status_code == 201


def test_a_hopeless_order_locks_no_code(shop):
    order_id = shop.place()

    with shop.scope():
        order = order_store.lock(order_id)
        order.lines[0].quantity = 6
        assert not reservations.reserve_all(order)
        assert len(shop.sql("SELECT FROM codes WHERE {mine} FOR NO KEY UPDATE SKIP LOCKED")) == 5


def test_new_orders_share_what_is_left_beyond_the_queue(make_shop):
    shop = make_shop(stock=2)
    expired = [shop.place(), shop.place()]
    for order_id in expired:
        shop.expire(order_id)
    shop.place(quantity=2)
    shop.settled(shop.buy("tx-1", "100", quantity=2))
    [waiting] = shop.all("/orders", status="paid")

    with shop.installation.connect() as slow_sweep:
        slow_sweep.execute("SELECT FROM orders WHERE id = %s FOR NO KEY UPDATE", [waiting["id"]])
        with shop.scope():
            batches.add(get_product("card"), [batches.NewCode(code) for code in "ABCD"], "test")
            db.session.commit()
            assert reservations.reserve_each([order_store.lock(expired[0])])
            assert shop.settled(shop.buy("tx-2", email=BEN))["note"].endswith("delivered.")

    assert eventually(lambda: shop.order(waiting["id"])["codes"]) == ["A", "B"]


def test_a_blocked_queue_holds_up_no_other_product(make_shop):
    shop = make_shop(stock=0)
    shop.post("/products", sku="second", name="Second", price="50")
    shop.settled(shop.buy("tx-blocked"))
    for number in range(30):
        shop.buy(f"tx-{number}")
    shop.drain()
    shop.settled(shop.pay("tx-ben", sku="second", email=BEN))

    with shop.paused():
        shop.cancel("tx-blocked")
        shop.add_codes("CODE-1")
        shop.add_codes("SECOND-1", sku="second")
        assert eventually(lambda: shop.all("/orders", email=BEN)[0]["codes"]) == ["SECOND-1"]
        assert shop.in_stock() == 1

    eventually(lambda: shop.in_stock() == 0)
