"""Connecting suppliers by API and in the console, their webhooks, and the sandbox's wholesaler."""

from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from providers.sandbox import wholesaler
from providers.supplier import Checked, NotFound, Pending, SupplyOrder, Unknown
from services.common import outbound
from services.connections import connection_store
from tests.support import signing
from tests.support.shop import ANNA, verdict
from tests.support.suppliers import SUPPLIERS
from tests.support.suppliers.base import Purchase
from tests.support.visitors import staff

LIST = "/console/connections"
WHOLESALERS = ["reloadly", "kinguin", "turkpin"]


def stored(shop, name):
    with shop.scope():
        return connection_store.adapter(connection_store.get(name))


def test_a_standard_supplier_can_credit_no_wallet(shop, supplier):
    page = staff(shop).get(f"{LIST}/new/standard?name=wholesale")

    refused = page.submit("Connect", **supplier.settings, accepts="payments")
    page.submit("Connect", **supplier.settings, currency="usd")

    assert "A supplier needs both" in refused.fault("accepts")
    adapter = stored(shop, "wholesale")
    assert (adapter.supplies, adapter.takes_sms, adapter.cost_currency) == (True, False, "USD")
    assert verdict(shop.hook(shop.success("tx-1", email=ANNA), "wholesale")) == (200, "ignored")
    notice = signing.standard("n-1", {"type": "supply.updated", "data": {"reference": "ful_1"}})
    assert verdict(shop.hook(notice, "pay")) == (200, "ignored")


def test_a_test_shop_buys_from_a_standard_supplier_only_if_it_is_marked_as_a_sandbox(make_shop):
    test, live = make_shop(), make_shop(live=True)
    address = {"supply_url": "https://wholesale.example.com/supply"}
    form = f"{LIST}/new/standard?name=it"
    page = staff(test).get(form)

    refused = page.submit("Connect", **address)
    page.submit("Connect", **address, sandbox=True)
    elsewhere = {"supply_url": "https://other.example.com/", "secret": signing.STANDARD_SECRET}
    moved = test.request("POST", "/connections/it/rotate", json={"settings": elsewhere})
    marked = {"name": "it", "provider": "standard", "settings": address | {"sandbox": True}}

    assert "only from a supplier's sandbox" in refused.fault("sandbox")
    assert not stored(test, "it").supplies_real_goods
    assert (moved.status_code, "only from a supplier's sandbox" in moved.text) == (422, True)
    assert "A live shop cannot" in live.request("POST", "/connections", json=marked).text
    page = staff(live).get(form)
    assert not page.html.select("[name=sandbox]")
    page.submit("Connect", **address)
    assert stored(live, "it").supplies_real_goods


@pytest.mark.parametrize("old", ["https://sandbox.example.com/supply", None])
def test_the_form_does_not_carry_the_sandboxs_tick_over_to_a_new_address(shop, old):
    new = "https://other.example.com/supply"
    shop.connect("it", "standard", supply_url=old, sandbox=True)
    typed = {"supply_url": new, "secret": signing.STANDARD_SECRET, "accepts": "supply"}

    asked = staff(shop).get(f"{LIST}/it/settings").submit("Save", **typed)
    unticked = asked.submit("Save", **typed)

    assert "Tick this again" in asked.fault("sandbox")
    assert "only from a supplier's sandbox" in unticked.fault("sandbox")
    assert stored(shop, "it").supply_url == old
    asked.submit("Save", **typed, sandbox=True)
    assert (stored(shop, "it").supply_url, stored(shop, "it").sandbox) == (new, True)


@pytest.mark.parametrize("name", WHOLESALERS)
def test_an_owner_connects_tests_and_edits_a_supplier(shop, name):
    with SUPPLIERS[name]() as outside:
        owner = staff(shop)
        wrong = outside.settings | outside.wrong_settings
        page = owner.get(f"{LIST}/new/{name}").submit("Connect", **wrong)
        assert (page.path, "bank" in page.html.main.text.lower()) == (f"{LIST}/{name}", False)
        assert "The test failed" in page.submit("Test connection")

        right = {setting: outside.settings[setting] for setting in outside.wrong_settings}
        page = owner.get(f"{LIST}/{name}/settings").submit("Save", **right)

        assert "accepts the saved credentials" in page.submit("Test connection")
        assert not any(secret in page.response.text for secret in right.values())
        assert stored(shop, name).sandbox
        assert "We ask it ourselves" in owner.get(LIST)


