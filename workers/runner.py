"""Runs one worker process: an RQ worker that does not fork, and a clock that wakes it."""

import os
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import structlog
from flask import Flask
from redis import Redis, RedisError
from rq import SimpleWorker
from rq.exceptions import InvalidJobOperation
from rq.job import Job as RqJob
from rq.serializers import JSONSerializer
from rq.worker import DequeueStrategy

from services.common.job_queue import QueueName, current_job_queue
from workers.jobs import JOB_SECONDS, Jobs

TICK_SECONDS = 0.5
SLOW_TICK_SECONDS = 3
"""The tick for imports, audits and drills. No buyer waits for them, so the worker may sleep."""
NICENESS = 10
"""The workers' lower priority. The gate goes first, since a provider is waiting for it."""
NICENESS_FOR_BUYERS = 3
"""That of the workers for which a paid buyer waits. Beside a busy web server, they get half as much
time as one of its processes, where the others get a tenth."""

log = structlog.get_logger()


class _Job(RqJob):
    def cleanup(self, *arguments: Any, **options: Any) -> None:
        with suppress(InvalidJobOperation):  # Redis was wiped while the job ran.
            super().cleanup(*arguments, **options)


class _Worker(SimpleWorker):
    job_class = _Job
    max_connection_wait_time = 1.0
    stopping: threading.Event

    def handle_warm_shutdown_request(self) -> None:
        self.stopping.set()

    def subscribe(self) -> None:
        """Take no commands over Redis. The thread that listens for them can hang a shutdown."""


def work(app: Flask, queues: Sequence[QueueName]) -> None:
    """Serve these queues until SIGTERM or SIGINT."""
    os.nice(NICENESS_FOR_BUYERS if {"settle", "dispatch"} & set(queues) else NICENESS)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):  # RQ sets its own only once Redis has answered.
        signal.signal(number, lambda *_: stopping.set())
    jobs = app.extensions["jobs"] = Jobs(app)
    clock = threading.Thread(target=_tick, args=(app, jobs, queues, stopping), daemon=True)
    clock.start()
    with app.app_context():
        while not stopping.is_set():
            try:
                redis = Redis.from_url(app.config["SETTINGS"].redis_url)
                # JSON, because with RQ's default, pickle, whoever can write to Redis can run code.
                worker = _Worker(queues, connection=redis, serializer=JSONSerializer)
                worker.stopping = stopping
                # In turn, or a `dispatch` that is slower than the clock would starve the sweep.
                worker.work(logging_level="WARNING", dequeue_strategy=DequeueStrategy.ROUND_ROBIN)
            except RedisError:
                stopping.wait(1)
    clock.join(TICK_SECONDS + JOB_SECONDS)
    jobs.stop()


def _tick(app: Flask, jobs: Jobs, queues: Sequence[QueueName], stopping: threading.Event) -> None:
    """Queue a job at every tick at which it has work, or run it here while Redis is away.

    This finds the work that nothing woke a worker for: lost jobs, retries and expiries.
    """
    tick = SLOW_TICK_SECONDS if set(queues) <= {"stock", "audit", "drill"} else TICK_SECONDS
    with app.app_context():
        while not stopping.wait(tick):
            for job in queues:
                if time.monotonic() - jobs.last_round.get(job, 0) < 0.8 * tick:
                    continue  # A job has just looked. One more would only make its batches smaller.
                try:
                    if jobs.has_work(job) and not current_job_queue().enqueue(job):
                        jobs.run(job)
                except Exception:
                    log.exception("a job failed", job=job)
            jobs.stats.save()
