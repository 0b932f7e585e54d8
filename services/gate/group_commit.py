"""Stores requests that arrive together by one statement and one commit.

A group is whatever has come since the last one was taken. A request that comes alone waits for
no other.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

import psycopg

from services.common.outages import is_outage
from services.gate.gate_pool import CannotStore, Database, GatePool

WRITERS = 2
"""Two writers, so that one which waits for a lock or for the disk does not stop the gate."""
PATIENCE_SECONDS = 0.03
"""How long a writer waits for the other to finish. Taking turns makes fewer and larger groups."""
LONGEST_REST_SECONDS = 0.005
"""After a group of several, the writer rests as long as that took, up to this, so the next grows.

A statement and its commit cost as much CPU as four of the requests in it.
"""
LARGEST = 50

T = TypeVar("T")
R = TypeVar("R")
_Member = tuple[T, SimpleQueue[R | Exception] | asyncio.Future[R | Exception]]


class _GroupFailed(Exception):
    """The group was rolled back, for a reason that may be one member's alone."""


class Groups(Generic[T, R]):
    def __init__(
        self, pool: GatePool, write: Callable[[Database, Sequence[T]], Sequence[R]]
    ) -> None:
        self._pool, self._write = pool, write
        self._waiting: SimpleQueue[_Member[T, R]] = SimpleQueue()
        self._starting, self._writers = threading.Lock(), 0
        self._turn = threading.Lock()

    def store(self, item: T) -> R:
        """Store an item with its group, and return once it is committed. Raises CannotStore."""
        answers: SimpleQueue[R | Exception] = SimpleQueue()
        self._join((item, answers))
        answer = answers.get()
        if isinstance(answer, _GroupFailed):
            return self.store_alone(item)
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def try_to_store(self, item: T) -> R | None:
        """Do as `store` does, in the event loop. None means that it must be stored alone."""
        awaited: asyncio.Future[R | Exception] = asyncio.get_running_loop().create_future()
        self._join((item, awaited))
        answer = await awaited
        if isinstance(answer, _GroupFailed):
            return None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def store_alone(self, item: T) -> R:
        return self._pool.run(self._write, [item])[0]

    def _join(self, member: _Member[T, R]) -> None:
        # On first use, since threads would not survive the web server's fork.
        with self._starting:
            while self._writers < WRITERS:
                threading.Thread(target=self._serve, daemon=True).start()
                self._writers += 1
        self._waiting.put(member)

    def _serve(self) -> None:
        while True:
            group = [self._waiting.get()]
            has_turn = self._turn.acquire(timeout=PATIENCE_SECONDS)
            with suppress(Empty):
                while len(group) < LARGEST:
                    group.append(self._waiting.get_nowait())
            began = time.monotonic()
            self._answer(group)
            if len(group) > 1 and self._waiting.qsize() < LARGEST:
                time.sleep(min(time.monotonic() - began, LONGEST_REST_SECONDS))
            if has_turn:
                self._turn.release()

    def _answer(self, group: list[_Member[T, R]]) -> None:
        results: Sequence[R | Exception]
        try:
            results = self._pool.run(self._write, [item for item, _ in group])
        except Exception as error:
            concerns_all = len(group) == 1 or _is_database_failure(error)
            results = [error if concerns_all else _GroupFailed()] * len(group)
        awaited = []
        for place, (_, answers) in enumerate(group):
            if isinstance(answers, asyncio.Future):
                awaited.append((answers, results[place]))
            else:
                answers.put(results[place])
        if awaited:  # A process has one loop, and it is woken once for all of them.
            awaited[0][0].get_loop().call_soon_threadsafe(_resolve, awaited)


def _resolve(awaited: list[tuple[asyncio.Future[R], R]]) -> None:
    for future, result in awaited:
        future.set_result(result)


def _is_database_failure(error: Exception) -> bool:
    """Return whether the database failed, and no member.

    Then trying each member alone would only keep its provider waiting longer.
    """
    cause = error.__cause__
    was_refused = isinstance(cause, psycopg.Error) and cause.sqlstate and not is_outage(cause)
    return isinstance(error, CannotStore) and not was_refused
