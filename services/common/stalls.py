"""Ends a web request's wait for a database that is reachable but stalled.

No timeout of the server's would end it, and no fixed one of ours fits every statement. So once a
statement has been silent for a while, another connection asks whether the server answers at all.
"""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

import psycopg
from flask import has_request_context
from psycopg.abc import PQGen

from models.base import CONNECT_OPTIONS
from models.driver import DriverConnection

SILENT_SECONDS = 2
VERDICT_SECONDS = 1

T = TypeVar("T")

_STALLED = "the database did not answer in time"


class Watch:
    """Opens the connections of the API and the pages, and detects a stalled database for them."""

    def __init__(self, database_url: str, answers: Callable[[], bool]) -> None:
        self._database_url, self._answers = database_url, answers
        self._asking = threading.Lock()
        self._was_stalled, self._asked_at = False, 0.0

    def connect(self) -> DriverConnection:
        if has_request_context() and self._was_stalled and self.is_stalled():
            raise psycopg.OperationalError(_STALLED)
        connection = _Watched.connect(self._database_url, **CONNECT_OPTIONS)
        connection.watch = self
        return connection

    def is_stalled(self) -> bool:
        """Return whether the database fails to answer. The finding is reused for a second."""
        with self._asking:
            if time.monotonic() - self._asked_at > VERDICT_SECONDS:
                self._was_stalled = not self._answers()
                self._asked_at = time.monotonic()
            return self._was_stalled


class _Stalled(Exception):
    pass


class _Watched(DriverConnection):
    watch: Watch | None = None

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        if self.watch is None or not has_request_context():
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(_watched(gen, self.watch), interval, timeout)
        except _Stalled:
            self.pgconn.finish()  # It then counts as broken, and the pool replaces it.
            raise psycopg.OperationalError(_STALLED) from None


def _watched(steps: PQGen[T], watch: Watch) -> PQGen[T]:
    """Pass psycopg's steps on. It wakes them at each interval, also when nothing has come."""
    heard_at = time.monotonic()
    try:
        wanted = next(steps)
        while True:
            if ready := (yield wanted):
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > SILENT_SECONDS:
                if watch.is_stalled():
                    raise _Stalled
                heard_at = time.monotonic()
            wanted = steps.send(ready)
    except StopIteration as end:
        result: T = end.value
        return result
