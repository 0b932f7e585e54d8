"""An order goes out line by line: from stock, then from each source, or else it is paid back."""

from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

from models import Mail, db
from services.mail import mail_content
from tests.support import refunding
from tests.support.shop import unique
from tests.support.suppliers import StandardSupplier
from tests.support.visitors import staff
from tests.support.waiting import eventually

TWO_PLAYERS = [
    {"sku": "gems", "fields": {"player_id": "5123456789"}},
    {"sku": "gems", "fields": {"player_id": "777"}, "quantity": 2},
]


def lines(**options):
    return {"sku": None, "quantity": None, **options}


def statuses(order):
    return [line["status"] for line in order["lines"]]


def letter(shop, kind):
    with shop.scope():
        return mail_content.write(db.session.query(Mail).filter_by(kind=kind).one())


def test_own_stock_goes_first_and_each_source_brings_what_is_missing(resale):
    shop, first = resale.shop, resale.supplier
    shop.add_codes("OWN-1", "OWN-2")
    assert shop.order(resale.buy("tx-0"))["codes"] == ["OWN-1"]
    with StandardSupplier() as second, StandardSupplier() as third:
        second.attach(shop, "second"), third.attach(shop, "third")
        resale.set_sources("card", *((name, "w-card") for name in ("wholesale", "second", "third")))
        first.behaviour, second.behaviour = ["no_stock"], ["part"]

        order = resale.ends(order_id := resale.buy(quantity=4))

    bought = [*second.purchases[0].codes, *third.purchases[0].codes]
    assert (order["status"], order["codes"]) == ("delivered", ["OWN-2", *bought])
    assert [(each["quantity"], each["status"]) for each in resale.fulfilments(order_id)] == [
        (3, "refused"),
        (3, "delivered"),
        (1, "delivered"),
    ]
    assert not any(code in shop.installation.log for code in bought)


def test_a_failed_line_goes_back_to_the_card_after_the_coupon_and_holds_up_no_other(
    resale, stripe_api
):
    shop, supplier = resale.shop, resale.supplier
    stripe_api.attach(shop)
    supplier.players = None
    shop.post("/coupons", code="TEN", percent_off="10")
    shop.post("/products", sku="hand", name="By hand", price="20", delivery="direct")
    resale.set_sources("hand", ("staff", None))
    supplier.otherwise = "pending"
    wanted = lines(lines=[*TWO_PLAYERS, {"sku": "hand"}], coupon="TEN")
    order_id = refunding.paid_order(shop, stripe_api, "paid", **wanted)["ours"]
    eventually(lambda: supplier.charges() == 2)

    good, bad = sorted(supplier.purchases, key=lambda purchase: purchase.quantity)
    supplier.finish(good), supplier.fail(bad)
    eventually(lambda: resale.hurry() or refunding.gone_back(shop) == [90])
    eventually(lambda: statuses(shop.order(order_id)) == ["delivered", "failed", "waiting"])
    assert shop.order(order_id)["status"] == "paid"
    assert resale.resolve(resale.fulfilments(order_id)[2], "delivered", cost="12").ok

    order = shop.order(order_id)
    assert (order["status"], order["returned"], order["paid"]) == ("delivered", "90.00", "63.00")
    assert (shop.wallet(), resale.open_threads(), resale.open_incidents()) == ((0, 0), [], [])
    assert [each["cost"] for each in resale.fulfilments(order_id)] == ["40.00", None, "12.00"]
    assert sorted(resale.mails()) == ["codes", "refund"]
    told = letter(shop, "codes").opening
    assert "delivered to Player_Id: 5123456789" in told
    assert ("could not be delivered" in told, "on its way back" in told) == (True, True)


def test_bad_fields_try_no_other_source_and_a_wallets_money_stays_there(resale):
    shop = resale.shop
    resale.set_sources("gems", ("wholesale", "w-gems"), ("staff", None))
    resale.supplier.behaviour = ["bad_fields"]
    shop.top_up("60")

    order_id = shop.place(sku="gems", fields=resale.supplier.FIELDS, pay_with="wallet")

    assert resale.ends(order_id)["status"] == "cancelled"
    assert [each["reason"] for each in resale.fulfilments(order_id)] == ["bad_fields"]
    assert (shop.wallet(), shop.all("/refunds"), resale.open_threads()) == ((60, 0), [], [])
    assert "could not be delivered" in letter(shop, "unsupplied").opening


