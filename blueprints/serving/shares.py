"""Shares the threads out fairly. A request waits for its turn in the event loop, on no thread.

A *party* is one API key, one shop's pages, one console or one hook address. Each party and each
tenant may run only so many requests at a time, and the parties that wait are served in turn.
"""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass, field

PARTIES_REMEMBERED = 20_000


@dataclass(frozen=True)
class Limits:
    in_all: int
    for_a_tenant: int
    for_a_party: int
    waiting: int
    """How many requests of one party may wait."""
    standstill_seconds: float = 4
    """A queue that has not moved for this long is refused, as is any request that joins it."""
    longest_wait_seconds: float = 50


class NoTurn(Exception):
    """Raised when a request gets no turn, because its party's queue is full or too slow."""

    def __init__(self, *, is_own_doing: bool) -> None:
        self.is_own_doing = is_own_doing
        """Whether the party itself already has all the turns that one party may have."""


@dataclass
class _Party:
    moved_at: float
    running: int = 0
    line: deque[asyncio.Future[None]] = field(default_factory=deque)


class Shares:
    """The running and waiting requests of one lane. Only the event loop's thread may change it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._parties: dict[Hashable, _Party] = {}
        self._waiting: dict[Hashable, _Party] = {}
        """The parties that wait, in the order in which they will be served."""
        self._tenants: dict[Hashable, str] = {}
        self._running_of: Counter[str | None] = Counter()
        """Running requests by tenant. Parties of no known tenant, like made-up keys, share None."""
        self._running = 0

    def tenant_of(self, name: Hashable) -> str | None:
        return self._tenants.get(name)

    async def take(self, name: Hashable) -> None:
        """Wait for a turn, or raise NoTurn."""
        party = self._party(name)
        if not party.line and party.running < self._limits.for_a_party:
            party.moved_at = time.monotonic()  # A long request of its own is no standstill.
        if not party.line and self._has_room(name, party):
            self._count(name, party, 1)
        elif len(party.line) >= self._limits.waiting or not await self._wait(name, party):
            raise NoTurn(is_own_doing=party.running >= self._limits.for_a_party)

    def take_back(self, name: Hashable) -> None:
        """Give a turn back to a request that released it. It has a thread, so it never waits."""
        self._count(name, self._party(name), 1)

    def give_up(self, name: Hashable) -> None:
        """Release a turn, and pass it to the next request that may run."""
        party = self._parties[name]
        self._count(name, party, -1)
        self._serve()
        self._tidy(name, party)

    def assign(self, name: Hashable, tenant: str) -> None:
        """Record a party's tenant, and count its running requests towards that tenant's share."""
        running = party.running if (party := self._parties.get(name)) else 0
        self._running_of[self._tenants.pop(name, None)] -= running
        self._running_of[tenant] += running
        self._tenants[name] = tenant
        if len(self._tenants) > PARTIES_REMEMBERED:
            del self._tenants[next(old for old in self._tenants if old not in self._parties)]
        self._serve()

    async def _wait(self, name: Hashable, party: _Party) -> bool:
        limits, turn = self._limits, asyncio.get_running_loop().create_future()
        latest = time.monotonic() + limits.longest_wait_seconds
        party.line.append(turn)
        self._waiting.setdefault(name, party)
        while not turn.done():
            left = min(latest, party.moved_at + limits.standstill_seconds) - time.monotonic()
            if left <= 0:
                party.line.remove(turn)
                self._tidy(name, party)
                return False
            await asyncio.wait([turn], timeout=left)
        return True

    def _serve(self) -> None:
        while self._waiting and self._running < self._limits.in_all:
            ready = (entry for entry in self._waiting.items() if self._has_room(*entry))
            if (found := next(ready, None)) is None:
                return
            name, party = found
            party.line.popleft().set_result(None)
            party.moved_at = time.monotonic()
            self._count(name, party, 1)
            del self._waiting[name]
            if party.line:
                self._waiting[name] = party

    def _party(self, name: Hashable) -> _Party:
        if name not in self._parties:
            self._parties[name] = _Party(time.monotonic())
        return self._parties[name]

    def _has_room(self, name: Hashable, party: _Party) -> bool:
        return (
            party.running < self._limits.for_a_party
            and self._running_of[self._tenants.get(name)] < self._limits.for_a_tenant
            and self._running < self._limits.in_all
        )

    def _count(self, name: Hashable, party: _Party, change: int) -> None:
        party.running += change
        self._running_of[self._tenants.get(name)] += change
        self._running += change

    def _tidy(self, name: Hashable, party: _Party) -> None:
        if not party.line:
            self._waiting.pop(name, None)
            if not party.running:
                del self._parties[name]
