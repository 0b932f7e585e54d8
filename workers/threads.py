"""Runs slow work, such as calls to the outside, on threads, so that no job waits for it."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from queue import SimpleQueue

from services.work.work_kind import Threads

Task = Callable[[], bool]
"""A function for a thread to run. It returns False if it failed."""


class Pool:
    """Runs tasks on daemon threads, and limits how many run or wait under one key.

    The standard executors would not do: a process cannot end in the middle of one of their tasks.
    """

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._waiting: SimpleQueue[tuple[Hashable, Task]] = SimpleQueue()
        self._open: Counter[Hashable] = Counter()
        self._resting_until: dict[Hashable, float] = {}
        self._started = self._unfinished = 0
        self._changed = threading.Condition()

    def submit(self, key: Hashable, task: Task, times: int, at_once: int) -> None:
        """Queue the task so many times, as far as its key stays within `at_once`."""
        with self._changed:
            if self._resting_until.get(key, 0) > time.monotonic():
                return
            for _ in range(min(times, at_once - self._open[key])):
                self._open[key] += 1
                self._unfinished += 1
                self._waiting.put((key, task))
                if self._started < min(self._unfinished, self._threads.size):
                    self._started += 1
                    threading.Thread(
                        target=self._serve, name=self._threads.name, daemon=True
                    ).start()

    def wait_until_idle(self, seconds: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._unfinished, seconds)

    def _serve(self) -> None:
        while True:
            key, task = self._waiting.get()
            has_failed = not task()
            with self._changed:
                self._open -= Counter([key])
                self._unfinished -= 1
                if has_failed and self._threads.rest_seconds:
                    self._resting_until[key] = time.monotonic() + self._threads.rest_seconds
                self._changed.notify_all()
