"""Shares the threads out fairly. A request waits for its turn in the event loop, on no thread.

A *party* is one API key, one shop's pages, one console or one hook address. Each party and each
tenant may run only so many requests at a time, and the parties that wait are served in turn. Within
a party, requests are served by their rank, and then in order of arrival.
"""

import asyncio
import bisect
import math
import sys
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from operator import itemgetter

PARTIES_REMEMBERED = 20_000
PASSED_OVER_AT_MOST = 20
"""How often a rank yields in a row. Otherwise open order pages could close a shop by polling."""


class Rank(IntEnum):
    """How soon a request is served in its party. Only a crowded storefront has several ranks."""

    HAS_ORDER = 0
    UNDER_WAY = 1
    USUAL = 2
    NEWCOMER = 3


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
    waiting_buyers: int = 1000
    """How many of a storefront's requests of one rank may wait."""
    newcomer_seconds: float = 8
    """How long a newcomer waits in the server, before the waiting page takes over."""
    next_newcomers: int = 16
    """So many at the head of the line stay, or it would be empty while their pages reload."""

    def for_rank(self, rank: Rank) -> "Limits":
        match rank:
            case Rank.HAS_ORDER:  # Refused only by a shop that has stopped serving altogether.
                return replace(
                    self,
                    waiting=sys.maxsize,
                    standstill_seconds=self.longest_wait_seconds,
                    longest_wait_seconds=math.inf,
                )
            case Rank.UNDER_WAY | Rank.NEWCOMER:
                return replace(self, waiting=self.waiting_buyers)
        return self


class NoTurn(Exception):
    """Raised when a request gets no turn, because its party's queue is full or too slow."""

    def __init__(self, *, is_own_doing: bool) -> None:
        self.is_own_doing = is_own_doing
        """Whether the party itself already has all the turns that one party may have."""


_Waiting = tuple[float, asyncio.Future[None]]
"""A request's time of arrival, and its turn."""


@dataclass
class _Party:
    moved_at: float
    running: int = 0
    running_with_order: int = 0
    lines: dict[Rank, list[_Waiting]] = field(default_factory=dict)
    """The waiting requests, the earliest first. No line is empty."""
    passed_over: dict[Rank, int] = field(default_factory=dict)

    def next_rank(self, ready: list[Rank]) -> Rank:
        """Choose which of these ranks gets the next turn."""
        overdue = [rank for rank in ready if self.passed_over.get(rank, 0) >= PASSED_OVER_AT_MOST]
        chosen = min(overdue or ready)
        self.passed_over = {
            rank: self.passed_over.get(rank, 0) + 1 for rank in self.lines if rank is not chosen
        }
        return chosen

    def remove(self, rank: Rank, request: _Waiting) -> None:
        self.lines[rank].remove(request)
        if not self.lines[rank]:
            del self.lines[rank]


class Shares:
    """The running and waiting requests of one lane. Only the event loop's thread may change it."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._limits_of = {rank: limits.for_rank(rank) for rank in Rank}
        self._parties: dict[Hashable, _Party] = {}
        self._waiting: dict[Hashable, _Party] = {}
        """The parties that wait, in the order in which they will be served."""
        self._tenants: dict[Hashable, str] = {}
        self._running_of: Counter[str | None] = Counter()
        """Running requests by tenant. Parties of no known tenant, like made-up keys, share None."""
        self._running = 0

    def tenant_of(self, name: Hashable) -> str | None:
        return self._tenants.get(name)

    def has_room(self, name: Hashable, rank: Rank = Rank.USUAL) -> bool:
        """Tell whether a request would get a turn at once.

        A party has one more turn that only buyers with an order can fill, so that they are served
        even while all its other requests hang.
        """
        party = self._parties.get(name)
        spare = rank is Rank.HAS_ORDER or bool(party and party.running_with_order)
        return (
            (party.running if party else 0) < self._limits.for_a_party + spare
            and self._running_of[self._tenants.get(name)] < self._limits.for_a_tenant
            and self._running < self._limits.in_all
        )

    def waiting(self, name: Hashable, rank: Rank) -> int:
        party = self._parties.get(name)
        return len(party.lines.get(rank, ())) if party else 0

    async def take(
        self, name: Hashable, rank: Rank = Rank.USUAL, arrived_at: float | None = None
    ) -> None:
        """Wait for a turn, or raise NoTurn. `arrived_at` is the time on a newcomer's ticket."""
        party = self._party(name)
        if not party.lines and party.running < self._limits.for_a_party:
            party.moved_at = time.monotonic()  # A long request of its own is no standstill.
        if self.has_room(name, rank):
            self._count(name, party, rank, 1)
        elif not await self._wait(name, party, rank, arrived_at or time.time()):
            raise NoTurn(is_own_doing=party.running >= self._limits.for_a_party)

    def take_back(self, name: Hashable, rank: Rank = Rank.USUAL) -> None:
        """Give a turn back to a request that released it. It has a thread, so it never waits."""
        self._count(name, self._party(name), rank, 1)

    def give_up(self, name: Hashable, rank: Rank = Rank.USUAL) -> None:
        """Release a turn, and pass it to the next request that may run."""
        party = self._parties[name]
        self._count(name, party, rank, -1)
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

    async def _wait(self, name: Hashable, party: _Party, rank: Rank, arrived_at: float) -> bool:
        limits, turn = self._limits_of[rank], asyncio.get_running_loop().create_future()
        if self.waiting(name, rank) >= limits.waiting:
            return False
        began, line, request = (
            time.monotonic(),
            party.lines.setdefault(rank, []),
            (arrived_at, turn),
        )
        bisect.insort(line, request, key=itemgetter(0))
        self._waiting.setdefault(name, party)
        while not turn.done():
            may_stay = rank is not Rank.NEWCOMER or request in line[: limits.next_newcomers]
            latest = began + (limits.longest_wait_seconds if may_stay else limits.newcomer_seconds)
            left = min(latest, party.moved_at + limits.standstill_seconds) - time.monotonic()
            if left <= 0:
                party.remove(rank, request)
                self._tidy(name, party)
                return False
            await asyncio.wait([turn], timeout=left)
        return True

    def _serve(self) -> None:
        while self._waiting and self._running < self._limits.in_all:
            ready = (n for n, party in self._waiting.items() if self.has_room(n, min(party.lines)))
            if (name := next(ready, None)) is None:
                return
            party = self._waiting.pop(name)
            rank = party.next_rank([rank for rank in party.lines if self.has_room(name, rank)])
            first = party.lines[rank][0]
            party.remove(rank, first)
            first[1].set_result(None)
            party.moved_at = time.monotonic()
            self._count(name, party, rank, 1)
            if party.lines:
                self._waiting[name] = party

    def _party(self, name: Hashable) -> _Party:
        if name not in self._parties:
            self._parties[name] = _Party(time.monotonic())
        return self._parties[name]

    def _count(self, name: Hashable, party: _Party, rank: Rank, change: int) -> None:
        party.running += change
        if rank is Rank.HAS_ORDER:
            party.running_with_order += change
        self._running_of[self._tenants.get(name)] += change
        self._running += change

    def _tidy(self, name: Hashable, party: _Party) -> None:
        if not party.lines:
            self._waiting.pop(name, None)
            if not party.running:
                del self._parties[name]
