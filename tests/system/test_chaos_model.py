"""The model allows what a race may cause, and nothing else."""

from decimal import Decimal

from chaos import kills
from chaos.model import Inputs, endings
from chaos.scenarios import Fact, generate

PRICE = Decimal(25)
SUCCESS, CANCEL = Fact("success", PRICE), Fact("cancel")


def told(*facts, flow="direct", in_turn=False):
    """Each ending's status, its codes, and the kinds of its ledger rows."""
    earlier = tuple(frozenset(range(n if in_turn else 0)) for n in range(len(facts)))
    return {
        (
            status,
            sum(effect.codes for _, effect in effects),
            " ".join(sorted(kind for _, effect in effects for kind, _ in effect.ledger)),
        )
        for status, effects in endings(Inputs(flow, PRICE, 1, facts, earlier))
    }


def test_several_events_of_one_payment_buy_once():
    assert told(SUCCESS, SUCCESS, SUCCESS) == {("delivered", 1, "payment purchase")}


def test_a_cancel_that_races_the_success_may_or_may_not_stop_the_code():
    assert told(SUCCESS, CANCEL) == {
        ("cancelled", 0, "payment refund"),
        ("cancelled", 0, "payment purchase refund return"),
        ("delivered", 1, "payment purchase refund"),
    }


def test_a_cancel_that_had_its_200_first_must_stop_it():
    assert told(CANCEL, SUCCESS, in_turn=True) == {("cancelled", 0, "payment refund")}


def test_a_win_that_had_its_200_first_must_count():
    facts = Fact("dispute", PRICE), Fact("won", PRICE), SUCCESS
    assert told(*facts, flow="order", in_turn=True) == {("delivered", 1, "payment purchase")}


def test_instalments_buy_only_together():
    first, second = Fact("success", PRICE / 2), Fact("success", PRICE / 2, payment=1)
    assert told(first, second, flow="order") == {("delivered", 1, "payment payment purchase")}
    assert told(first, first, flow="order") == {("expired", 0, "payment")}


def test_a_refund_and_its_running_total_are_the_same_money():
    facts = SUCCESS, Fact("refund", Decimal(5)), Fact("running total", Decimal(5))
    assert told(*facts, flow="top-up") == {(None, 0, "payment refund")}


def test_the_seed_fixes_the_scenarios_and_the_kills():
    assert generate(1, 500) == generate(1, 500) != generate(2, 500)
    assert kills.plan(1, 20) == kills.plan(1, 20) != kills.plan(2, 20)
