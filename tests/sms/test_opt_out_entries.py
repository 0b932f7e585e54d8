"""Staff and customers add the opt-outs that reach them in some other way than by SMS."""

import pytest

from tests.support.inbox import texted
from tests.support.shop import BEN, THEIR_NUMBER
from tests.support.visitors import customer, staff
from tests.support.waiting import at_once

TYPED = "001 (202) 555-0143"


def listed(shop, **query):
    return [(row["number"], row["customer"]) for row in shop.all("/opt-outs", **query)]


def test_the_api_adds_one_for_a_customer_or_for_the_shop(sms):
    shop = sms.shop

    added = at_once([lambda: shop.post("/opt-outs", number=TYPED, customer=sms.customer)] * 3)

    assert len({row["id"] for row in added}) == 1
    assert (listed(shop), sms.attempt().status_code) == ([(THEIR_NUMBER, sms.customer)], 422)
    shop.post("/opt-outs", number=THEIR_NUMBER)
    assert listed(shop, number=TYPED) == [(THEIR_NUMBER, sms.customer), (THEIR_NUMBER, None)]
    assert listed(shop, customer=sms.customer) == [(THEIR_NUMBER, sms.customer)]
    following = shop.get("/opt-outs", limit=1)["next"]
    assert [row["customer"] for row in shop.get("/opt-outs", cursor=following)["data"]] == [None]
    sms.receive("START")
    assert (listed(shop), sms.attempt().status_code) == ([(THEIR_NUMBER, None)], 201)


@pytest.mark.parametrize(
    ("body", "status"), [({"number": "soon"}, 422), ({"number": TYPED, "customer": "cus_1"}, 404)]
)
def test_a_bad_number_or_customer_is_named(shop, body, status):
    refused = shop.request("POST", "/opt-outs", json=body)

    assert (refused.status_code, list(body)[-1] in refused.json()["detail"]) == (status, True)


def test_a_customers_key_reaches_only_its_own(sms):
    shop, ben = sms.shop, sms.shop.post("/customers", email=BEN)["id"]
    bens = shop.post("/opt-outs", number="+12025550144", customer=ben)
    made = customer(shop).get("/account/api").submit("Make a key")
    key = {"Authorization": f"Bearer {made.html.select_one('[data-copy]')['data-copy']}"}

    own = shop.request("POST", "/opt-outs", headers=key, json={"number": TYPED})
    other = shop.request("POST", "/opt-outs", headers=key, json={"number": TYPED, "customer": ben})

    assert (own.status_code, other.status_code) == (201, 404)
    assert shop.request("GET", "/opt-outs", headers=key).json()["data"] == [own.json()]
    assert shop.request("DELETE", f"/opt-outs/{bens['id']}", headers=key).status_code == 404
    assert shop.request("DELETE", f"/opt-outs/{own.json()['id']}", headers=key).ok
    assert listed(shop) == [("+12025550144", ben)]


def test_a_customer_adds_one_and_takes_a_mistyped_one_back(sms):
    page = customer(sms.shop).get("/account/sms/opt-outs")

    mistyped = page.submit("Add the opt-out", number="555")
    page = mistyped.submit("Add the opt-out", number=TYPED)

    assert ("not a phone number" in mistyped.fault("number"), THEIR_NUMBER in page) == (True, True)
    assert sms.attempt().status_code == 422
    page.submit("Remove")
    assert sms.attempt().status_code == 201


def test_an_agent_adds_one_that_the_customer_cannot_remove(sms):
    agent, anna = staff(sms.shop, "agent"), customer(sms.shop)
    page = agent.get("/console/sms/opt-outs")
    assert page.submit("Add the opt-out", number=TYPED, customer=BEN).fault("customer")

    page.submit("Add the opt-out", number=TYPED, customer="anna@example.com")

    [row] = sms.shop.all("/opt-outs")
    assert "Remove" not in anna.get("/account/sms/opt-outs")
    assert "cannot be removed" in anna.post("/account/sms/opt-outs/remove", id=row["id"])
    assert sms.attempt().status_code == 422
    assert "Added an opt-out" in staff(sms.shop).get("/console/activity")
    agent.get("/console/sms/opt-outs").submit("Remove")
    assert sms.attempt().status_code == 201


@pytest.mark.parametrize("is_added_first", [True, False])
def test_a_persons_own_stop_cannot_be_removed(sms, is_added_first):
    if is_added_first:
        sms.shop.post("/opt-outs", number=TYPED)
    texted(sms, "STOP")

    row = sms.shop.post("/opt-outs", number=TYPED)

    assert sms.shop.request("DELETE", f"/opt-outs/{row['id']}").status_code == 409
    assert listed(sms.shop) == [(THEIR_NUMBER, None)]
