"""Works out every way in which a scenario may end, from the rules as the docs state them.

Which of two racing events comes first is not ours to know. So the model takes every order of
arrival that the provider's own clock allows, and the books must show one of the endings.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache
from typing import NamedTuple, Self

from chaos.scenarios import SMS_PRICE, ZERO, Fact, Flow

Row = tuple[str, Decimal]
Cause = int | str
"""An event: the place of a notification in its scenario, or `api`, `serve` or `expire`."""

INTO_THE_WALLET = ("payment", "return", "reversal")
_FIRST = ("success", "sms")
_VOIDING = ("cancel", "dispute", "lost")
_GOING_BACK = (*_VOIDING, "refund", "running total")


class Effect(NamedTuple):
    """All that one event leaves behind."""

    ledger: tuple[Row, ...] = ()
    codes: int = 0
    lines: int = 0
    timeline: int = 0
    crm: int = 0
    """Distinct `webhook-id`s that the CRM took."""


MAIL = Effect(lines=1, timeline=1, crm=1)
"""What an inbound mail leaves behind."""


class Ending(NamedTuple):
    order_status: str | None
    effects: frozenset[tuple[Cause, Effect]]


class Inputs(NamedTuple):
    flow: Flow
    total: Decimal
    quantity: int
    facts: tuple[Fact, ...]
    """The facts that were stored."""
    earlier: tuple[frozenset[int], ...]
    """For each fact, the events of its payment that had their 200 before it was first sent."""


@dataclass(frozen=True)
class _State:
    inputs: Inputs = field(compare=False)
    status: str | None
    applied: frozenset[int] = frozenset()
    effects: frozenset[tuple[Cause, Effect]] = frozenset()
    paid: Decimal = ZERO
    spent: Decimal = ZERO
    was_bought: bool = False
    crediting: int | None = None
    """The success that is being settled. What is stored beside it counts before any code does."""
    held_back: bool = False
    """Money began to go back between the purchase and the delivery."""

    def with_posting(self, cause: Cause, *rows: Row, codes: int = 0) -> Self:
        """Record an event's rows and codes. It also goes to the CRM and the order's thread."""
        effects = dict(self.effects)
        before = effects.get(cause, Effect())
        ledger = tuple(sorted([*before.ledger, *(row for row in rows if row[1])]))
        has_line = self.inputs.flow != "top-up"
        effects[cause] = Effect(ledger, codes, lines=int(has_line), timeline=1, crm=1)
        return replace(self, effects=frozenset(effects.items()))

    def with_effect(self, cause: Cause, effect: Effect) -> Self:
        """Record the effect of an event that moves no money and delivers no code."""
        return replace(self, effects=self.effects | {(cause, effect)})

    def known(self, payment: int) -> list[Fact]:
        return [fact for n in self.applied if (fact := self.inputs.facts[n]).payment == payment]


@cache
def endings(inputs: Inputs) -> frozenset[Ending]:
    start = _State(inputs, "pending" if inputs.flow in ("order", "wallet") else None)
    if inputs.flow == "wallet":
        start = _deliver(_buy(start, "api"), "api")
    seen, to_visit, found = {start}, [start], set()
    while to_visit:
        state = to_visit.pop()
        following = set(_steps(state))
        # In mid-settle, no next step means that this order of events is not a possible one.
        if not following and state.crediting is None:
            state = _expire(state) if state.status == "pending" else state
            found.add(Ending(state.status, state.effects))
        to_visit += following - seen
        seen |= following
    return frozenset(found)


def _steps(state: _State) -> Iterator[_State]:
    facts, crediting = state.inputs.facts, state.crediting
    for n, fact in enumerate(facts):
        is_its_turn = crediting is None or facts[crediting].payment == fact.payment
        if n not in state.applied and is_its_turn and (after := _apply(state, n)):
            yield replace(after, applied=state.applied | {n})
    if crediting is not None and state.inputs.earlier[crediting] <= state.applied:
        yield from _spend(replace(state, crediting=None), crediting)
    elif crediting is None and state.status == "paid" and not state.held_back:
        yield _deliver(state, "serve")


def _apply(state: _State, n: int) -> _State | None:
    """Return the state after event `n`, or None if that event cannot be the next."""
    facts = state.inputs.facts
    fact, overtaken = facts[n], state.inputs.earlier[n] - state.applied
    known = state.known(fact.payment)
    is_news = not any(known_fact.kind in _FIRST for known_fact in known)
    if fact.kind in _FIRST and is_news:
        return (
            None if any(facts[place].kind in _FIRST for place in overtaken) else _credit(state, n)
        )
    if is_news and fact.kind != "failure":
        return None  # What comes before the success waits, and is then settled with it.
    if fact.kind == "won":
        return _win(state, n, known)
    if overtaken:
        return None
    if fact.kind in _GOING_BACK:
        amount = gone_back([*known, fact]) - gone_back(known)
        state = replace(state, held_back=False)
        if amount:
            return _take_back(state, n, amount, is_void=fact.kind in _VOIDING)
        if fact.kind == "lost":  # It is told, though its money has already gone.
            return state.with_effect(n, Effect(lines=int(state.was_bought), timeline=1, crm=1))
        return state
    # A failure names no buyer, so it is on nobody's timeline.
    return state.with_effect(n, Effect(crm=1)) if is_news else state


def _win(state: _State, n: int, known: list[Fact]) -> _State | None:
    """Apply a won dispute. Settled together with the dispute it comes first, so no money moves."""
    if not (amount := gone_back(known)):
        return state
    if state.crediting is not None:
        return None
    return replace(state, paid=state.paid + amount).with_posting(n, ("reversal", amount))


def _credit(state: _State, n: int) -> _State:
    fact = state.inputs.facts[n]
    if fact.kind == "sms":
        return state.with_posting(n, ("sms_in", SMS_PRICE))
    status = "pending" if state.inputs.flow == "direct" else state.status
    state = replace(state, status=status, paid=state.paid + fact.amount, crediting=n)
    return state.with_posting(n, ("payment", fact.amount))


def _spend(state: _State, n: int) -> Iterator[_State]:
    if state.status != "pending" or state.paid < state.inputs.total:
        yield state
        return
    state = _buy(state, n)
    yield _deliver(state, n)
    if any(
        fact.kind in _GOING_BACK
        for m, fact in enumerate(state.inputs.facts)
        if m not in state.applied
    ):
        yield replace(state, held_back=True)


def _buy(state: _State, cause: Cause) -> _State:
    total = state.inputs.total
    return replace(state, status="paid", spent=total, was_bought=True).with_posting(
        cause, ("purchase", total)
    )


def _deliver(state: _State, cause: Cause) -> _State:
    return replace(state, status="delivered").with_posting(cause, codes=state.inputs.quantity)


def gone_back(facts: list[Fact]) -> Decimal:
    """Return how much of a successful payment its facts have taken back."""
    amount = next(fact.amount for fact in facts if fact.kind == "success")
    kinds = {fact.kind for fact in facts}
    if "won" not in kinds and kinds.intersection(_VOIDING):  # Our disputes are of whole payments.
        return amount
    refunds = sum(
        {fact.refund: fact.amount for fact in facts if fact.kind == "refund"}.values(), ZERO
    )
    return min(
        amount, max([refunds, *(fact.amount for fact in facts if fact.kind == "running total")])
    )


def _take_back(state: _State, n: int, amount: Decimal, *, is_void: bool) -> _State:
    """Take money back, the surplus first. An undelivered order that is left uncovered ends."""
    status, paid, returned = state.status, state.paid - amount, ZERO
    if status == "pending" and paid < state.inputs.total:
        status = "cancelled"
    elif status == "paid" and paid < state.spent:
        status, returned = "cancelled" if is_void or paid else "refunded", state.spent
    elif status == "delivered" and paid < state.spent and not is_void:
        status, returned = "delivered" if paid else "refunded", state.spent - paid
    state = replace(state, status=status, paid=paid, spent=state.spent - returned)
    return state.with_posting(n, ("refund", amount), ("return", returned))


def _expire(state: _State) -> _State:
    """Expire the order. One that no money has touched has no thread, and so gets no line."""
    effect = Effect(lines=int(state.paid > 0), timeline=1, crm=1)
    return replace(state, status="expired").with_effect("expire", effect)
