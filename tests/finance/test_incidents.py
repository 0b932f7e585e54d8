"""Closing an incident, taking that back, and incidents that end with their cause."""

import pytest

from models import db
from services.events import incidents
from tests.support.buying import check_out
from tests.support.payment_facts import refund_failure, settle_facts
from tests.support.refunding import ask, paid_order, refunded, wait_for_status
from tests.support.shop import ANNA, unique
from tests.support.visitors import staff, stranger
from tests.support.waiting import eventually


@pytest.fixture
def finance(shop):
    return staff(shop, "finance")


def still_open(shop):
    """After a look such as the sweep takes."""
    shop.drain()
    with shop.scope():
        incidents.resolve_obsolete()
        db.session.commit()
    return [incident["kind"] for incident in shop.all("/incidents", status="open")]


def conflict(shop, amount):
    assert shop.hook(shop.success("tx-1", amount, key="evt-1", email=ANNA)).status_code == 200


def test_an_incident_is_found_by_the_menu_closed_and_reopened(shop, finance):
    shop.settled(shop.pay("tx-1", email=ANNA, currency="USD"))
    page = finance.get("/console/orders").follow("Incidents")

    closed = page.submit("Dealt with").follow("Closed incidents")
    assert ("Closed by finance@example.com" in closed, still_open(shop)) == (True, [])

    assert "came in another currency" in closed.submit("Reopen")
    assert closed.submit("Reopen").path == "/console/incidents"
    assert still_open(shop) == ["currency_mismatch"]
    actions = shop.sql("SELECT action FROM activity WHERE {mine} AND action ^@ 'inc' ORDER BY seq")
    assert actions == [("incident.resolved",), ("incident.reopened",)]
    assert "Incidents" not in staff(shop, "agent").get("/console/orders").texts("a")


def test_one_is_not_reopened_beside_a_newer_one_of_the_same_cause(shop, finance):
    conflict(shop, "10"), conflict(shop, "11")
    closed = finance.get("/console/incidents").submit("Dealt with").follow("Closed incidents")
    conflict(shop, "12")

    assert "is open already" in closed.submit("Reopen")
    assert still_open(shop) == ["conflict"]


def test_the_api_closes_and_reopens_on_record_and_decides_only_requests(shop):
    shop.settled(shop.pay("tx-1", email=ANNA, currency="USD"))
    path = f"/incidents/{shop.all('/incidents')[0]['id']}"

    decided = shop.request("POST", f"{path}/decision", json={"decision": "declined", "reason": "x"})

    assert decided.status_code == 409
    assert shop.post(f"{path}/resolve")["resolved_by"] == "API"
    assert shop.post(f"{path}/reopen")["resolved_at"] is None


def test_an_order_in_doubt_after_a_restore_is_decided_or_ended_but_not_dismissed(make_shop):
    shop = make_shop(stock=0)
    shop.settled(shop.buy("tx-1"))
    with shop.scope():
        order_id = shop.all("/orders")[0]["id"]
        incidents.report("maybe_served", "A gap.", event_id=None, order_id=order_id)
        db.session.commit()
    path = f"/incidents/{shop.all('/incidents')[0]['id']}/resolve"

    refused = staff(shop, "finance").post(f"/console{path}")
    assert ("Say first whether" in refused, refused.follow("Decide").status) == (True, 200)
    assert (shop.request("POST", path).status_code, still_open(shop)) == (409, ["maybe_served"])

    shop.refund("tx-1", "50")
    assert still_open(shop) == []


def test_the_sweep_ends_a_debt_once_it_is_paid_in_full(shop, finance):
    shop.settled(shop.pay("tx-1", email=ANNA))
    shop.place(pay_with="wallet")
    shop.settled(shop.cancel("tx-1"))
    shop.top_up("49")
    assert still_open(shop) == ["wallet_in_debt"]

    shop.top_up("1")

    eventually(lambda: not shop.all("/incidents", status="open"))
    closed = finance.get("/console/incidents/closed")
    assert ("It ended by itself" in closed, closed.texts("main button")) == (True, [])


def test_a_cancel_after_delivery_ends_when_the_order_is_paid_again(shop):
    order = shop.place()
    shop.settled(shop.pay("tx-1", order=order)), shop.cancel("tx-1")
    assert still_open(shop) == ["cancelled_after_delivery"]

    shop.pay("tx-2", order=order)

    assert still_open(shop) == []


def test_money_for_an_unknown_order_needs_nobody_once_it_has_all_gone_back(shop):
    shop.settled(shop.pay("tx-1", order="ord_unknown", email=ANNA)), shop.refund("tx-1", "20")
    assert still_open(shop) == ["unknown_order"]

    shop.refund("tx-1", "30")

    assert still_open(shop) == []


def test_a_payment_without_a_buyer_needs_nobody_once_an_event_names_one(shop):
    shop.pay("tx-1", sku="card")
    assert still_open(shop) == ["unknown_buyer"]

    shop.buy("tx-1")

    assert still_open(shop) == []


def test_an_sms_without_an_outcome_needs_nobody_once_its_receipt_comes(shop, sms):
    sms.carrier.behaviour = ["hang_up"]
    message_id = sms.reaches("unknown", sms.queue())["id"]
    shop.sql("UPDATE messages SET close_at = close_at - interval '72 hours' WHERE {mine}")
    assert eventually(lambda: still_open(shop)) == ["sms_expired"]

    sms.report(sms.sent(message_id), "delivered")

    assert still_open(shop) == []


@pytest.mark.parametrize("way", ["source", "wallet"])
def test_a_failed_refund_ends_once_as_much_has_gone_back(shop, stripe_api, way):
    stripe_api.attach(shop)
    bill = paid_order(shop, stripe_api)
    refunded(shop, order=bill["ours"], amount="20")
    stripe_api.is_down = True
    wait_for_status(shop, ask(shop, order=bill["ours"], amount="20"), "failed", hurried=True)
    stripe_api.is_down = False

    refunded(shop, order=bill["ours"], amount="5", to=way)
    assert still_open(shop) == ["refund_failed"]

    refunded(shop, order=bill["ours"], amount="15", to=way)
    assert shop.all("/incidents", status="open") == []


def test_a_failure_that_the_provider_reported_ends_at_a_refund_made_in_its_panel(shop):
    shop.settled(shop.buy("tx-1")), shop.settled(shop.refund("tx-1", "20", "re-1"))
    settle_facts(shop, refund_failure(20, "re-1"), tx="tx-1")
    assert still_open(shop) == ["refund_failed"]

    shop.refund("tx-1", "20", unique())

    assert still_open(shop) == []


def test_a_failed_checkout_ends_when_that_provider_opens_a_page_again(shop, stripe_api, payu):
    stripe_api.attach(shop), payu.attach(shop)
    stripe_api.is_down = True
    check_out(stranger(shop), pay_with="stripe")
    stripe_api.is_down = False

    payu.order(shop)
    assert still_open(shop) == ["checkout_failed"]

    stripe_api.order(shop)
    assert still_open(shop) == []
