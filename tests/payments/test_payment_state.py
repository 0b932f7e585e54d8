"""However a payment's facts are repeated and shuffled, they come to the same."""

import json
from datetime import UTC, datetime
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from models import db, query
from providers.facts import PaymentFact
from services.events.event_store import Subject
from services.payments.payment_state import payment_state
from services.settlement.settle import settle_subject
from tests.support import signing
from tests.support.shop import ANNA, unique

minutes = st.integers(0, 3)
amounts = st.sampled_from(["0.01", "10", "25", "50", "60"])
tellings = st.one_of(
    st.tuples(st.sampled_from(["succeeded", "succeeded", "failed", "cancelled"]), minutes),
    st.tuples(st.just("refunded"), minutes, st.sampled_from(["re_1", "re_2", "re_3"]), amounts),
)
running_totals = st.tuples(st.just("refunded"), minutes, st.none(), amounts)


def fact(kind, minute=0, refund_id=None, amount="50"):
    return PaymentFact(
        key="k",
        type=f"payment.{kind}",
        transaction_id="tx",
        happened_at=datetime(2026, 1, 5, 10, minute, tzinfo=UTC),
        refund_id=refund_id,
        amount=Decimal(amount),
    )


def repeated_and_shuffled(data, items):
    repeats = data.draw(st.lists(st.sampled_from(items), max_size=4))
    return data.draw(st.permutations(items + repeats))


@settings(max_examples=300)
@given(st.lists(tellings | running_totals, min_size=1, max_size=7), st.data())
def test_the_state_depends_on_the_facts_alone(told, data):
    facts = [fact(*telling) for telling in told]
    arrivals = repeated_and_shuffled(data, facts)

    states = [payment_state(arrivals[: count + 1]) for count in range(len(arrivals))]

    assert states[-1] == payment_state(facts)
    gone_back = [state.gone_back for state in states]
    assert gone_back == sorted(gone_back)
    assert gone_back[-1] <= states[-1].amount


def test_refunds_and_running_totals_are_not_added_together():
    facts = [fact("succeeded"), fact("refunded", 0, "re_1", "10"), fact("refunded", 0, None, "10")]
    assert payment_state(facts).gone_back == 10
    assert payment_state([*facts, fact("refunded", 0, "re_2", "15")]).gone_back == 25
    assert payment_state([*facts, fact("refunded", 0, None, "30")]).gone_back == 30


def test_a_cancel_in_the_same_second_as_the_success_stands():
    assert payment_state([fact("succeeded", 1), fact("cancelled", 1)]).status == "cancelled"
    assert payment_state([fact("succeeded", 1), fact("cancelled", 0)]).status == "succeeded"


def test_the_books_come_to_the_same_in_any_order(make_shop):
    shop = make_shop(stock=300)
    shop.post("/connections/pay/pause")  # The test settles, at moments of its own choosing.
    client = shop.installation.app.test_client()

    def play(arrivals, paid, settles_after):
        tx = unique()
        for (number, (kind, minute, *refund)), settles in zip(arrivals, settles_after, strict=True):
            data = {"transaction_id": tx, "currency": "PLN", "sku": "card", "email": ANNA}
            data |= {"refund_id": refund[0], "amount": refund[1]} if refund else {"amount": paid}
            body = {
                "type": f"payment.{kind}",
                "timestamp": f"2026-01-05T10:0{minute}:00Z",
                "data": data,
            }
            signed = signing.standard(f"{tx}-{number}", json.dumps(body).encode())
            assert client.post(f"/hooks/{shop.slug}/pay", **signed).status_code == 200
            if settles:
                with shop.scope():
                    settle_subject(Subject("pay", f"payment:{tx}"))
                    db.session.commit()
        with shop.scope():
            return query.rows(
                """
                SELECT status, amount, refunded, (
                    SELECT coalesce(sum(CASE kind WHEN 'payment' THEN amount ELSE -amount END), 0)
                    FROM ledger WHERE payment_id = p.id
                ) FROM payments p WHERE transaction_id = :tx
                """,
                tx=tx,
            )

    @settings(max_examples=60)
    @given(st.lists(tellings, max_size=5), st.booleans() | st.just(True), amounts, st.data())
    def check(told, succeeds, paid, data):
        told = [*told, ("succeeded", 1) if succeeds else ("failed", 1)]
        events = list(enumerate(told))
        arrivals = repeated_and_shuffled(data, events)
        moments = [data.draw(st.booleans()) for _ in arrivals[1:]]

        in_order = play(events, paid, [True] * len(events))
        shuffled = play(arrivals, paid, [*moments, True])

        state = payment_state(
            [fact(*spec) if len(spec) > 2 else fact(*spec, amount=paid) for spec in told]
        )
        net = state.amount - state.gone_back
        assert in_order == shuffled == [(state.status, state.amount, state.gone_back, net)]

    check()
    assert shop.audit() == []
