"""What the worker does when a supplier is slow, down, silent, or was asked before a restore."""

import time
from functools import partial

import pytest

from providers.standard import adapter as standard
from tests.support.suppliers import KinguinSupplier, StandardSupplier, TurkpinSupplier
from tests.support.suppliers.reselling import Reselling
from tests.support.waiting import at_once, eventually


def test_a_webhook_prompts_a_look_up_and_is_not_believed(resale):
    shop, supplier = resale.shop, resale.supplier
    supplier.behaviour = ["pending"]
    task = resale.reaches(order_id := resale.buy(), "pending")
    assert resale.resolve(task, "refused").status_code == 409
    [purchase] = supplier.purchases

    for is_finished in (False, True):
        resale.reaches(order_id, "pending")
        shop.sql("UPDATE fulfilments SET due_at = now() + interval '1 hour' WHERE {mine}")
        finds, purchase.status = supplier.finds, "delivered" if is_finished else "pending"
        assert shop.hook(supplier.notice(purchase), "wholesale").ok
        eventually(lambda finds=finds: supplier.finds > finds)

    eventually(lambda: shop.order(order_id)["codes"] == list(purchase.codes))


@pytest.mark.real_processes
def test_a_cancel_that_races_the_purchase_gets_the_goods_or_the_money(resale):
    shop = resale.shop
    shop.top_up("600")

    def order_and_cancel(pause):
        order_id = shop.place(pay_with="wallet")
        time.sleep(pause)
        return order_id, resale.try_cancel(order_id).ok

    raced = at_once([partial(order_and_cancel, number / 40) for number in range(12)])

    for order_id, is_cancelled in raced:
        assert resale.ends(order_id)["status"] == ("cancelled" if is_cancelled else "delivered")
    cancelled = sum(is_cancelled for _, is_cancelled in raced)
    assert (resale.supplier.charges(), shop.wallet()) == (12 - cancelled, (50 * cancelled, 0))


def test_paid_codes_outlast_a_fault_in_settling_them(resale):
    shop, supplier = resale.shop, resale.supplier
    with shop.sabotaged("deliveries"):
        order_id = resale.buy()
        eventually(
            lambda: shop.sql("SELECT 1 FROM fulfilments WHERE {mine} AND sealed_answer > ''")
        )
    shop.sql("UPDATE fulfilments SET due_at = now() WHERE {mine}")

    assert resale.ends(order_id)["codes"] == list(supplier.purchases[0].codes)
    assert (supplier.orders_received, supplier.finds) == (1, 0)


def test_a_code_that_was_sold_before_does_not_go_out_again(resale):
    resale.ends(resale.buy())
    sold = resale.supplier.purchases[0].codes
    resale.supplier.behaviour = [lambda purchase: setattr(purchase, "codes", sold)]

    order = resale.ends(resale.buy("tx-2"))

    assert (order["status"], order["codes"]) == ("cancelled", [])
    assert resale.open_incidents() == ["purchase_repeated_code"]


def test_a_test_shop_buys_nothing_from_a_supplier_that_was_never_marked(resale, monkeypatch):
    monkeypatch.setattr(standard, "LOOPBACK_HOSTS", ())  # So the stand-in counts as a real one.

    order_id = resale.buy()

    assert (resale.ends(order_id)["status"], resale.supplier.purchases) == ("cancelled", [])
    assert [each["reason"] for each in resale.fulfilments(order_id)] == ["test_shop"]


def test_the_wait_for_our_balance_ends_after_a_day(resale):
    resale.supplier.otherwise = "no_balance"
    order_id = resale.buy()
    eventually(resale.open_incidents)

    resale.let_pass("25 hours")

    assert resale.ends(order_id)["status"] == "cancelled"
    assert [each["reason"] for each in resale.fulfilments(order_id)] == ["no_balance"]


def test_a_supplier_that_hangs_or_takes_no_orders_holds_up_no_other(resale):
    shop = resale.shop
    resale.supplier.otherwise = "hang"
    hanging = resale.buy_gems()
    with KinguinSupplier() as locked, StandardSupplier() as other:
        locked.attach(shop, "locked", **locked.wrong_settings), other.attach(shop, "other")
        resale.set_rate(locked.currency, 1)
        resale.set_sources("card", ("locked", locked.CODE_SKU), ("other", "w-card"))

        order = resale.ends(resale.buy("tx-2"))

    assert resale.states(order["id"]) == [("locked", "refused"), ("other", "delivered")]
    resale.supplier.release()
    assert resale.ends(hanging)["status"] == "delivered"


def test_a_long_doubt_asks_a_person_and_tries_no_other_source(resale):
    resale.set_sources("card", ("wholesale", "w-card"), ("staff", None))
    resale.supplier.behaviour, resale.supplier.find_behaviour = ["drop"], 100 * ["error"]
    unknown = resale.reaches(order_id := resale.buy(), "unknown")

    resale.let_pass("11 minutes")
    eventually(lambda: resale.hurry() or resale.open_incidents() == ["purchase_unknown"])
    assert resale.states(order_id) == [("wholesale", "unknown")]
    assert resale.resolve(unknown, "refused", reason="Not in the panel").ok

    assert resale.states(order_id) == [("wholesale", "refused"), ("staff", "pending")]
    assert resale.open_incidents() == []


def test_a_timeout_pauses_turkpin_until_a_person_has_decided(make_shop):
    with TurkpinSupplier() as turkpin:
        resale = Reselling(make_shop(stock=0), turkpin)
        turkpin.behaviour = ["drop"]
        unknown = resale.reaches(resale.buy(), "unknown")
        behind = resale.buy("tx-2")
        assert (resale.states(behind), turkpin.orders_received) == ([("wholesale", "queued")], 1)
        assert resale.open_incidents() == ["purchase_unknown"]

        assert resale.resolve(unknown, "delivered", codes=turkpin.purchases[0].codes).ok

        assert (resale.ends(behind)["status"], turkpin.charges()) == ("delivered", 2)


def test_a_line_is_bought_in_parts_where_an_order_holds_only_a_few(make_shop):
    with KinguinSupplier() as kinguin:
        resale = Reselling(make_shop(stock=0), kinguin)

        order = resale.ends(resale.buy(quantity=11))

    assert len(set(order["codes"])) == 11
    assert [purchase.quantity for purchase in kinguin.purchases] == [9, 2]


def test_after_a_restore_every_source_is_asked_before_anything_is_sent(resale, restore):
    shop, first = resale.shop, resale.supplier
    with StandardSupplier() as second:
        second.attach(shop, "second")
        resale.set_sources("card", ("wholesale", "w-card"), ("second", "w-card"))
        first.behaviour, second.behaviour = ["no_stock"], ["pending"]
        resale.reaches(lost := resale.buy(), "pending")
        shop.post("/connections/wholesale/pause"), shop.post("/connections/second/pause")
        never_sent = resale.buy("tx-2")
        shop.sql(
            """
            DELETE FROM fulfilment_calls WHERE {mine};
            DELETE FROM fulfilments WHERE {mine} AND connection = 'second';
            UPDATE fulfilments SET id = id || 'x' WHERE {mine}
            """
        )
        restore(shop)
        second.finish(second.purchases[0])
        shop.post("/connections/wholesale/resume")

        assert resale.ends(lost)["codes"] == list(second.purchases[0].codes)
        assert resale.ends(never_sent)["codes"] == list(first.purchases[0].codes)
        assert (first.charges(), second.charges()) == (1, 1)
