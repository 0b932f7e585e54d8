"""Counts the steps, the time and the failures of each kind of work, for the metrics and the doctor.

A worker counts in memory, and its clock adds that to totals in Redis. So no step waits for Redis,
and the totals begin anew if Redis is emptied.
"""

import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass

from redis import Redis, RedisError
from rq.utils import as_text

_KEY = "paidonce:work"


@dataclass
class Totals:
    steps: float = 0
    seconds: float = 0
    failures: float = 0
    failed_at: float = 0
    """The Unix time of the last failure."""


class WorkStats:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._unsaved: defaultdict[str, Totals] = defaultdict(Totals)
        self._lock = threading.Lock()

    def count(self, kind: str, seconds: float, *, has_failed: bool) -> None:
        with self._lock:
            totals = self._unsaved[kind]
            totals.steps += 1
            totals.seconds += seconds
            if has_failed:
                totals.failures += 1
                totals.failed_at = time.time()

    def save(self) -> None:
        """Add what was counted to the totals in Redis. While Redis is away, the counts are lost."""
        with self._lock:
            unsaved, self._unsaved = self._unsaved, defaultdict(Totals)
        with suppress(RedisError), self._redis.pipeline() as pipeline:
            for kind, totals in unsaved.items():
                for field in ("steps", "seconds", "failures"):
                    pipeline.hincrbyfloat(_KEY, f"{kind}:{field}", getattr(totals, field))
                if totals.failed_at:
                    pipeline.hset(_KEY, f"{kind}:failed_at", totals.failed_at)
            pipeline.execute()


def read(redis: Redis) -> defaultdict[str, Totals]:
    """Return the totals of all workers, by kind. Raises RedisError."""
    totals: defaultdict[str, Totals] = defaultdict(Totals)
    for name, value in redis.hgetall(_KEY).items():
        kind, _, field = as_text(name).partition(":")
        setattr(totals[kind], field, float(value))
    return totals
