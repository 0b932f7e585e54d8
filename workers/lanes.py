"""Threads for calls to destinations and mail servers, so that no job waits for one."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import structlog
from flask import Flask

from services import (
    confirming,
    dispatch,
    mail_sending,
    payment_polling,
    refund_sending,
    sms_polling,
    sms_sending,
)
from services.doorbell import current_doorbell
from services.outages import is_outage
from tenants import directory
from tenants.log_context import about
from tenants.scope import tenant_scope

CALLS_PER_DESTINATION = 4
CALLS_TO_CUSTOMERS = 16
"""For the webhooks of all of one tenant's customers together."""
MAX_THREADS = 256
TURN_SECONDS = 5

SendNext = Callable[[], bool]

log = structlog.get_logger()


class Lanes:
    """A lane sends one destination's rows, one by one. A dead destination blocks only its own."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._threads = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="lane")
        # Anyone can become a customer and add a dead webhook, so those have threads apart.
        self._threads_for_customers = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="webhook")
        self._open: Counter[str] = Counter()
        self._counting = threading.Lock()
        self._closing = threading.Event()

    def open(self, tenant_id: int, destination_id: str, wanted: int) -> None:
        self._open_for(
            tenant_id, destination_id, wanted, partial(dispatch.send_next, destination_id)
        )

    def open_for_confirming(self, tenant_id: int, connection: str, wanted: int) -> None:
        confirm_next = partial(confirming.confirm_next, connection)
        self._open_for(tenant_id, f"confirming {connection} of {tenant_id}", wanted, confirm_next)

    def open_for_mail(self, tenant_id: int, wanted: int) -> None:
        self._open_for(tenant_id, f"mail of {tenant_id}", wanted, mail_sending.send_next)

    def open_for_refunds(self, tenant_id: int, connection: str, wanted: int) -> None:
        send_next = partial(refund_sending.send_next, connection)
        self._open_for(tenant_id, f"refunds by {connection} of {tenant_id}", wanted, send_next)

    def open_for_sms(self, tenant_id: int, connection: str, wanted: int) -> None:
        send_next = partial(sms_sending.send_next, connection)
        self._open_for(tenant_id, f"SMS by {connection} of {tenant_id}", wanted, send_next)

    def open_for_polling(self, tenant_id: int, connection: str) -> None:
        """One lane: a provider's limits are better spent on sending."""
        name = f"polling {connection} of {tenant_id}"
        if not self._open[name]:
            self._open_for(tenant_id, name, 1, partial(sms_polling.ask_next, connection))

    def open_for_payment_polling(self, tenant_id: int, connection: str, wanted: int) -> None:
        ask_next = partial(payment_polling.ask_next, connection)
        self._open_for(tenant_id, f"payments at {connection} of {tenant_id}", wanted, ask_next)

    def open_for_customers(self, tenant_id: int, wanted: int) -> None:
        name, send_next = f"customers of {tenant_id}", dispatch.send_next_to_a_customer
        with self._counting:
            for _ in range(min(wanted, CALLS_TO_CUSTOMERS - self._open[name])):
                self._open[name] += 1
                self._threads_for_customers.submit(self._run, tenant_id, name, send_next)

    def _open_for(
        self, tenant_id: int, destination_id: str, wanted: int, send_next: SendNext
    ) -> None:
        with self._counting:
            for _ in range(min(wanted, CALLS_PER_DESTINATION - self._open[destination_id])):
                self._open[destination_id] += 1
                self._threads.submit(self._run, tenant_id, destination_id, send_next)

    def close(self) -> None:
        """Let the calls that are under way end, and begin no other."""
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)
        self._threads_for_customers.shutdown(cancel_futures=True)

    def _run(self, tenant_id: int, destination_id: str, send_next: SendNext) -> None:
        with self._app.app_context():
            try:
                more = self._send_for_a_turn(tenant_id, send_next)
            except Exception as error:
                more = False
                if not is_outage(error):
                    log.exception("dispatch failed", destination=destination_id)
            with self._counting:
                self._open -= Counter([destination_id])
            if more:
                current_doorbell().ring("dispatch")

    def _send_for_a_turn(self, tenant_id: int, send_next: SendNext) -> bool:
        """True if the turn ended before the destination's rows did."""
        turn_ends = time.monotonic() + TURN_SECONDS
        with tenant_scope(directory.by_id(tenant_id)):
            while time.monotonic() < turn_ends and not self._closing.is_set():
                with about():  # One row's event id must not stay for the next.
                    if not send_next():
                        return False
        return True
