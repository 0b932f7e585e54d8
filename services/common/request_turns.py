"""Lets a web request give up its turn at a thread while it waits for the outside.

A tenant has only a few turns at a time. A request that waits for the outside gives its turn to the
next one meanwhile, and takes a seat in the waiting room, in which each tenant and each provider has
its share. Outside the web server there are no turns, and nothing here has any effect.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

SEATS = 288
SEATS_FOR_A_PROVIDER = 192
SEATS_FOR_A_TENANT = 128
SEATS_FOR_A_TENANTS_PROVIDER = 96
"""Enough for 300 checkouts a second at a provider that answers in 0.3 s."""
PATIENCE_SECONDS = 3.0


class WaitingRoom:
    """Counts the requests of one process that wait for the outside."""

    def __init__(self, patience_seconds: float = PATIENCE_SECONDS) -> None:
        self._patience_seconds = patience_seconds
        self._taken: Counter[tuple[str | None, str | None]] = Counter()
        self._last_taken: dict[tuple[str | None, str | None], float] = {}
        self._changed = threading.Condition()

    def take(self, tenant: str, provider: str, *, wait: bool) -> bool:
        """Take a seat, or return False.

        It waits for one only while seats change hands, as they do at a provider that answers.
        """
        shares = _shares(tenant, provider)
        with self._changed:
            while full := [share for share, seats in shares.items() if self._taken[share] >= seats]:
                moved_at = min(self._last_taken[share] for share in full)
                left = moved_at + self._patience_seconds - time.monotonic()
                if left <= 0 or not wait:
                    return False
                self._changed.wait(left)
            self._taken.update(shares.keys())
            self._last_taken |= dict.fromkeys(shares, time.monotonic())
        return True

    def leave(self, tenant: str, provider: str) -> None:
        with self._changed:
            for share in _shares(tenant, provider):
                self._taken[share] -= 1
                if not self._taken[share]:
                    del self._taken[share], self._last_taken[share]
            self._changed.notify_all()


def _shares(tenant: str, provider: str) -> dict[tuple[str | None, str | None], int]:
    return {
        (None, None): SEATS,
        (None, provider): SEATS_FOR_A_PROVIDER,
        (tenant, None): SEATS_FOR_A_TENANT,
        (tenant, provider): SEATS_FOR_A_TENANTS_PROVIDER,
    }


@dataclass
class Turn:
    """One request's turn, with the web server's callbacks that control it."""

    room: WaitingRoom
    give_up: Callable[[], None]
    take_back: Callable[[], None]
    report_tenant: Callable[[str], None]
    tenant: str = ""
    found_no_seat: bool = False


current: ContextVar[Turn | None] = ContextVar("turn", default=None)


def belongs_to(tenant: str) -> None:
    """Say whose request this is, so that its key or host counts towards that tenant's share."""
    if turn := current.get():
        turn.tenant = tenant
        turn.report_tenant(tenant)


def found_no_seat() -> bool:
    """Return whether a call of this request was not made, since too many wait for its provider."""
    turn = current.get()
    return turn is not None and turn.found_no_seat


@contextmanager
def waiting_for(provider: str, *, needs_a_seat: bool = True) -> Iterator[bool]:
    """Give up the turn while inside. Yields False, and keeps the turn, if there is no seat."""
    if (turn := current.get()) is None:
        yield True
    elif not turn.room.take(tenant := turn.tenant, provider, wait=needs_a_seat):
        turn.found_no_seat |= needs_a_seat
        yield False
    else:
        turn.give_up()
        try:
            yield True
        finally:
            turn.take_back()
            turn.room.leave(tenant, provider)


def sleep(seconds: float) -> None:
    """Pause while another request does the work, and let others have the turn meanwhile."""
    with waiting_for("another request", needs_a_seat=False):
        time.sleep(seconds)