def test_one_product_for_two_players_takes_its_codes_from_stock(shop):
    shop.request("PATCH", "/products/card", json={"fields": [{"name": "account"}]})
    wanted = [{"sku": "card", "fields": {"account": name}, "quantity": 2} for name in "aba"]
    assert shop.try_order(**lines(lines=wanted)).status_code == 409

    order_id = shop.place(**lines(lines=wanted[:2]))
    assert shop.in_stock() == 1
    shop.settled(shop.pay("tx-1", "200", order=order_id))

    order = shop.order(order_id)
    assert (statuses(order), order["codes"]) == (2 * ["delivered"], [f"CODE-{n}" for n in "1234"])


def test_cancelling_stops_what_was_not_called_and_keeps_what_went_out(resale):
    shop = resale.shop
    shop.add_codes("OWN-1")
    shop.post("/connections/wholesale/pause")
    order_id = resale.buy(quantity=3)
    assert (shop.order(order_id)["codes"], resale.open_threads()) == (["OWN-1"], [])

    order = resale.try_cancel(order_id).json()
    shop.post("/connections/wholesale/resume")

    assert (order["status"], order["codes"], shop.wallet()) == ("delivered", ["OWN-1"], (100, 0))
    assert resale.reaches(order_id, "refused")["reason"] == "stopped"
    assert resale.supplier.orders_received == 0


def test_nothing_is_bought_during_a_review_or_with_a_chargeback_stored(resale):
    shop, supplier = resale.shop, resale.supplier
    shop.set_limits(first_purchase="10")
    reviewed = resale.buy_gems()
    assert (shop.order(reviewed)["in_review"], resale.fulfilments(reviewed)) == (True, [])
    shop.release(shop.all("/reviews")[0])
    assert resale.ends(reviewed)["status"] == "delivered"
    shop.set_limits(first_purchase=None)

    shop.post("/connections/wholesale/pause")
    order_id = resale.buy("tx-2")
    with shop.paused():
        shop.cancel("tx-2")
        shop.post("/connections/wholesale/resume")
        eventually(lambda: shop.sql("SELECT 1 FROM fulfilments WHERE {mine} AND due_at > now()"))

    assert (shop.order(order_id)["status"], supplier.orders_received) == ("cancelled", 1)


def test_money_that_goes_back_while_a_player_is_topped_up(resale):
    shop, supplier = resale.shop, resale.supplier
    supplier.otherwise = "pending"
    refunded, charged_back = resale.buy_gems("tx-1"), resale.buy_gems("tx-2")
    resale.reaches(refunded, "pending"), resale.reaches(charged_back, "pending")

    shop.settled(shop.refund("tx-1", "5"))
    shop.settled(shop.cancel("tx-2"))
    for purchase in supplier.purchases:
        supplier.finish(purchase)

    assert (resale.ends(refunded)["status"], shop.wallet()) == ("delivered", (0, 0))
    eventually(lambda: resale.hurry() or resale.open_incidents() == ["purchase_unpaid"])
    assert statuses(shop.order(charged_back)) == ["delivered"]


def test_an_order_that_waited_for_stock_is_served_by_a_new_source(resale):
    resale.set_sources("card")
    resale.shop.settled(resale.shop.buy("tx-1"))
    [order] = resale.shop.all("/orders")
    assert len(resale.open_threads()) == 1

    resale.set_sources("card", ("wholesale", "w-card"))

    assert (resale.ends(order["id"])["status"], resale.open_threads()) == ("delivered", [])


def test_the_cost_is_capped_and_converted_at_the_rate_of_its_day(resale):
    shop = resale.shop
    with StandardSupplier() as abroad:
        abroad.attach(shop, "abroad", currency="USD")
        abroad.products, abroad.cost = None, Decimal(10)
        sources = [{"connection": "abroad", "sku": "x", "max_cost": "45"}]
        shop.request("PUT", "/products/card/sources", json={"sources": sources})
        refused = shop.try_order()
        assert (refused.status_code, "USD" in refused.text) == (409, True)

        resale.set_rate("USD", "4")
        delivered = resale.ends(resale.buy())
        abroad.cost = Decimal("11.26")
        too_dear = resale.ends(resale.buy("tx-2"))

    assert resale.fulfilments(delivered["id"])[0]["cost"] == "40.00"
    assert (too_dear["status"], abroad.charges()) == ("cancelled", 1)


