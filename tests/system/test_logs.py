"""The log of the real processes."""

from tests.support.shop import ANNA, unique
from tests.support.waiting import eventually
from tests.support.watching import log_lines


def story(shop, event_id, ending):
    """What the log tells of an event, once it has told `ending`."""

    def lines():
        found = log_lines(shop.installation, tenant=shop.slug, event_id=event_id)
        by_event = {entry["event"]: entry for entry in found}
        return ending <= set(by_event) and by_event

    return eventually(lines)


def test_one_event_can_be_followed_from_the_gate_to_the_crm(shop, crm):
    destination_id = crm.attach(shop)

    event_id = shop.buy("tx-1")

    told = story(shop, event_id, {"received", "applied", "dispatched", "mailed"})
    assert (told["received"]["verdict"], told["received"]["connection"]) == ("accepted", "pay")
    assert told["applied"]["ledger_ids"] == shop.event(event_id)["ledger_ids"]
    assert told["dispatched"]["destination"] == destination_id
    assert [private for private in (ANNA, "CODE-1") if private in str(told)] == []


def test_a_call_that_breaks_is_logged_with_its_event_and_not_as_applied(shop):
    shop.top_up("100")
    key = unique()

    with shop.sabotaged("outbox"):
        assert shop.try_order(key, pay_with="wallet").status_code == 500

    [broke] = log_lines(shop.installation, tenant=shop.slug, level="error")
    assert key in broke["event_id"]
    assert "planted fault" in broke["exception"]
    assert list(story(shop, broke["event_id"], set())) == ["request failed"]
    shop.place(key=key, pay_with="wallet")
    assert story(shop, broke["event_id"], {"applied"})["applied"]["type"] == "order.placed"


def test_a_refused_request_has_its_tenant_and_nobody_elses_event(shop):
    shop.top_up("1")

    for _ in range(5):
        shop.hook({"data": b"{}"})

    lines = log_lines(shop.installation, tenant=shop.slug, event="bad_signature")
    assert [entry.get("event_id") for entry in lines] == [None] * 5
