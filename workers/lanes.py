"""Threads for calls to destinations, so that the dispatch job never waits for one."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import structlog
from flask import Flask

from services import dispatch
from services.doorbell import current_doorbell
from services.outages import is_outage
from tenants import directory
from tenants.scope import tenant_scope

CALLS_PER_DESTINATION = 4
MAX_THREADS = 256
TURN_SECONDS = 5

log = structlog.get_logger()


class Lanes:
    """A lane sends one destination's rows, one by one. A dead destination blocks only its own."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._threads = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="lane")
        self._open: Counter[str] = Counter()
        self._counting = threading.Lock()
        self._closing = threading.Event()

    def open(self, tenant_id: int, destination_id: str, wanted: int) -> None:
        with self._counting:
            for _ in range(min(wanted, CALLS_PER_DESTINATION - self._open[destination_id])):
                self._open[destination_id] += 1
                self._threads.submit(self._run, tenant_id, destination_id)

    def close(self) -> None:
        """Let the calls that are under way end, and begin no other."""
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, tenant_id: int, destination_id: str) -> None:
        with self._app.app_context():
            try:
                more = self._send_for_a_turn(tenant_id, destination_id)
            except Exception as error:
                more = False
                if not is_outage(error):
                    log.exception("dispatch failed", destination=destination_id)
            with self._counting:
                self._open -= Counter([destination_id])
            if more:
                current_doorbell().ring("dispatch")

    def _send_for_a_turn(self, tenant_id: int, destination_id: str) -> bool:
        """True if the turn ended before the destination's rows did."""
        turn_ends = time.monotonic() + TURN_SECONDS
        with tenant_scope(directory.by_id(tenant_id)):
            while time.monotonic() < turn_ends and not self._closing.is_set():
                if not dispatch.send_next(destination_id):
                    return False
        return True
