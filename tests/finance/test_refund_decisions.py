"""Finance's decision on an agent's refund request goes back to the thread."""

from functools import partial

import pytest

from tests.support.buying import order_id
from tests.support.inbox import listed, ordered, seen, system_lines, texted, unread, written
from tests.support.refunding import ask, paid_order, wait_for_status
from tests.support.shop import ANNA, THEIR_NUMBER
from tests.support.visitors import staff
from tests.support.waiting import at_once


@pytest.fixture
def agent(shop):
    return staff(shop, "agent")


@pytest.fixture
def finance(shop):
    return staff(shop, "finance")


def hand_over(shop, agent, path, order):
    """The agent asks, and puts the thread away. Returns the incident's id."""
    page = agent.get(path).submit("Hand it over", order=order, amount="10", reason="Faulty")
    seen(page)
    agent.post(f"{path}/resolve")
    assert listed(agent) == []
    return shop.all("/incidents")[-1]["id"]


def test_a_declined_request_reopens_the_thread_once_with_the_reason(shop, agent, finance):
    order, path = ordered(shop)
    hand_over(shop, agent, path, order_id(order))
    form, books = finance.get("/console/incidents").follow("Decline or close"), shop.ledger()
    assert form.submit("Tell the agent", reason=" ").fault("reason") == "Fill this in."

    at_once([partial(form.submit, "Tell the agent", reason="The <b>code</b> was redeemed")] * 3)

    told = "finance@example.com declined the refund: The <b>code</b> was redeemed"
    assert (agent.get(path).text.count(told), system_lines(agent, path)[1:]) == (
        2,
        [told],
    )  # And the list.
    assert (unread(agent), shop.ledger()) == ({ANNA: 1}, books)
    assert told in finance.get("/console/incidents/closed")
    assert "redeemed" not in order.visitor.get(order.url).response.text


def test_the_thread_stays_open_over_the_orders_later_lines(shop, agent):
    order, path = ordered(shop)
    request = hand_over(shop, agent, path, order_id(order))
    shop.post(f"/incidents/{request}/decision", decision="refunded", reason="Cash at the desk")

    ask(shop, order=order_id(order), to="wallet", amount="1")

    assert listed(agent) == [ANNA]
    assert "API says that the refund was paid in another way: Cash at the desk" in system_lines(
        agent, path
    )


def test_whoever_decides_second_is_told_and_changes_nothing(shop, sms, agent, finance):
    path = texted(sms)
    agent.get(path).submit("Link", email=ANNA)
    request = hand_over(shop, agent, path, "")
    late = finance.get(f"/console/incidents/{request}/decision")
    staff(shop).get(late.url).submit("Tell the agent", reason="No")

    refused = late.submit("Tell the agent", decision="refunded", reason="Paid")

    assert "This request has been closed already." in refused
    assert system_lines(agent, path) == ["owner@example.com declined the refund: No"]
    assert unread(agent) == {THEIR_NUMBER: 1}


def test_the_api_call_without_a_decision_says_so_in_the_thread(shop, agent):
    order, path = ordered(shop)
    request = hand_over(shop, agent, path, order_id(order))

    assert shop.post(f"/incidents/{request}/resolve")["status"] == "resolved"

    assert ("with no decision" in system_lines(agent, path)[-1], listed(agent)) == (True, [ANNA])
    assert shop.request("POST", f"/incidents/{request}/reopen").status_code == 409


def test_anonymising_takes_the_reason_too(shop, agent):
    order, path = ordered(shop)
    request = hand_over(shop, agent, path, order_id(order))
    shop.post(f"/incidents/{request}/decision", decision="declined", reason="Kowalska lied")

    shop.post(f"/customers/{shop.order(order_id(order))['customer']}/anonymise")

    for table in ("lines", "activity", "events", "incidents", "outbox"):
        assert "Kowalska" not in str(shop.sql(f"SELECT t::text FROM {table} t WHERE {{mine}}"))


def test_a_refund_answers_the_thread_in_which_it_was_asked_for(shop, agent):
    (order, _), path = ordered(shop), written(shop)
    hand_over(shop, agent, path, order_id(order))

    ask(shop, order=order_id(order), to="wallet", amount="8", reason="Less the fee")

    [told] = system_lines(agent, path)
    assert told.startswith("API refunded ")
    assert ("8.00" in told, told.endswith("to the wallet: Less the fee")) == (True, True)
    assert (unread(agent), shop.all("/incidents")[0]["decision"]) == ({ANNA: 1}, "refunded")


@pytest.mark.parametrize("ending", ["succeeded", "failed"])
def test_the_agent_hears_how_a_refund_at_the_provider_ends(shop, stripe_api, agent, ending):
    stripe_api.attach(shop)
    bill, path = paid_order(shop, stripe_api), written(shop)
    hand_over(shop, agent, path, bill["ours"])
    stripe_api.is_down = ending == "failed"

    wait_for_status(shop, ask(shop, order=bill["ours"], amount="10"), ending, hurried=True)

    asked, ended = system_lines(agent, path)
    assert "asked the provider to refund" in asked
    assert ("has paid out" if ending == "succeeded" else "did not reach the buyer") in ended
