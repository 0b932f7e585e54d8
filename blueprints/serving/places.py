"""Counts in Redis how many wait before a ticket, in all web processes together."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from redis import RedisError
from redis.asyncio import Redis

from blueprints.serving.tickets import Ticket
from services.common import sparse_log

CONNECTIONS = 8
OUTAGE_SECONDS = 5
"""How long Redis is left alone after it has failed."""

_FIND = """
local line, due_back, let_in = unpack(KEYS)
local id, arrived_at, now = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

for _, gone in ipairs(redis.call('ZRANGEBYSCORE', due_back, 0, now, 'LIMIT', 0, 2000)) do
    redis.call('ZREM', line, gone)
    redis.call('ZREM', due_back, gone)
end
redis.call('ZADD', line, arrived_at, id)
local place = redis.call('ZRANK', line, id) + 1

-- Come back halfway to one's turn. A crowd that has just come has no pace yet: expect a brisk one.
local lately = redis.call('ZCOUNT', let_in, now - 5, '+inf')
local per_second = math.max(lately / 5, now - arrived_at < 1 and 50 or 10)
local pause = math.min(math.ceil(place / per_second / 2), 20)

redis.call('ZADD', due_back, now + pause + 10, id)
redis.call('EXPIRE', line, 60)
redis.call('EXPIRE', due_back, 60)
return {place, pause, place <= math.max(lately, tonumber(ARGV[4])) and 1 or 0}
"""
_LEAVE = """
local line, due_back, let_in = unpack(KEYS)
local id, now = ARGV[1], tonumber(ARGV[2])
redis.call('ZREM', line, id)
redis.call('ZREM', due_back, id)
redis.call('ZADD', let_in, now, id)
redis.call('ZREMRANGEBYSCORE', let_in, 0, now - 5)
redis.call('EXPIRE', let_in, 60)
"""


class Place(NamedTuple):
    number: int | None
    """1 for the next to be let in, or None while Redis is down."""
    pause_seconds: int
    is_near: bool
    """Whether the turn may come so soon that the request had better wait in the server."""


UNKNOWN = Place(None, pause_seconds=2, is_near=True)


class Places:
    """The lines of all shops. Whoever is ten seconds late in coming back is no longer counted."""

    def __init__(self, redis_url: str, near: int) -> None:
        redis = Redis.from_url(redis_url or "redis://", socket_timeout=1, socket_connect_timeout=1)
        self._find, self._leave = redis.register_script(_FIND), redis.register_script(_LEAVE)
        self._near = near
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._down_until = 0.0

    async def find(self, host: str, ticket: Ticket) -> Place:
        """Count the ticket as waiting, and return its place."""
        found = await self._run(
            self._find, host, ticket.id, ticket.arrived_at, time.time(), self._near
        )
        return Place(found[0], found[1], bool(found[2])) if found else UNKNOWN

    async def leave(self, host: str, ticket: Ticket) -> None:
        """Count the ticket as let in."""
        await self._run(self._leave, host, ticket.id, time.time())

    async def _run(self, script: Callable[..., Awaitable[Any]], host: str, *values: object) -> Any:
        keys = [f"waiting:{host}:{name}" for name in ("line", "due_back", "let_in")]
        async with self._connections:
            if time.monotonic() < self._down_until:
                return None
            try:
                return await script(keys, values)
            except RedisError as error:
                self._down_until = time.monotonic() + OUTAGE_SECONDS
                sparse_log.write("warning", "places in line cannot be counted", error=str(error))
                return None