@pytest.mark.parametrize("name", WHOLESALERS)
def test_play_money_and_real_goods_never_meet(make_shop, name):
    test, live = make_shop(), make_shop(live=True)
    with SUPPLIERS[name]() as outside:
        for shop, words in [(test, "A test shop can buy only"), (live, "A live shop cannot")]:
            body = {"name": "it", "provider": name}
            wrong = {"sandbox": shop is live}
            refused = shop.request(
                "POST", "/connections", json=body | {"settings": outside.settings | wrong}
            )
            outside.attach(shop, "it")
            changed = shop.request("POST", "/connections/it/rotate", json={"settings": wrong})

            assert (refused.status_code, changed.status_code) == (422, 422)
            assert words in refused.text
            adapter = stored(shop, "it")
            for host in adapter.sandbox_hosts if shop is live else adapter.live_hosts:
                moved = adapter.model_copy(update={"base_url": f"https://{host}."})
                assert not moved.fits_shop(shop is live)


@pytest.mark.parametrize("name", [name for name in SUPPLIERS if hasattr(SUPPLIERS[name], "notice")])
def test_a_webhook_is_one_event_that_moves_nothing_and_keeps_no_buyers_data(shop, name):
    with SUPPLIERS[name]() as outside:
        outside.attach(shop)
        notice = outside.notice(Purchase("ful_1", "sku", 1, {"phone": "905320000001"}, id="1"))
        forged = notice | {"headers": {}, "token": "token" in notice and "a" * 40}

        verdicts = [verdict(shop.hook(each, "wholesale")) for each in (forged, notice, notice)]
        shop.drain()

    assert verdicts == [(401, "bad_signature"), (200, "accepted"), (200, "duplicate")]
    [(status, fact)] = shop.sql(
        "SELECT status, fact FROM events WHERE {mine} AND type = 'supply.updated'"
    )
    assert (status in ("settled", "ignored"), fact["reference"]) == (True, "ful_1")
    assert shop.ledger() == shop.threads() == shop.incidents() == []
    kept = shop.sql("SELECT body FROM attempts WHERE {mine}")
    assert not any(b"905320000001" in bytes(body) for (body,) in kept)
    assert staff(shop).get(f"{LIST}/wholesale").status == 200


def test_the_sandboxs_wholesaler_obeys_its_switches_and_remembers(shop, monkeypatch):
    shop.connect("sandbox", "sandbox")
    owner = staff(shop)
    order = SupplyOrder("ful_1", "gift-10", 2, {}, Decimal(17), False, datetime.now(UTC))

    def switched(**switches):
        page = owner.get(f"{LIST}/sandbox")
        token = page.html.select_one("[name=csrf_token]")["value"]
        owner.request("POST", f"{LIST}/sandbox/switches", data=switches | {"csrf_token": token})
        return stored(shop, "sandbox")

    lossy, slow = switched(lose_answer="y"), switched(slow="y")
    empty, broke, plain = switched(out_of_stock="y"), switched(no_balance="y"), switched()
    with shop.scope():
        call, charges = outbound.for_supplier(), outbound.sandbox_wholesaler().charges
        assert [each.order(order, call).reason for each in (empty, broke)] == [
            "no_stock",
            "no_balance",
        ]
        assert plain.order(replace(order, max_cost=Decimal(16)), call).reason == "cost"
        assert (plain.find(order, call), charges("ful_1")) == (NotFound(), 0)

        assert isinstance(lossy.order(order, call), Unknown)
        found = plain.find(order, call)
        assert (found.cost, len(set(found.codes)), charges("ful_1")) == (17, 2, 1)
        plain.order(order, call)
        assert (charges("ful_1"), plain.balance(call)) == (2, wholesaler.OPENING_BALANCE - 34)

        player = {"player_id": "5123456789"}
        direct = replace(order, reference="ful_2", sku="gems-100", is_direct=True, fields=player)
        monkeypatch.setattr(wholesaler, "SLOW_SECONDS", 3600)
        assert slow.order(direct, call) == plain.find(direct, call) == Pending()
        assert plain.check("gems-100", player, call) == Checked(True, "Sample Player 6789")
        assert plain.check("gems-100", {"player_id": "50000"}, call) == Checked(False)
        assert sum(item.is_direct for item in plain.catalogue(None, call).items) == 4
