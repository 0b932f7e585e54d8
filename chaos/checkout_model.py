"""Says what must hold of an order's pay pages, and of the pages that its buyer saw."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from chaos.scenarios import TENANTS, Scenario, Visit
from chaos.stripe_checkout import Session

GIVEN_UP_SECONDS = 5
"""After this long, the shop may take a call to Stripe for lost."""


def faults_of_sessions(
    scenario: Scenario, sessions: Sequence[Session], killed_at: Sequence[float]
) -> Iterator[tuple[str, str]]:
    """Check that the buyer can pay on one page. Another's address must never have left the shop."""
    if not sessions or scenario.pay_pages != {sessions[-1].id}:
        opened = [session.id for session in sessions]
        yield "pay page", f"its buyer was led to {scenario.pay_pages}, and Stripe opened {opened}"
    due = (int(scenario.total * 100), TENANTS[scenario.tenant], scenario.email)
    for session in sessions:
        if session.asks_for != due:
            yield "pay page", f"{session.id} asks for {session.asks_for}, not {due}"
    for first, second in pairwise(sessions):
        is_excused = (
            first.is_lost
            or second.opened_at - first.opened_at > GIVEN_UP_SECONDS
            or any(first.opened_at - GIVEN_UP_SECONDS < at < second.opened_at for at in killed_at)
        )
        if not is_excused:
            yield "pay page", f"{second.id} was opened though nothing had happened to {first.id}"


def faults_of_pages(visit: Visit, order: Any) -> Iterator[tuple[str, str]]:
    """Check that the pages showed the order's own codes, and in the end all of them."""
    if strangers := visit.codes_seen - set(order["codes"]):
        yield "page", f"its buyer saw {strangers}, which the order does not have"
    if sorted(visit.codes_at_the_end) != sorted(order["codes"]):
        yield "page", f"its page ends with {visit.codes_at_the_end}, not {order['codes']}"
