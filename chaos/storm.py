"""Sends the scenarios, kills processes meanwhile, and waits until all is settled and sent."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import aiohttp
import redis

from chaos import kills, outside
from chaos.buyers import Buyers
from chaos.campaign import Campaign
from chaos.database_probe import DatabaseProbe
from chaos.installation import Installation, Shop
from chaos.provider import Provider
from chaos.scenarios import PRICES, Scenario, codes_for, generate, opening_top_ups
from chaos.stripe_checkout import Session
from chaos.supplier import Suppliers

SCENARIOS_AT_ONCE = 150
MOST_UNSETTLED, MOST_UNSENT = 80, 600
"""The backlog at which new scenarios wait, or a payment's events would all settle together."""
STALLED_SECONDS = 300
"""When a run counts as stalled: later than any lease, or any retry that a run can cause."""

_BACKLOG = """
    SELECT (SELECT count(*) FROM events WHERE status = 'pending'),
           (SELECT count(*) FROM outbox WHERE status = 'pending'),
           (SELECT count(*) FROM orders WHERE status = 'paid')
           + (SELECT count(*) FROM fulfilments WHERE due_at IS NOT NULL)
"""
_EXPIRE_PENDING_ORDERS = """
    WITH due AS (
        UPDATE orders SET expires_at = now() WHERE status = 'pending' AND expires_at > now()
    ) SELECT count(*) FROM orders WHERE status = 'pending'
"""
# A CRM write that has failed several times would wait for minutes. A lease is shorter, and stays.
_HURRY_WRITES = """
    WITH hurried AS (
        UPDATE outbox SET due_at = now() WHERE id IN (
            SELECT id FROM outbox
            WHERE status = 'pending' AND due_at > now() + interval '20 seconds'
            FOR NO KEY UPDATE SKIP LOCKED
        )
    ) SELECT
"""
# As if a minute had passed for each purchase that waits, unless its order is still on its way.
_HURRY_PURCHASES = """
    WITH hurried AS (
        UPDATE fulfilments SET due_at = now(), called_at = now() - interval '1 minute'
        WHERE id IN (
            SELECT id FROM fulfilments WHERE due_at > now() AND calling_until IS NULL
               AND reference <> ALL (%s) AND called_at < now() - interval '1 second'
            FOR NO KEY UPDATE SKIP LOCKED
        )
    ) SELECT
"""


class Backlog(NamedTuple):
    unsettled: int
    unsent: int
    undelivered: int


@dataclass
class Record:
    """What the outside world saw."""

    scenarios: list[Scenario]
    suppliers: Suppliers
    sessions: Mapping[str, list[Session]]
    """Those that Stripe opened, by order."""
    stocked: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """The codes of each tenant and SKU."""
    writes: list[outside.Write] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    at_kills: list[tuple[int, Backlog]] = field(default_factory=list)
    """The requests under way, and the backlog."""
    killed_at: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass
class Storm:
    installation: Installation
    record: Record
    provider: Provider
    outside: outside.Outside
    database: DatabaseProbe
    session: aiohttp.ClientSession
    backlog: Backlog | None = None
    in_flight: set[asyncio.Task[None]] = field(default_factory=set)
    progress: float = 0
    """The share of the scenarios that have begun."""

    async def send_and_kill(self, scenarios: list[Scenario], plan: list[kills.Kill]) -> None:
        await asyncio.gather(*map(self.provider.run_scenario, self.record.scenarios))
        await self._wait_until_idle()
        left = plan.copy()
        async with asyncio.TaskGroup() as group:
            for begun, scenario in enumerate(scenarios, 1):
                while not self._has_room():
                    await asyncio.sleep(0.02)
                self.record.scenarios.append(scenario)
                task = group.create_task(self.provider.run_scenario(scenario))
                self.in_flight.add(task)
                task.add_done_callback(self.in_flight.discard)
                self.progress = begun / len(scenarios)
                await asyncio.sleep(0.002)
                while left and self.progress >= 1 - len(left) / (len(plan) + 1):
                    await self._kill(left.pop(0))
        await self.finish()

    async def finish(self) -> None:
        """Wait until every order has ended and all is sent, and let the buyers look once more."""
        self.record.suppliers.closing.set()
        await self._wait_until_idle()
        # An order whose payment was dropped would take half an hour to expire.
        while await self.database.first_row(_EXPIRE_PENDING_ORDERS) != (0,):
            await asyncio.sleep(0.2)
        await self._wait_until_idle()
        await self.provider.buyers.look_again()

    def _has_room(self) -> bool:
        return (
            self.backlog is not None
            and self.backlog.unsettled < MOST_UNSETTLED
            and self.backlog.unsent < MOST_UNSENT
            and len(self.in_flight) < SCENARIOS_AT_ONCE
            and not self.provider.is_saturated
        )

    async def _look(self) -> Backlog | None:
        row = await self.database.first_row(_BACKLOG)
        self.backlog = Backlog(*row) if row else None
        return self.backlog

    async def _wait_until_idle(self) -> None:
        while await self._look() != (0, 0, 0):
            late = list(self.record.suppliers.on_their_way.values())
            await self.database.first_row(_HURRY_PURCHASES, late)
            await self.database.first_row(_HURRY_WRITES)
            await asyncio.sleep(0.2)

    async def _kill(self, kill: kills.Kill) -> None:
        """Kill once the installation answers again, at a moment when a request is under way."""
        answered = self.provider.answered
        while self.in_flight and self.provider.answered == answered:
            await asyncio.sleep(0.005)
        while True:
            victims = await asyncio.to_thread(kills.victims, self.installation.pid, kill)
            backlog = await self._look()
            while self.in_flight and not self.provider.under_way:
                await asyncio.sleep(0.001)
            if backlog and (killed := kills.kill_all(victims)):
                break
            await asyncio.sleep(0.1)
        self.record.killed_at.append(time.monotonic())
        self.record.at_kills.append((self.provider.under_way, backlog))
        self.record.counts.update(f"kills_of_{kind}" for kind in kill.kinds)
        self.record.counts.update(
            kills=1, kills_of_several_kinds=int(len(kill.kinds) > 1), processes_killed=killed
        )
        if kill.wipes_redis:
            await asyncio.to_thread(self._wipe_redis)

    def _wipe_redis(self) -> None:
        """Empty Redis while its clients run. One that was just killed is empty anyway."""
        client = redis.Redis.from_url(self.installation.redis_url, retry=None)
        with suppress(redis.RedisError), client:
            client.flushall()
        self.record.counts["redis_wipes"] += 1

    async def unless_stalled(
        self, work: Coroutine[Any, Any, None], show: Callable[[str], None]
    ) -> None:
        """Do the work, and give it up with an error when nothing has moved for too long."""
        async with asyncio.TaskGroup() as group:
            working, watching = group.create_task(work), group.create_task(self._watch(show))
            working.add_done_callback(lambda _: watching.cancel())
            watching.add_done_callback(lambda _: working.cancel())

    async def _watch(self, show: Callable[[str], None]) -> None:
        """Keep the backlog fresh, and return only when nothing has moved for too long."""
        last, moved_at = "", time.monotonic()
        while time.monotonic() < moved_at + STALLED_SECONDS:
            if backlog := await self._look():
                line = (
                    f"{self.provider.counts['notifications_acknowledged']:,} notifications, "
                    f"{self.provider.buyers.counts['pages_answered']:,} pages, "
                    f"{self.record.counts['kills']} kills, "
                    f"{self.outside.crm.counts['crm_writes_taken']:,} CRM writes; "
                    f"{backlog.unsettled} unsettled, {backlog.unsent} unsent"
                )
                if line != last:
                    last, moved_at = line, time.monotonic()
                    show(line)
            await asyncio.sleep(0.25)
        self.record.errors.append(f"Nothing moved for {STALLED_SECONDS} s after: {last}")


@asynccontextmanager
async def prepared(
    installation: Installation, seed: int, scenarios: list[Scenario], *other_shops: Shop
) -> AsyncIterator[Storm]:
    """Serve the outside world, and stock the shops. The record is complete after the block."""
    async with (
        outside.serving(installation, seed) as world,
        aclosing(DatabaseProbe(installation.database_url)) as database,
        aiohttp.ClientSession(installation.url, timeout=aiohttp.ClientTimeout(90)) as session,
    ):
        world.suppliers.expect(scenarios)
        record = Record(opening_top_ups(), world.suppliers, world.stripe.by_order)
        setting_up = []
        for slug, shop in installation.shops.items():
            codes = {sku: codes_for(scenarios, slug, sku) for sku in PRICES}
            setting_up.append(asyncio.to_thread(shop.set_up, world.url, codes))
            record.stocked |= {(slug, sku): set(batch) for sku, batch in codes.items()}
        await asyncio.gather(*setting_up)
        buyers = Buyers(installation.port, world.stripe)
        shops = installation.shops | {shop.slug: shop for shop in other_shops}
        provider = Provider(installation.port, shops, session, buyers)
        yield Storm(installation, record, provider, world, database, session)
    record.writes = world.crm.writes
    for party in (provider, buyers, world.crm, world.suppliers, world.stripe):
        record.counts += party.counts
    record.errors += provider.wrong_answers + buyers.errors + world.stripe.errors


async def run(
    installation: Installation,
    seed: int,
    notifications: int,
    kill_count: int,
    show: Callable[[str], None],
) -> Record:
    scenarios = generate(seed, notifications)
    async with prepared(installation, seed, scenarios) as storm:
        for shop in installation.shops.values():
            await asyncio.to_thread(shop.set_up_resale, storm.outside.url)
            await asyncio.to_thread(shop.set_up_mail)
        campaign = Campaign(installation, storm.session, kill_count, lambda: storm.progress)
        async with campaign.running():
            plan = kills.plan(seed, kill_count)
            await storm.unless_stalled(storm.send_and_kill(scenarios, plan), show)
    storm.record.counts += campaign.counts
    storm.record.errors += campaign.errors
    return storm.record
