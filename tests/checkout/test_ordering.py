from tests.support.shop import ANNA, BEN
from tests.support.waiting import at_once


def test_a_wallet_order_is_settled_inside_the_request(shop):
    shop.top_up("120")

    order = shop.try_order("key", pay_with="wallet", quantity=2).json()

    assert (order["status"], order["codes"], order["checkout_url"]) == (
        "delivered",
        ["CODE-1", "CODE-2"],
        None,
    )
    assert (shop.ledger(event_id="api:tenant:key"), shop.wallet()) == ([("purchase", 100)], (20, 0))
    assert shop.threads()[0]["event_id"] == "api:tenant:key"


def test_repeats_of_a_key_get_the_same_order_even_at_once(shop):
    shop.top_up("500")

    answers = at_once([lambda: shop.try_order("key", pay_with="wallet")] * 10)
    answers.append(shop.try_order("key", pay_with="wallet", email=" ANNA@example.com"))

    assert {(answer.status_code, answer.text) for answer in answers} == {(201, answers[0].text)}
    assert (shop.wallet(), shop.in_stock()) == ((450, 0), 4)


def test_a_key_with_another_body_is_refused_and_another_tenant_may_use_it(shop, make_shop):
    order_id = shop.place(key="key")

    assert shop.try_order("key", quantity=2).json()["code"] == "idempotency_key_reused"
    assert shop.request("POST", f"/orders/{order_id}/cancel", "key").status_code == 422
    assert make_shop().place(key="key") != order_id


def test_a_refusal_leaves_nothing_behind_and_frees_its_key(shop):
    shop.top_up("300")

    assert shop.try_order("a", pay_with="wallet", email=BEN).status_code == 402
    assert shop.try_order("b", pay_with="wallet", quantity=6).status_code == 409
    assert shop.try_order("c", quantity=6).status_code == 409

    assert (shop.all("/orders"), shop.all("/customers", email=BEN), shop.in_stock()) == ([], [], 5)
    shop.add_codes("CODE-6")
    assert shop.try_order("b", pay_with="wallet", quantity=6).status_code == 201


def test_simultaneous_orders_never_overspend(shop):
    shop.top_up("120")

    statuses = at_once([lambda: shop.try_order(pay_with="wallet").status_code] * 10)

    assert (sorted(statuses), shop.wallet()) == ([201] * 2 + [402] * 8, (20, 0))


def test_the_last_code_goes_to_one_of_many_buyers(make_shop):
    shop = make_shop(stock=1)

    statuses = at_once(
        [lambda n=n: shop.try_order(email=f"b{n}@example.com").status_code for n in range(8)]
    )

    assert sorted(statuses) == [201] + [409] * 7


def test_an_order_of_several_lines_rounds_its_total_half_up(shop):
    shop.post("/products", sku="tiny", name="Tiny", price="0.0025")
    shop.add_codes("T-1", "T-2", sku="tiny")
    shop.top_up("100")
    lines = [{"sku": "tiny"}, {"sku": "card"}, {"sku": "tiny", "quantity": 1}]

    order = shop.post("/orders", key="k", lines=lines, email=ANNA, pay_with="wallet")

    assert (order["total"], order["codes"]) == ("50.01", ["T-1", "T-2", "CODE-1"])


def test_a_free_order_is_delivered_and_posts_no_row(make_shop):
    shop = make_shop(price="0")

    orders = [shop.try_order(pay_with=way).json() for way in ("wallet", "pay")]

    assert ([order["codes"] for order in orders], shop.ledger()) == ([["CODE-1"], ["CODE-2"]], [])


def test_an_open_order_keeps_its_price(shop):
    order_id = shop.place()

    changed = shop.request("PATCH", "/products/card", json={"price": 60.5}).json()
    shop.settled(shop.pay("tx-1", order=order_id))

    assert (changed["price"], changed["name"]) == ("60.50", "Card")
    assert shop.order(order_id)["status"] == "delivered"


def test_a_code_is_stocked_once_and_kept_as_written(make_shop):
    shop = make_shop(stock=0, price="0")
    shop.post("/products", sku="other", name="Other", price="1")

    assert shop.add_codes(" 000123 ", "12E45", "ab cd", "AB CD", "000123") == {
        "added": 4,
        "duplicates": 1,
    }
    assert shop.try_order(quantity=4).json()["codes"] == ["000123", "12E45", "ab cd", "AB CD"]
    assert shop.add_codes("000123", "new", sku="other") == {"added": 1, "duplicates": 1}


def test_imports_that_cross_add_each_code_once(shop):
    codes = [f"X-{number}" for number in range(10_000)]

    results = at_once([lambda: shop.add_codes(*codes), lambda: shop.add_codes(*codes[::-1])])

    assert sorted(result["added"] for result in results) == [0, 10_000]
