"""Collects the metrics of the whole installation, whichever web process Prometheus asks.

No label names a tenant or holds anybody's text, so the number of series is fixed.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

import structlog
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from redis import Redis, RedisError

from models.events import VERDICTS
from services.events import incidents
from services.gate import gate_counts
from services.gate.gate_counts import BUCKETS, GateCounts, Tally
from services.gate.gate_pool import CannotStore, Database
from services.work import work_stats
from services.work.registry import WORK_KINDS

Readings = dict[tuple[str, str | None], float | None]

log = structlog.get_logger()


class _Gauge(NamedTuple):
    name: str
    """The gauge's name in `across_tenants_gauges`."""
    help: str
    label: str | None = None
    values: Sequence[str] = ()


_ERROR_STATUSES = ("404", "413", "500", "503")
_DESTINATIONS = ("destination", ("timeline", "crm", "customer"))
_GAUGES = (
    _Gauge("on_hold", "1 from a restore until the operator releases the installation."),
    _Gauge("events_unsettled", "Pending events, but for those of paused connections."),
    _Gauge("oldest_unsettled_event_age_seconds", "Since the oldest of them came; 0 with none."),
    _Gauge("events_paused", "Pending events of paused connections."),
    _Gauge("events_failed", "Events that used up their tries, and wait for a re-push."),
    _Gauge("connections_paused", "Connections whose events are stored, but not settled."),
    _Gauge("outbox_backlog", "CRM writes that are still to be made.", *_DESTINATIONS),
    _Gauge("oldest_outbox_row_age_seconds", "The age of the oldest of them.", *_DESTINATIONS),
    _Gauge("outbox_failed", "CRM writes that were given up after three days.", *_DESTINATIONS),
    _Gauge("oldest_unsent_mail_age_seconds", "The age of the oldest mail that is still to go."),
    _Gauge("orders_waiting", "Paid orders without their codes, but for those in review."),
    _Gauge("incidents_open", "Open incidents.", "kind", ("conflict", *get_args(incidents.Kind))),
    _Gauge("audit_findings", "Findings of the audit that still stand."),
    _Gauge("audit_last_run_timestamp_seconds", "When the audit last began, where it lags most."),
    _Gauge("oldest_full_audit_age_seconds", "The longest that a tenant has had no full audit."),
)
_WORK_COUNTERS = {
    "steps": "Steps that the workers took.",
    "seconds": "The time that those steps took.",
    "failures": "Steps that ended in an error of ours. A provider's refusal is none.",
}


class Scrape:
    """A collector that `prometheus_client` calls for one scrape."""

    def __init__(self, counts: GateCounts, redis: Redis) -> None:
        self._counts, self._redis = counts, redis

    def collect(self) -> Iterator[Metric]:
        try:
            self._counts.pool.check()
            self._counts.save()
            found = self._counts.pool.run(_read)
        except CannotStore as error:
            log.warning("the metrics cannot be read", error=str(error))
            found = None
        yield GaugeMetricFamily(
            "paidonce_database_up",
            "0 if PostgreSQL is away, stalled or read-only. What it holds is then left out.",
            found is not None,
        )
        yield GaugeMetricFamily(
            "paidonce_gate_unsaved_503s",
            "503s of the answering process that paidonce_gate_errors_total does not have yet.",
            self._counts.unsaved("503"),
        )
        if found:
            tallies, readings = found
            yield from (_attempts(tallies), _errors(tallies), _answer_times(tallies))
            yield from (_gauge(gauge, readings) for gauge in _GAUGES)
            yield from _work(self._redis)


def _work(redis: Redis) -> Iterator[Metric]:
    """Yield the counters of each kind of work, or none while Redis is away."""
    try:
        totals = work_stats.read(redis)
    except RedisError as error:
        log.warning("the workers' metrics cannot be read", error=str(error))
        return
    for field, help in _WORK_COUNTERS.items():
        family = CounterMetricFamily(f"paidonce_work_{field}", help, labels=["kind"])
        for kind in WORK_KINDS:
            family.add_metric([kind.name], getattr(totals[kind.name], field))
        yield family


def _read(database: Database) -> tuple[list[Tally], Readings]:
    with database.transaction():
        database.execute("SELECT enter_scope(NULL), set_config('statement_timeout', '3s', true)")
        rows = database.execute("SELECT * FROM across_tenants_gauges()").fetchall()
        return gate_counts.totals(database), {(name, label): value for name, label, value in rows}


def _attempts(tallies: list[Tally]) -> Metric:
    family = CounterMetricFamily(
        "paidonce_gate_attempts",
        "Requests at the gate that got a verdict.",
        labels=["verdict", "drill"],
    )
    for verdict in VERDICTS:
        for drill in (False, True):
            alike = (
                tally for tally in tallies if (tally.outcome, tally.is_drill) == (verdict, drill)
            )
            family.add_metric([verdict, str(drill).lower()], sum(tally.requests for tally in alike))
    return family


def _errors(tallies: list[Tally]) -> Metric:
    family = CounterMetricFamily(
        "paidonce_gate_errors", "Requests at the gate that got no verdict.", labels=["status"]
    )
    for status in sorted({*_ERROR_STATUSES, *(tally.outcome for tally in tallies)} - {*VERDICTS}):
        family.add_metric(
            [status], sum(tally.requests for tally in tallies if tally.outcome == status)
        )
    return family


def _answer_times(tallies: list[Tally]) -> Metric:
    family = HistogramMetricFamily(
        "paidonce_gate_answer_seconds",
        "From an attempt's arrival until its answer was ready.",
        labels=["verdict"],
    )
    for verdict in VERDICTS:
        of_verdict = [tally for tally in tallies if tally.outcome == verdict]
        buckets = [
            (
                str(bound).replace("inf", "+Inf"),
                sum(tally.requests for tally in of_verdict if tally.bucket <= bound),
            )
            for bound in BUCKETS
        ]
        family.add_metric([verdict], buckets, sum(tally.seconds for tally in of_verdict))
    return family


def _gauge(gauge: _Gauge, readings: Readings) -> Metric:
    """Build a gauge with every value of its label, so that a rule sees the step up from zero."""
    name = f"paidonce_{gauge.name}"
    if gauge.label is None:
        return GaugeMetricFamily(name, gauge.help, readings[gauge.name, None] or 0)
    family = GaugeMetricFamily(name, gauge.help, labels=[gauge.label])
    for value in gauge.values:
        family.add_metric([value], readings.get((gauge.name, value)) or 0)
    return family
