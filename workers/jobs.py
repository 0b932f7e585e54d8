"""The jobs. Each asks PostgreSQL what is due and takes tenants in turn.

A job runs for a few seconds at the most and then rings for itself, so its worker can stop, or
serve its other queue. Only a large import and a full drill take longer.
"""

import functools
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import structlog
from flask import current_app

from models import db
from services import (
    alerts,
    audit_runs,
    backlog,
    batches,
    full_drill_queue,
    import_steps,
    imports,
    incidents,
    sms_endings,
)
from services import dispatch as crm
from services import sweep as upkeep
from services.doorbell import Job, current_doorbell
from services.outages import describe, is_outage
from tenants import directory
from tenants.scope import Work, across_tenants, across_tenants_at_once, tenant_scope
from workers.auditors import Auditors
from workers.lanes import CALLS_PER_DESTINATION, Lanes

JOB_SECONDS = 1
TURN = 10
"""The next tenant's turn comes once so many events are settled, singly or in a batch."""
TURN_SECONDS = 0.2
"""A tenant's next batch is sized to take about this long, at the pace of its last turn."""
MAX_BATCH = 200
ORDERS_PER_TURN = 25
MESSAGES_PER_TURN = 25
ALERT_SECONDS = 10
"""Between two looks for troubles to mail. Each counts the stock of every listed product."""

log = structlog.get_logger()

_batch_sizes: dict[int, int] = {}


def _drains(job: Job) -> Callable[[Callable[[], bool]], Callable[[], None]]:
    """Make a job of a function that does one round of work and says whether it found any."""

    def decorate(one_round: Callable[[], bool]) -> Callable[[], None]:
        @functools.wraps(one_round)
        def run() -> None:
            deadline = time.monotonic() + JOB_SECONDS
            with current_app.app_context():
                try:
                    while one_round():
                        if time.monotonic() > deadline:
                            current_doorbell().enqueue(job)
                            return
                except Exception as error:
                    if not is_outage(error):
                        raise
                    log.warning("the database does not answer", job=job, error=describe(error))

        return run

    return decorate


def _as(tenant_id: int) -> AbstractContextManager[None]:
    return tenant_scope(directory.by_id(tenant_id))


@_drains("settle")
def settle() -> bool:
    worked = False
    for tenant_id, connection in across_tenants("events"):
        with _as(tenant_id):
            worked |= _settle_for_a_turn(tenant_id, connection)
    return worked


def _settle_for_a_turn(tenant_id: int, connection: str) -> bool:
    began, settled, batch = time.monotonic(), 0, _batch_sizes.get(tenant_id, TURN)
    while settled < TURN and (more := backlog.settle_some(connection, batch)):
        settled += more
    fitting = int(settled * TURN_SECONDS / (time.monotonic() - began))
    _batch_sizes[tenant_id] = min(max(fitting, TURN), MAX_BATCH)
    return settled > 0


@_drains("dispatch")
def dispatch() -> bool:
    lanes: Lanes = current_app.extensions["lanes"]
    calls: dict[Work, tuple[Callable[..., None], int | None]] = {
        "confirmations": (lanes.open_for_confirming, CALLS_PER_DESTINATION),
        "destinations": (lanes.open, CALLS_PER_DESTINATION),
        "webhooks": (lanes.open_for_customers, None),
        "refunds": (lanes.open_for_refunds, None),
        "mail": (lanes.open_for_mail, CALLS_PER_DESTINATION),
        "sms": (lanes.open_for_sms, CALLS_PER_DESTINATION),
        "polls": (lanes.open_for_polling, None),
        "payment_polls": (lanes.open_for_payment_polling, CALLS_PER_DESTINATION),
    }
    limits = {work: limit for work, (_, limit) in calls.items()}
    due = across_tenants_at_once({**limits, "timelines": None})
    for work, (open_lanes, _) in calls.items():
        for row in due[work]:
            open_lanes(*row)
    more = False
    for (tenant_id,) in due["timelines"]:
        with _as(tenant_id):
            more |= crm.write_timeline() == crm.TIMELINE_BATCH
            db.session.commit()
    return more


@_drains("sweep")
def sweep() -> bool:
    worked = False
    for (tenant_id,) in across_tenants("codes"):
        with _as(tenant_id):
            worked |= batches.retire_expired() > 0
            db.session.commit()
    for tenant_id, order_id in across_tenants("orders", ORDERS_PER_TURN):
        worked |= _tend(tenant_id, upkeep.tend_order, order_id)
    for tenant_id, message_id in across_tenants("messages", MESSAGES_PER_TURN):
        worked |= _tend(tenant_id, sms_endings.close_if_overdue, message_id)
    for tenant_id, attempt_ids in across_tenants("attempts", 100):
        with _as(tenant_id):
            upkeep.forget_attempts(attempt_ids)
            db.session.commit()
    _alert_owners(period=int(time.monotonic() / ALERT_SECONDS))
    return worked


@functools.lru_cache(maxsize=1)
def _alert_owners(period: int) -> None:
    """End the incidents whose cause has gone, and mail what is left, once in a period."""
    for (tenant_id,) in across_tenants("incidents"):
        _tend(tenant_id, lambda _: incidents.resolve_outlived(), "incidents")
    for (tenant_id,) in across_tenants("alerts"):
        _tend(tenant_id, lambda _: alerts.look(), "alerts")


def _tend(tenant_id: int, tend: Callable[[str], bool], subject_id: str) -> bool:
    """One that fails holds up no other."""
    with _as(tenant_id):
        try:
            worked = tend(subject_id)
            db.session.commit()
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("the sweep failed", subject=subject_id)
            return False
    return worked


@_drains("stock")
def stock() -> bool:
    worked = False
    for tenant_id, import_id, is_abandoned in across_tenants("imports"):
        with _as(tenant_id):
            if is_abandoned:
                imports.forget(import_id)
                db.session.commit()
            else:
                worked |= import_steps.take(import_id)
    return worked


@_drains("audit")
def audit() -> bool:
    auditors: Auditors = current_app.extensions["auditors"]
    audit_runs.pass_the_quiet()
    for tenant_id, is_full in across_tenants("audits"):
        auditors.take(tenant_id, is_full=is_full)
    return False


@_drains("drill")
def drill() -> bool:
    if (house := directory.by_slug(directory.HOUSE_SLUG)) is None:
        return False
    with tenant_scope(house):
        return full_drill_queue.run_next()
