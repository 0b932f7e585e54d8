"""Threads for audits. Runs on everything have their own, so a long one delays no minute's run.

The daily run is also when a tenant's old raw bodies, statements, mail and CRM writes expire.
"""

import threading
import time
from queue import SimpleQueue

import structlog
from flask import Flask

from services import audit_runs, retention
from services.outages import is_outage
from tenants import directory
from tenants.scope import tenant_scope

THREADS_FOR_NEW_ROWS = 2
THREADS_FOR_EVERYTHING = 3
SECONDS_AFTER_A_FAILURE = 60

log = structlog.get_logger()


class Auditors:
    """A run is one transaction, so the process may end in the middle of it: it is due again."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._waiting: dict[bool, SimpleQueue[int]] = {False: SimpleQueue(), True: SimpleQueue()}
        self._unstarted = {False: THREADS_FOR_NEW_ROWS, True: THREADS_FOR_EVERYTHING}
        self._not_before: dict[tuple[int, bool], float] = {}
        self._taking = threading.Lock()

    def take(self, tenant_id: int, *, is_full: bool) -> None:
        """Unless that run already waits, is under way, or has just failed."""
        with self._taking:
            while self._unstarted[is_full]:
                threading.Thread(target=self._serve, args=[is_full], daemon=True).start()
                self._unstarted[is_full] -= 1
            if self._not_before.get((tenant_id, is_full), 0) <= time.monotonic():
                self._not_before[tenant_id, is_full] = float("inf")
                self._waiting[is_full].put(tenant_id)

    def _serve(self, is_full: bool) -> None:
        while True:
            tenant_id, rest = self._waiting[is_full].get(), 0
            try:
                with self._app.app_context(), tenant_scope(directory.by_id(tenant_id)):
                    audit_runs.run(is_full=is_full)
                    if is_full:
                        retention.expire()
            except Exception as error:
                if not is_outage(error):
                    log.exception("the audit failed", tenant_id=tenant_id)
                    rest = SECONDS_AFTER_A_FAILURE
            self._not_before[tenant_id, is_full] = time.monotonic() + rest