def test_a_batch_of_payments_shares_the_stock_and_buys_the_rest(resale):
    shop, log_so_far = resale.shop, len(resale.shop.installation.log)
    orders = [shop.place() for _ in range(4)]
    orders.append(shop.place(sku="gems", fields=resale.supplier.FIELDS))
    shop.add_codes("OWN-1", "OWN-2")

    with shop.paused():
        for order_id in orders:
            shop.pay(unique(), order=order_id)

    ended = [resale.ends(order_id) for order_id in orders]
    assert [order["codes"] for order in ended[:2]] == [["OWN-1"], ["OWN-2"]]
    assert ({order["status"] for order in ended}, resale.supplier.charges()) == ({"delivered"}, 3)
    assert "one by one" not in shop.installation.log[log_so_far:]


def test_a_line_without_a_source_waits_for_stock_beside_one_that_is_bought(resale):
    shop = resale.shop
    shop.post("/products", sku="rare", name="Rare", price="10")
    shop.add_codes("RARE-1", sku="rare")
    order_id = shop.place(**lines(lines=[{"sku": "rare"}, {"sku": "card"}]))
    shop.sql("UPDATE codes SET order_id = NULL, on_sale = false WHERE {mine}")
    shop.settled(shop.pay("tx-1", "60", order=order_id))
    resale.reaches(order_id, "delivered")
    assert statuses(shop.order(order_id)) == ["waiting", "delivered"]
    assert len(resale.open_threads()) == 1

    shop.add_codes("RARE-2", sku="rare")

    assert resale.ends(order_id)["codes"] == ["RARE-2", *resale.supplier.purchases[0].codes]
    assert resale.open_threads() == []


def test_a_top_up_of_a_player_is_evidence_in_a_dispute(resale):
    resale.ends(resale.buy_gems())

    page = staff(resale.shop).get(
        f"/console/payments/{refunding.payment_id(resale.shop, 'tx-1')}/evidence.html"
    )

    assert "player_id: 5123456789" in page


def test_two_lines_that_end_at_once_finish_their_order(resale):
    shop = resale.shop
    resale.set_sources("gems", ("staff", None))
    shop.top_up("150")  # A wallet's order has no payment, whose lock would come before the order's.
    order_id = shop.place(**lines(lines=TWO_PLAYERS), pay_with="wallet")
    tasks = resale.fulfilments(order_id)
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"

    with ThreadPoolExecutor() as threads, shop.installation.connect() as rival:
        rival.execute("SELECT FROM orders WHERE id = %s FOR NO KEY UPDATE", [order_id])
        answers = [threads.submit(resale.resolve, task, "delivered") for task in tasks]
        eventually(lambda: rival.execute(waiting).fetchone()[0] >= 2)

    assert [answer.result().status_code for answer in answers] == [200, 200]
    assert shop.order(order_id)["status"] == "delivered"
    assert resale.states(order_id) == 2 * [("staff", "delivered")]


def test_staff_deliver_by_hand_once(resale):
    shop = resale.shop
    resale.set_sources("card", ("staff", None))
    shop.add_codes("OWN-1")
    order_id = resale.buy(quantity=3)
    [task] = resale.fulfilments(order_id)
    assert (task["connection"], resale.try_cancel(order_id).status_code) == ("staff", 409)
    for wrong in ([], ["A", "B", "C"], ["A", "A"], ["OWN-1"]):
        assert resale.resolve(task, "delivered", codes=wrong).status_code == 422

    key = unique()
    answers = [resale.resolve(task, "delivered", key, codes=[" A ", "B"]) for _ in range(2)]

    assert [answer.json()["status"] for answer in answers] == 2 * ["delivered"]
    assert resale.resolve(task, "refused").status_code == 409
    assert shop.order(order_id)["codes"] == ["OWN-1", "A", "B"]
