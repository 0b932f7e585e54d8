"""Whatever a destination does, it holds up only its own writes."""

import pytest

from services.crm.crm_sending import CALLS_TO_FAILING_CUSTOMERS
from services.work.registry import CALLS_TO_CUSTOMERS
from tests.support.hubspot import HubSpotStandIn
from tests.support.shop import ANNA, BEN, THEIR_NUMBER, unique
from tests.support.stand_ins import CrmStandIn
from tests.support.visitors import stranger
from tests.support.waiting import eventually

THEIRS = "{mine} AND destination_id IS NOT NULL"


@pytest.fixture
def make_shop(make_shop):
    """Its destinations are removed afterwards, since another test's stand-in may get their port."""
    shops = []
    yield lambda: shops.append(make_shop()) or shops[-1]
    for shop in shops:
        shop.sql("UPDATE destinations SET removed_at = now() WHERE {mine}")


def spoil(stand_in, how):
    stand_in.answer = {
        "refuses": lambda *_: (500, {}),
        "hangs up": lambda *_: None,
        "hangs": lambda *_: stand_in.closing.wait() and None,
    }[how]


def customer_with_a_webhook(shop, stand_in, place):
    """Returns the number of the customer."""
    number, wallet = f"+130355501{place:02}", shop.post("/customers", email=f"{place}@example.com")
    shop.post("/numbers", number=number, connection="pay", customer=wallet["id"])
    stand_in.attach_for(shop, wallet["id"])
    return number


def text(shop, number):
    sms = {"message_id": unique(), "from": THEIR_NUMBER, "to": number, "text": "Hello"}
    return shop.send(shop.notification("sms.received", **sms))


@pytest.mark.parametrize("how", ["refuses", "hangs up", "hangs"])
@pytest.mark.parametrize("kind", [HubSpotStandIn, CrmStandIn])
def test_a_dead_crm_delays_no_ledger_row_line_mail_or_other_tenant(make_shop, crm, smtp, kind, how):
    stuck, other = make_shop(), make_shop()
    crm.attach(other), smtp.attach(stuck)
    with kind() as dead:
        spoil(dead, how)
        dead.attach(stuck)
        stuck.buy("tx-1")
        eventually(lambda: dead.paths)

        sale, theirs = stuck.settled(stuck.buy("tx-2")), other.buy("tx-1")
        stranger(stuck).post("/contact", email=BEN, text="Hello")

        eventually(lambda: theirs in crm.heard and len(stuck.all("/timeline")) == 3)
        mailed = "SELECT recipient FROM mails WHERE {mine} AND kind = 'codes' AND status = 'sent'"
        eventually(lambda: stuck.sql(mailed) == [(ANNA,)] * 2)
        assert (len(sale["ledger_ids"]), len(stuck.threads())) == (2, 3)
        assert stuck.sql(f"SELECT status FROM outbox WHERE {THEIRS}") == [("pending",)] * 3
        if how == "hangs":  # The first call has still not ended.
            assert stuck.sql(f"SELECT FROM outbox WHERE {THEIRS} AND last_error > ''") == []


def test_a_server_that_does_not_answer_is_spared_the_rest_for_a_moment(make_shop, crm):
    shop = make_shop()
    spoil(crm, "hangs up")

    text(shop, customer_with_a_webhook(shop, crm, 0))

    paused = "SELECT FROM destinations WHERE {mine} AND quiet_until = busy_until + interval '1s'"
    assert eventually(lambda: shop.sql(paused))


def test_customers_dead_webhooks_leave_lanes_for_everyone_else(make_shop, crm):
    shop, other = make_shop(), make_shop()
    with CrmStandIn() as dead:
        spoil(dead, "hangs")
        numbers = [customer_with_a_webhook(shop, dead, at) for at in range(CALLS_TO_CUSTOMERS + 2)]
        shop.sql("UPDATE destinations SET last_error = 'It did not answer' WHERE {mine}")
        healthy = [(tenant, customer_with_a_webhook(tenant, crm, 99)) for tenant in (shop, other)]
        with shop.paused():
            for number in numbers:
                text(shop, number)
        eventually(lambda: len(dead.paths) >= CALLS_TO_FAILING_CUSTOMERS)
        crm.attach(shop)

        ours, theirs = (text(*pair) for pair in healthy)

        eventually(lambda: sorted(crm.heard) == sorted([ours, ours, theirs]))
        assert len(dead.paths) == CALLS_TO_FAILING_CUSTOMERS  # None of them has ended.


def test_one_customers_backlog_takes_one_lane(make_shop, crm):
    shop = make_shop()
    with CrmStandIn() as dead:
        spoil(dead, "hangs")
        number = customer_with_a_webhook(shop, dead, 0)
        with shop.paused():
            for _ in range(CALLS_TO_CUSTOMERS + 2):
                text(shop, number)

        event_id = text(shop, customer_with_a_webhook(shop, crm, 1))

        eventually(lambda: event_id in crm.heard and dead.paths)
        under_way = f"SELECT FROM outbox WHERE {THEIRS} AND tries > 0 AND last_error IS NULL"
        assert len(shop.sql(f"{under_way} AND event_id <> %s", event_id)) <= 1
