"""Disputes and failed refunds, sent as facts. Anna's order costs 50.00 PLN."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.payments.payment_state import payment_state
from tests.support.payment_facts import at, dispute, fact, refund_failure, settle_facts
from tests.support.shop import ANNA, unique


@pytest.fixture
def delivered(shop):
    order_id = shop.place()
    settle_facts(shop, fact("succeeded", 50, order=order_id))
    return order_id


def open_incidents(shop):
    return [incident for incident in shop.all("/incidents") if incident["status"] == "open"]


def test_a_dispute_posts_once_and_puts_the_wallet_in_debt(shop, delivered):
    settle_facts(shop, dispute(detail="fraudulent", respond_by=at(30)))
    settle_facts(shop, dispute(minute=2))

    assert shop.ledger() == [("payment", 50), ("purchase", 50), ("refund", 50)]
    assert (shop.payment("tx"), shop.wallet()) == (("disputed", 50, 50), (-50, 0))
    assert shop.order(delivered)["status"] == "delivered"
    [incident] = shop.all("/incidents")
    assert incident["kind"] == "dispute"
    assert "Answer by 2026-01-05 10:30 UTC. Reason: fraudulent" in incident["detail"]


def test_a_won_dispute_is_reversed_once_and_ends_its_incident(shop, delivered):
    settle_facts(shop, dispute())
    settle_facts(shop, dispute("dispute_won", minute=9))
    settle_facts(shop, dispute("dispute_won", minute=9))
    settle_facts(shop, dispute(minute=2))

    *_, refund, reversal = shop.all("/ledger")
    assert (reversal["kind"], reversal["reverses"]) == ("reversal", refund["ledger_id"])
    assert (shop.payment("tx"), shop.wallet()) == (("succeeded", 50, 0), (0, 0))
    assert open_incidents(shop) == []


def test_a_lost_dispute_posts_nothing_more(shop, delivered):
    settle_facts(shop, dispute())
    settle_facts(shop, dispute("dispute_lost", minute=9))
    settle_facts(shop, dispute("dispute_lost", minute=9))

    assert shop.ledger(kind="refund") == [("refund", 50)]
    assert [incident["detail"] for incident in open_incidents(shop)] == [
        "The dispute is lost, and with it 50.00 PLN."
    ]


def test_an_inquiry_takes_nothing_until_it_becomes_a_dispute(shop, delivered):
    settle_facts(shop, dispute(amount=0))
    assert (shop.payment("tx"), len(open_incidents(shop))) == (("succeeded", 50, 0), 1)

    settle_facts(shop, dispute("dispute_won", 0, minute=2))
    settle_facts(shop, dispute(minute=3))

    assert (shop.payment("tx"), len(open_incidents(shop))) == (("disputed", 50, 50), 1)


def test_a_payment_known_to_be_disputed_delivers_nothing(shop):
    order_id = shop.place()
    settle_facts(shop, dispute())
    assert shop.all("/events", status="waiting")

    settle_facts(shop, fact("succeeded", 50, order=order_id))

    assert (shop.order(order_id)["status"], shop.in_stock()) == ("cancelled", 5)


def test_a_dispute_known_to_be_won_ends_no_order(shop):
    order_id = shop.place()

    settle_facts(
        shop, dispute(), dispute("dispute_won", minute=9), fact("succeeded", 50, order=order_id)
    )

    assert shop.ledger() == [("payment", 50), ("purchase", 50)]
    assert shop.order(order_id)["status"] == "delivered"


def test_a_refund_that_fails_later_leaves_its_money_in_the_buyers_wallet(shop, delivered):
    settle_facts(shop, fact("refunded", 50, 1, refund_id="re_1"))
    settle_facts(shop, refund_failure(50))
    settle_facts(shop, refund_failure(50))

    assert shop.ledger()[2:] == [("return", 50), ("refund", 50), ("reversal", 50)]
    assert (shop.payment("tx"), shop.wallet()) == (("succeeded", 50, 0), (50, 0))
    assert shop.incidents() == ["refund_failed"]

    settle_facts(shop, fact("refunded", 50, 7, refund_id="re_2"))

    assert (shop.ledger()[5:], shop.wallet()) == ([("refund", 50)], (0, 0))


def test_a_failed_refund_is_taken_out_of_the_running_total_that_counted_it(shop, delivered):
    settle_facts(shop, fact("refunded", 25, 2))
    settle_facts(shop, refund_failure(10))

    assert shop.ledger()[4:] == [("reversal", 25), ("refund", 15)]
    assert (shop.payment("tx"), shop.wallet()) == (("succeeded", 50, 15), (10, 0))

    settle_facts(shop, fact("refunded", 20, 6))

    assert shop.payment("tx") == ("succeeded", 50, 20)


def test_a_refund_behind_a_dispute_undoes_the_sale_once_the_dispute_is_won(shop, delivered):
    settle_facts(shop, dispute())
    settle_facts(shop, fact("refunded", 20, 2, refund_id="re_1"))
    settle_facts(shop, dispute("dispute_won", minute=9))

    assert (shop.payment("tx"), shop.wallet()) == (("succeeded", 50, 20), (0, 0))


def test_an_instalment_that_comes_back_is_held_again(shop):
    order_id = shop.place()
    settle_facts(shop, fact("succeeded", 30, order=order_id))
    settle_facts(shop, fact("refunded", 10, 1, refund_id="re_1"))
    settle_facts(shop, refund_failure(10))

    assert shop.wallet() == (30, 30)


minutes, amounts = st.integers(0, 4), st.sampled_from([10, 25, 50])
refund_ids = st.sampled_from(["re_1", "re_2"])
setbacks = st.one_of(
    st.builds(fact, st.just("refunded"), amounts, minutes, refund_id=refund_ids | st.none()),
    st.builds(refund_failure, amounts, refund_ids, minutes, minutes),
    st.builds(
        dispute,
        st.sampled_from(["disputed", "dispute_won", "dispute_lost"]),
        amounts | st.just(0),
        minutes,
        st.sampled_from(["dp_1", "dp_2"]),
    ),
)


def test_the_books_follow_the_state_in_any_order(make_shop):
    shop = make_shop(stock=100)

    @settings(max_examples=60)
    @given(st.lists(setbacks, min_size=1, max_size=6), st.data())
    def check(told, data):
        tx, facts = unique(), [fact("succeeded", 50, sku="card", email=ANNA), *told]
        for arrival in data.draw(st.permutations(facts + told[:2])):
            settle_facts(shop, arrival, tx=tx)

        state = payment_state(facts)
        assert shop.payment(tx) == (state.status, 50, state.gone_back)

    check()
    assert shop.audit() == []


SEEN = fact("refunded", 10, 3, refund_reference="ref_1", earlier_refund_ids=["re_0"])


@pytest.mark.parametrize(
    ("told", "gone_back"),
    [
        (fact("refunded", 10, refund_id="re_1", refund_reference="ref_1"), 10),
        (fact("refunded", 10, refund_id="re_1"), 10),
        (fact("refunded", 10), 10),
        (fact("refunded", 10, refund_id="re_0"), 20),
        (fact("refunded", 10, refund_id="re_2", refund_reference="ref_2"), 20),
        (fact("refunded", 3, refund_id="re_2"), 13),
        (fact("refund_failed", 10, refund_id="re_1", refund_reference="ref_1"), 0),
    ],
)
def test_a_refund_seen_in_the_panel_counts_until_the_provider_tells_of_it(told, gone_back):
    assert payment_state([fact("succeeded", 50), SEEN, told]).gone_back == gone_back
