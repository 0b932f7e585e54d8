import pytest

from services.work.registry import CALLS_PER_DESTINATION
from tests.support.shop import ANNA
from tests.support.stand_ins import CrmStandIn
from tests.support.waiting import eventually

THEIRS = "{mine} AND destination_id IS NOT NULL"


def test_a_destination_hears_of_each_change_once_and_never_of_a_code(shop, crm):
    crm.attach(shop)
    sale = shop.settled(shop.buy("tx-1"))
    shop.settled(shop.buy("tx-1"))
    refund = shop.settled(shop.refund("tx-1", "10"))

    eventually(lambda: len(crm.calls) == len(shop.all("/timeline", contact=ANNA)) == 2)

    told = {call.document["data"]["event_id"]: call.document for call in crm.calls}
    assert {
        event_id: (body["type"], body["data"]["ledger_ids"]) for event_id, body in told.items()
    } == {
        sale["id"]: ("payment.succeeded", sale["ledger_ids"]),
        refund["id"]: ("payment.refunded", refund["ledger_ids"]),
    }
    assert not any(b"CODE-" in call.raw for call in crm.calls)
    assert shop.sql("SELECT count(*) FROM outbox WHERE {mine}") == [(4,)]


def test_a_failing_destination_is_tried_again_under_the_same_id_at_growing_gaps(shop, crm):
    destination = crm.attach(shop)
    crm.behaviour = lambda document: 500
    shop.buy("tx-1")
    eventually(lambda: len(crm.calls) == 2)  # The first retry comes unaided.

    def next_gap(tries):
        sql = f"SELECT extract(epoch FROM due_at - now()) FROM outbox WHERE {THEIRS}"
        shop.sql(
            f"UPDATE outbox SET last_error = NULL, tries = %s, due_at = now() WHERE {THEIRS}",
            tries - 1,
        )
        return eventually(lambda: shop.sql(f"{sql} AND last_error IS NOT NULL"))[0][0]

    eventually(lambda: shop.sql(f"SELECT FROM outbox WHERE {THEIRS} AND due_at < now() + '6s'"))
    assert 5 < next_gap(3) <= 30
    assert 3600 < next_gap(20) <= 3 * 3600
    crm.behaviour = lambda document: 204
    shop.sql(f"UPDATE outbox SET due_at = now() WHERE {THEIRS}")

    [write] = eventually(lambda: shop.all(f"/destinations/{destination}/writes", status="sent"))
    assert {(call.webhook_id, call.raw) for call in crm.calls} == {(write["id"], crm.calls[0].raw)}
    assert len(shop.ledger()) == 2


def test_after_three_days_a_write_is_given_up_and_an_incident_opens(shop, crm):
    destination = crm.attach(shop)
    crm.behaviour = lambda document: 302
    shop.settled(shop.buy("tx-1"))

    shop.sql(f"UPDATE outbox SET created_at = now() - interval '3 days' WHERE {THEIRS}")

    assert eventually(shop.incidents) == ["destination_failed"]
    [write] = shop.all(f"/destinations/{destination}/writes")
    assert (write["status"], write["last_error"]) == ("failed", "it answered with status 302")


@pytest.mark.parametrize("same_tenant", [True, False])
def test_a_destination_that_hangs_holds_up_nothing_else(make_shop, crm, same_tenant):
    stuck = make_shop(stock=10)
    other = stuck if same_tenant else make_shop()
    with CrmStandIn() as hanging:
        hanging.behaviour = lambda document: hanging.closing.wait() and 200
        destination = hanging.attach(stuck)
        for number in range(8):
            stuck.buy(f"tx-{number}")
        eventually(lambda: len(hanging.paths) >= CALLS_PER_DESTINATION)
        crm.attach(other)

        event_id = other.buy("tx-last")

        eventually(lambda: event_id in crm.heard and other.all("/timeline", event_id=event_id))
        assert len(hanging.paths) == CALLS_PER_DESTINATION
        stuck.request("DELETE", f"/destinations/{destination}")


def test_a_removed_destination_hears_no_more(shop, crm):
    destination = crm.attach(shop)

    assert shop.request("DELETE", f"/destinations/{destination}").status_code == 200
    shop.settled(shop.buy("tx-1"))

    assert (shop.all("/destinations"), shop.sql(f"SELECT FROM outbox WHERE {THEIRS}")) == ([], [])
