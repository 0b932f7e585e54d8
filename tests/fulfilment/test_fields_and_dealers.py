"""A product's fields and sources by the API, and what a dealer and a data request get of them."""

import pytest

from services.catalogue import product_fields
from services.common.refusals import InvalidFields
from services.fulfilment import supply_orders
from services.stock.code_products import ProductLookup
from services.tables.table_rows import RowError
from tests.support.dumps import places_of
from tests.support.shop import ANNA, unique
from tests.support.visitors import customer, staff
from tests.support.waiting import eventually

PHONE = [{"name": "phone", "label": "Phone", "pattern": r"\+?[0-9]{9,12}"}]


def faults(response):
    assert response.status_code == 422, response.text
    return [error["field"] for error in response.json()["errors"]]


def test_values_are_taken_as_people_type_them_and_must_fit_whole(shop):
    with shop.scope():
        for typed in ("+48600100200", " +48 (600) 100-200\u200b"):
            assert product_fields.checked_values(PHONE, {"phone": typed}) == {
                "phone": "+48600100200"
            }
        for typed in ("", "600100200x", "x600100200", "6" * 101, "600100200\x00"):
            with pytest.raises(InvalidFields, match=r"fields\.phone"):
                product_fields.checked_values(PHONE, {"phone": typed})
        # A backtracking engine would need 2 ** 99 steps.
        with pytest.raises(InvalidFields):
            product_fields.checked_values([PHONE[0] | {"pattern": "(a+)+b"}], {"phone": "a" * 99})


def test_a_bad_field_source_or_player_is_named_and_costs_nothing(resale):
    shop = resale.shop

    def patch(**body):
        return shop.request("PATCH", "/products/gems", json=body)

    def put(*sources):
        return shop.request("PUT", "/products/gems/sources", json={"sources": sources})

    for pattern in ("(", "a)|(b", r"(a)\1", "(?=a)", "(a{999}){999}", "a" * 201):
        assert faults(patch(fields=[{"name": "id", "pattern": pattern}])) == ["fields.0.pattern"]
    assert faults(patch(fields=2 * PHONE)) == ["fields.1.name"]
    assert faults(put({"connection": "pay"})) == ["sources.0.connection"]
    assert faults(put({"connection": "staff"}, {"connection": "staff"})) == ["sources.1.connection"]
    assert faults(shop.try_order(sku="gems")) == ["fields.player_id"]
    assert faults(shop.try_order(fields={"player_id": "1"})) == ["fields.player_id"]
    assert faults(shop.try_order(sku="gems", fields={"player_id": 404})) == ["fields.player_id"]
    wanted = [{"sku": "card"}, {"sku": "gems", "fields": {"player_id": " "}}]
    in_lines = shop.try_order(sku=None, quantity=None, lines=wanted)
    assert faults(in_lines) == ["lines.1.fields.player_id"]
    shop.settled(shop.pay("tx-1", sku="gems", email=ANNA))
    assert (shop.all("/orders"), shop.wallet(), shop.incidents()) == ([], (50, 0), ["unknown_sku"])

    assert shop.get("/products/gems")["available"] is True
    assert put().json() == {"sources": []}
    assert shop.get("/products/gems")["available"] is False
    assert shop.try_order(sku="gems", fields=resale.supplier.FIELDS).status_code == 409


def test_a_dealer_is_told_once_how_each_order_has_ended(resale, crm):
    shop = resale.shop
    anna = customer(shop)
    tier = shop.post("/tiers", name="Gold", percent_off="0")
    dealer = shop.post("/customers", email=ANNA)["id"]
    assert shop.request("PATCH", f"/customers/{dealer}", json={"tier": tier["id"]}).ok
    assert "order.delivered" in anna.get("/account/api").follow("Webhook")
    key = {
        "Authorization": f"Bearer {shop.post(f'/customers/{dealer}/keys', name='Till')['api_key']}"
    }
    crm.attach_for(shop, dealer)
    shop.top_up("100")
    resale.supplier.behaviour = ["deliver", "no_stock"]
    body = {"sku": "gems", "fields": resale.supplier.FIELDS, "pay_with": "wallet"}

    ended = [
        resale.ends(shop.request("POST", "/orders", unique(), key, json=body).json()["id"])
        for _ in range(2)
    ]

    eventually(lambda: len(crm.calls) == 2)
    assert {(call.document["type"], call.document["data"]["id"]) for call in crm.calls} == {
        ("order.delivered", ended[0]["id"]),
        ("order.cancelled", ended[1]["id"]),
    }
    for path in ("/fulfilments", "/products/gems/sources"):
        assert shop.request("GET", path, headers=key).status_code == 403


def test_an_order_that_has_passed_this_shop_is_refused(resale):
    with resale.shop.scope():
        ours = supply_orders.own_id()

    assert resale.shop.try_order(via=["another", ours]).status_code == 409
    assert resale.shop.try_order(via=["another"]).status_code == 201


def test_a_buyers_fields_are_exported_and_anonymised(resale):
    shop, player = resale.shop, resale.supplier.FIELDS["player_id"]
    order = resale.ends(resale.buy_gems())
    shop.sql("UPDATE fulfilment_calls SET detail = %s WHERE {mine}", f"Sent to {player}")
    exported = shop.get(f"/customers/{order['customer']}/export.json")
    assert exported["orders"][0]["lines"][0]["fields"] == {"player_id": player}

    shop.post(f"/customers/{order['customer']}/anonymise")

    assert places_of(shop, player) == set()


def test_digits_of_any_script_reach_the_supplier_as_ascii(resale):
    fields = [{"name": "player_id", "pattern": r"\d{10}"}]
    resale.shop.request("PATCH", "/products/gems", json={"fields": fields})

    resale.ends(resale.buy(sku="gems", fields={"player_id": "٥١٢٣٤ ٥٦٧٨٩"}))

    assert resale.supplier.purchases[0].fields == {"player_id": "5123456789"}


def test_a_direct_product_has_no_stock_and_a_sourced_one_is_not_sold_out(resale):
    shop, why = resale.shop, "gems is delivered without a code"
    owner = staff(shop)

    by_api = shop.request("POST", "/products/gems/codes", unique(), json={"codes": ["ABCD-1234"]})
    assert (by_api.status_code, why in by_api.text) == (422, True)
    with shop.scope(), pytest.raises(RowError, match=why):
        ProductLookup.of_the_shop(None).product_of("gems", "")
    assert owner.get("/console/stock").texts("tbody tr") == ["Card card – On demand Import : Card"]

    resale.set_sources("gems")
    refused = shop.try_order(sku="gems", fields=resale.supplier.FIELDS)
    assert "Gems cannot be supplied just now" in refused.json()["detail"]
