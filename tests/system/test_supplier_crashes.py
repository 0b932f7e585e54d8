"""A worker that is killed in mid-call buys nothing twice, from any supplier that it can call."""

from contextlib import ExitStack

from tests.support.installation import ON_DISK, Installation
from tests.support.shop import Shop
from tests.support.suppliers import SUPPLIERS, AnotherShop
from tests.support.suppliers.reselling import Reselling
from tests.support.waiting import eventually


def test_workers_that_are_killed_during_a_call_look_it_up():
    with (
        Installation(under=ON_DISK, PAIDONCE_ALLOW_PRIVATE_URLS="1") as running,
        ExitStack() as stack,
    ):
        running.up()
        suppliers = [stack.enter_context(each()) for each in (*SUPPLIERS.values(), AnotherShop)]
        resales = [Reselling(Shop(running, stock=0), supplier) for supplier in suppliers]
        for supplier in suppliers:
            supplier.behaviour = ["hang"]
        orders = [resale.buy() for resale in resales]
        eventually(lambda: all(supplier.charges() for supplier in suppliers))

        for worker in running.processes("rq:worker"):
            worker.kill()
        running.sql("UPDATE fulfilments SET due_at = now() WHERE ended_at IS NULL")  # The leases.

        for resale, supplier, order_id in zip(resales, suppliers, orders, strict=True):
            codes = resale.ends_after_doubt(order_id)["codes"]
            assert codes == list(supplier.purchases[0].codes), supplier.provider
            assert (supplier.orders_received, resale.shop.audit()) == (1, [])
