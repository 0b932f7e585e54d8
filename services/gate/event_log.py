"""Lists what has come in: each request at the gate, and each event that no request brought."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from models import query
from services.tables import exports
from services.tables.date_ranges import DateRange

REFUSALS = ("duplicate", "conflict", "malformed", "stale", "bad_signature")
"""The verdicts that keep a request from having an effect."""
TOO_OFTEN = "repeated"
"""A filter value beside the statuses, for events that the provider sent more than twice."""

# Under row-level security an index takes only a plain column, which `OFFSET 0` keeps `event_id`.
_FEED = """
    SELECT f.*, e.type, e.status,
           (SELECT notifications FROM repeated_events WHERE event_id = f.event_id) AS notifications,
           (SELECT count(*) FROM attempt_events WHERE attempt_id = f.attempt_id) AS events
    FROM (
        SELECT s.*, coalesce(s.own_event, (
            SELECT t.event_id FROM attempt_events t, LATERAL (
                SELECT e.seq FROM events e WHERE e.id = t.event_id AND {of_event} LIMIT 1
            ) told WHERE t.attempt_id = s.attempt_id ORDER BY told.seq LIMIT 1
        )) AS event_id
        FROM ({sources}) s ORDER BY received_at DESC, seq DESC OFFSET 0
    ) f LEFT JOIN LATERAL (SELECT type, status FROM events WHERE id = f.event_id LIMIT 1) e ON true
    ORDER BY f.received_at DESC, f.seq DESC
"""
_REQUESTS = """
    SELECT id AS attempt_id, CAST(NULL AS text) AS own_event, seq, received_at, connection, verdict,
           answer_ms, is_drill, rechecked_at
    FROM attempts WHERE {}
"""
_EVENTS = """
    SELECT NULL, id, seq, received_at, connection, NULL, NULL, false, NULL FROM events e WHERE {}
"""
_NEWEST = "ORDER BY received_at DESC, seq DESC LIMIT CAST(:limit AS int) + CAST(:offset AS int)"
_EXPORTED = """
    SELECT a.*, t.event_id FROM (
        {requests} AND received_at >= :at AND (received_at, seq) > (:at, :seq)
        ORDER BY received_at, seq LIMIT :most
    ) a LEFT JOIN LATERAL (
        SELECT event_id FROM attempt_events WHERE attempt_id = a.attempt_id ORDER BY event_id
    ) t ON true ORDER BY a.received_at, a.seq, t.event_id
"""
_COLUMNS = ("attempt_id", "event_id", "verdict", "connection", "received_at", "answer_ms", "drill")


@dataclass(frozen=True)
class Filter:
    verdicts: Sequence[str] = ()
    connection: str | None = None
    status: str | None = None
    event_ids: Sequence[str] = ()
    window: DateRange = field(default_factory=DateRange)

    @property
    def parameters(self) -> dict[str, object]:
        lists = {"verdicts": list(self.verdicts), "event_ids": list(self.event_ids)}
        return {"connection": self.connection, "status": self.status, **vars(self.window), **lists}

    @property
    def event_condition(self) -> str:
        return _all(
            (self.event_ids, "e.id = ANY (CAST(:event_ids AS text[]))"),
            (self.status and self.status != TOO_OFTEN, "e.status = :status"),
            (
                self.status == TOO_OFTEN,
                "e.id IN (SELECT event_id FROM repeated_events WHERE notifications > 2)",
            ),
        )

    @property
    def common_condition(self) -> str:
        return _all(
            (self.connection, "connection = :connection"),
            (self.window.start, "received_at >= :start"),
            (self.window.end, "received_at < :end"),
        )

    @property
    def request_condition(self) -> str:
        with_events = "SELECT attempt_id FROM attempt_events t JOIN events e ON e.id = t.event_id"
        return _all(
            (True, self.common_condition),
            (len(self.verdicts) == 1, "verdict = (CAST(:verdicts AS text[]))[1]"),
            (len(self.verdicts) > 1, "verdict = ANY (CAST(:verdicts AS text[]))"),
            (self.event_ids or self.status, f"id IN ({with_events} WHERE {self.event_condition})"),
        )


def _all(*conditions: tuple[object, str]) -> str:
    return " AND ".join(sql for applies, sql in conditions if applies) or "true"


def newest_first(wanted: Filter) -> str:
    """Return SQL for a page of the log, which takes the filter's `parameters`.

    Each source has its own index.
    """
    query.force_custom_plans()
    sources = [_REQUESTS.format(wanted.request_condition)]
    if not wanted.verdicts:
        origins = ["polled"] if wanted.connection else ["polled", "connection IS NULL"]
        sources += [
            _EVENTS.format(f"{origin} AND {wanted.common_condition} AND {wanted.event_condition}")
            for origin in origins
        ]
    union = " UNION ALL ".join(f"({source} {_NEWEST})" for source in sources)
    return _FEED.format(sources=union, of_event=wanted.event_condition)


def connection_names() -> Sequence[str]:
    return query.run("SELECT name FROM connections ORDER BY name").scalars().all()


def ids_like(text: str | None) -> list[str]:
    """Return what was typed, and the event ids that it would be if it is a provider's bare key."""
    if not text:
        return []
    codes = query.run("SELECT DISTINCT provider_code FROM connections").scalars()
    return [text, *(f"{code}:{text}" for code in codes)]


def table(name: str, wanted: Filter) -> exports.Table:
    """Return the requests as an export, oldest first, with a row for each of their events."""
    sql = _EXPORTED.format(requests=_REQUESTS.format(wanted.request_condition))

    def read(last: Any) -> tuple[exports.Rows, Any]:
        at, seq = (last.received_at, last.seq) if last else ("-infinity", 0)
        found = query.rows(sql, at=at, seq=seq, most=exports.BATCH, **wanted.parameters)
        return list(map(_exported, found)), found[-1] if len(found) >= exports.BATCH else None

    return exports.Table(name, _COLUMNS, exports.in_batches(read))


def _exported(row: Any) -> Sequence[object]:
    answer_ms = None if row.answer_ms is None else round(row.answer_ms)
    drill = "yes" if row.is_drill else "no"
    return (
        row.attempt_id,
        row.event_id,
        row.verdict,
        row.connection,
        row.received_at,
        answer_ms,
        drill,
    )
