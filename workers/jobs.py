"""Runs the RQ job, which asks PostgreSQL what is due on its queue, and takes the tenants in turn.

A job runs for a second or so and then queues itself again, so that its worker can stop, or serve
its other queue. Only a large import and a full drill take longer.
"""

import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import structlog
from flask import Flask, current_app

from models import db
from services.common import retries
from services.common.job_queue import QueueName, current_job_queue
from services.common.outages import describe, is_outage
from services.work.registry import WORK_KINDS
from services.work.work_kind import Threads, WorkKind
from services.work.work_stats import WorkStats
from tenants import directory
from tenants.log_context import about
from tenants.scope import across_tenants, tenant_scope
from workers.threads import Pool

JOB_SECONDS = 1
TURN_SECONDS = 5
"""How long a thread keeps to one destination before the others have their turn."""
SEARCH_SHARE = 0.002
"""The share of its time that the clock gives to each kind of work that is costly to find."""
LONGEST_GAP_SECONDS = 120
"""How long the clock leaves such a kind alone at most, however slow its search is."""

log = structlog.get_logger()


def run(queue: QueueName) -> None:
    """Do the queue's due work. This is the function that RQ calls."""
    jobs: Jobs = current_app.extensions["jobs"]
    jobs.run(queue)


def _log_outage_or_raise(queue: QueueName, error: Exception) -> None:
    if not is_outage(error):
        raise error
    log.warning("the database does not answer", job=queue, error=describe(error))


def _find(kinds: Sequence[WorkKind]) -> list[list[dict[str, Any]]]:
    """Return each kind's due rows, by one statement."""
    return across_tenants((kind.due, kind.runs_on_hold) for kind in kinds)


class Jobs:
    """Runs the registered kinds of work in one worker process."""

    def __init__(self, app: Flask, kinds: Sequence[WorkKind] = WORK_KINDS) -> None:
        self._app, self._kinds = app, kinds
        self._next_look: dict[str, float] = {}
        self._search_seconds: dict[str, float] = {}
        self._stopping = threading.Event()
        self.last_round: dict[QueueName, float] = {}
        """When a job last searched each queue, by the monotonic clock."""
        self.pools: dict[Threads, Pool] = {
            kind.threads: Pool(kind.threads) for kind in kinds if kind.threads
        }
        self.stats = WorkStats(app.extensions["job_queue"].redis)

    def run(self, queue: QueueName) -> None:
        deadline = time.monotonic() + JOB_SECONDS
        with self._app.app_context():
            try:
                while self._run_one_round(queue):
                    if time.monotonic() > deadline:
                        current_job_queue().enqueue(queue)
                        return
            except Exception as error:
                _log_outage_or_raise(queue, error)

    def has_work(self, queue: QueueName) -> bool:
        """Tell whether anything is due on the queue, which costs far less than an idle job."""
        kinds = self._kinds_to_look_for(queue)
        cheap = [kind for kind in kinds if not kind.every_seconds]
        costly = [kind for kind in kinds if kind.every_seconds]
        with self._app.app_context():
            try:
                is_due = any(_find(cheap)) or any(map(self._search_or_rest, costly))
                db.session.commit()
            except Exception as error:
                _log_outage_or_raise(queue, error)
                return False
        return is_due

    def stop(self) -> None:
        """Let the calls that are under way end, and begin no other."""
        self._stopping.set()
        for threads, pool in self.pools.items():
            if threads.delays_stop:
                pool.wait_until_idle()
        self.stats.save()

    def _run_one_round(self, queue: QueueName) -> bool:
        """Take a step for each due row, or hand it to a thread. True if more may be due."""
        kinds = self._kinds_to_look_for(queue)
        for kind in kinds:
            self._next_look[kind.name] = time.monotonic() + kind.every_seconds
        self.last_round[queue] = time.monotonic()
        due = zip(kinds, _find(kinds), strict=True)
        db.session.commit()
        more = False
        for kind, rows in due:
            for columns in rows:
                count = columns.pop("due", 1)
                tenant_id, *arguments = columns.values()
                if kind.threads:
                    turn = partial(self._take_turn, kind, tenant_id, arguments)
                    key = kind.name, tenant_id, *arguments
                    self.pools[kind.threads].submit(key, turn, count, kind.at_once)
                else:
                    with tenant_scope(directory.by_id(tenant_id)):
                        more |= bool(self._take_step(kind, arguments))
        return more

    def _kinds_to_look_for(self, queue: QueueName) -> list[WorkKind]:
        now = time.monotonic()
        return [
            kind
            for kind in self._kinds
            if kind.queue == queue and self._next_look.get(kind.name, 0) <= now
        ]

    def _search_or_rest(self, kind: WorkKind) -> bool:
        """Tell whether a kind that is costly to find is due. If not, put off its next search."""
        began = time.monotonic()
        if any(_find([kind])):
            return True
        seconds = time.monotonic() - began
        # The faster of two, since one search may have been slow only because the machine was busy.
        usual = min(seconds, self._search_seconds.get(kind.name, 0))
        self._search_seconds[kind.name] = seconds
        gap = max(kind.every_seconds, min(usual / SEARCH_SHARE, LONGEST_GAP_SECONDS))
        self._next_look[kind.name] = time.monotonic() + gap
        return False

    def _take_turn(self, kind: WorkKind, tenant_id: int, arguments: Sequence[Any]) -> bool:
        """Take steps on a thread until none is due or the turn is over. False if one failed."""
        if self._stopping.is_set():
            return True
        turn_ends = time.monotonic() + TURN_SECONDS
        with self._app.app_context():
            try:
                with tenant_scope(directory.by_id(tenant_id)):
                    while more := self._take_step(kind, arguments):
                        if time.monotonic() > turn_ends or self._stopping.is_set():
                            current_job_queue().wake(kind.queue)
                            break
                    return more is not None
            except Exception as error:
                if not is_outage(error):
                    log.exception("a job failed", job=kind.queue, kind=kind.name)
                return is_outage(error)

    def _take_step(self, kind: WorkKind, arguments: Sequence[Any]) -> bool | None:
        """Take one step and commit it. Returns whether more may be due, or None if it failed.

        A step that fails holds up no other. Only an outage of the database is raised.
        """
        began, more = time.monotonic(), None
        try:
            # One row's event id must not stay for the next.
            with about(), retries.backing_off(kind.backoff):
                found = kind.step(*arguments)
                db.session.commit()
            more = bool(found)
        except Exception as error:
            db.session.close()
            if is_outage(error):
                raise
            log.exception("a job failed", job=kind.queue, kind=kind.name, arguments=arguments)
        if more:
            self._next_look.pop(kind.name, None)
        self.stats.count(kind.name, time.monotonic() - began, has_failed=more is None)
        return more
