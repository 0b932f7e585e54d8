"""Wakes the workers through Redis. A job carries no work: it tells one to look in PostgreSQL.

So a lost job loses nothing, and a job that already waits makes another one needless.
"""

import threading
import time
from collections import Counter
from functools import cached_property
from typing import Literal

import structlog
from flask import current_app
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer
from sqlalchemy import event
from sqlalchemy.orm import Session

from models import db

QueueName = Literal["settle", "dispatch", "sweep", "stock", "audit", "drill"]

GAP_SECONDS = 0.05
BUSY_WAKES = 3
BUSY_GAP_SECONDS = 0.5
"""After `BUSY_WAKES` wakes in one gap, a queue's job waits for a gap with none, or this long. A
batch of fifty costs a worker little more than one of five."""
ENOUGH_WAKES = 50
"""So many make a batch worth settling, and their job waits no longer."""
MAX_WAITING_JOBS = 2

log = structlog.get_logger()


class JobQueue:
    """The RQ queues, as a process that wakes workers uses them."""

    def __init__(self, redis_url: str) -> None:
        self._redis_url = redis_url
        self._queues: dict[QueueName, Queue] = {}
        self._wakes: Counter[QueueName] = Counter()
        self._changed = threading.Condition()
        self._has_thread = False
        self._answering = True

    def wake(self, job: QueueName) -> None:
        """Wake a queue's workers and return at once.

        A thread talks to Redis, so no answer to a provider waits for it.
        """
        with self._changed:
            self._wakes[job] += 1
            self._changed.notify()
            if not self._has_thread:
                threading.Thread(target=self._enqueue_for_ever, daemon=True).start()
                self._has_thread = True

    def _enqueue_for_ever(self) -> None:
        held_since: dict[QueueName, float] = {}
        held_wakes: Counter[QueueName] = Counter()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wakes or held_since)
                wakes, self._wakes = self._wakes, Counter()
            now = time.monotonic()
            held_wakes += wakes
            for job in {*wakes, *held_since}:
                is_busy = wakes[job] >= (1 if job in held_since else BUSY_WAKES)
                is_overdue = now - held_since.setdefault(job, now) >= BUSY_GAP_SECONDS
                if not is_busy or is_overdue or held_wakes[job] >= ENOUGH_WAKES:
                    del held_since[job], held_wakes[job]
                    self.enqueue(job)
            time.sleep(GAP_SECONDS)

    @cached_property
    def redis(self) -> Redis:
        """Return a Redis client that gives up within seconds."""
        return Redis.from_url(
            self._redis_url,
            socket_timeout=1,
            socket_connect_timeout=1,
            retry=Retry(NoBackoff(), 1),
        )

    def enqueue(self, job: QueueName) -> bool:
        """Put a job on the queue, unless enough wait there. Return whether Redis answered."""
        if job not in self._queues:
            self._queues[job] = Queue(job, connection=self.redis, serializer=JSONSerializer)
        queue = self._queues[job]
        try:
            if queue.count < MAX_WAITING_JOBS:
                # No timeout: RQ would raise it in the middle of a transaction. Jobs end themselves.
                queue.enqueue("workers.jobs.run", job, job_timeout=-1, result_ttl=0, failure_ttl=60)
        except RedisError as error:
            if self._answering:
                log.warning("redis does not answer; work goes on by the sweep", error=str(error))
            self._answering = False
        else:
            self._answering = True
        return self._answering


def current_job_queue() -> JobQueue:
    job_queue: JobQueue = current_app.extensions["job_queue"]
    return job_queue


def wake_after_commit(job: QueueName) -> None:
    """Wake a queue's workers once the current transaction has committed."""
    db.session.info.setdefault("jobs", set()).add(job)


@event.listens_for(db.session, "after_commit")
def _wake_workers(session: Session) -> None:
    for job in session.info.pop("jobs", ()):
        current_job_queue().wake(job)
