"""Reads the attempts, which are the webhook requests that the gate has stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol

from pydantic import SecretStr
from sqlalchemy import select

from models import Attempt, AttemptEvent, query
from providers.adapter import Adapter
from providers.fields import storable
from services.common.i18n import _
from services.common.paging import Listing, matching
from services.connections import connection_store, signing_secrets
from services.gate.intake import InboundRequest

SMALL_BODY_BYTES = 64 * 1024
SHOWN_CHARACTERS = 20_000
# A shorter one would be found in ordinary words.
SHORTEST_HIDDEN_SECRET = 8

_ATTEMPTS = """
    SELECT a.id, a.verdict, a.reason, a.settings_version, a.method, a.url, a.headers,
           a.received_at, a.rechecked_at, a.emptied, length(a.body) AS size, {body} AS body,
           (SELECT coalesce(json_agg(json_build_object(
                       'id', e.id, 'type', e.type, 'status', e.status) ORDER BY e.seq), '[]')
            FROM attempt_events t JOIN events e ON e.id = t.event_id
            WHERE t.attempt_id = a.id) AS events
    FROM attempts a WHERE a.connection = :name
"""
# A list loads only the bodies that it takes to explain a refusal, and no large one.
LIST = (
    _ATTEMPTS.format(
        body=f"""CASE WHEN a.verdict IN ('stale', 'bad_signature')
                       AND length(a.body) <= {SMALL_BODY_BYTES} THEN a.body END"""
    )
    + " AND :verdict IN ('', a.verdict) ORDER BY a.seq DESC"
)
_OF_EVENTS = f"""
    SELECT t.event_id, a.id, a.connection, a.verdict, a.reason, a.method, a.url, a.headers,
           a.received_at, a.rechecked_at, a.answer_ms, a.is_drill, a.emptied,
           length(a.body) AS size,
           CASE WHEN :bodies = 'all'
                  OR (:bodies = 'some' AND (t.nth = 1 OR length(a.body) <= {SMALL_BODY_BYTES}))
                THEN a.body END AS body
    FROM (
        SELECT t.*, row_number() OVER (PARTITION BY t.event_id ORDER BY a.seq) AS nth
        FROM attempt_events t JOIN attempts a ON a.id = t.attempt_id
        WHERE t.event_id = ANY (CAST(:ids AS text[])) ORDER BY nth, a.seq LIMIT :most
    ) t JOIN attempts a ON a.id = t.attempt_id ORDER BY a.seq
"""


class StoredAttempt(Protocol):
    """A row of `attempts`."""

    id: str
    verdict: str
    reason: str | None
    settings_version: int | None
    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None
    received_at: datetime
    rechecked_at: datetime | None
    emptied: str | None


@dataclass(frozen=True)
class Evidence:
    request: str
    body: str
    reason: str
    is_cut: bool


@dataclass(frozen=True)
class RefusalCounts:
    """Requests of the last 30 days whose signature no secret has verified."""

    kept: int
    not_kept: int


def newest(name: str, most: int) -> list[StoredAttempt]:
    return list(query.rows(f"{LIST} LIMIT :most", name=name, verdict="", most=most))


def find(name: str, attempt_id: str) -> StoredAttempt | None:
    sql = _ATTEMPTS.format(body="a.body") + " AND a.id = :id"
    return query.first(sql, name=name, id=attempt_id)


def count_refused(name: str) -> RefusalCounts:
    """Count a connection's requests with a bad signature: those stored, and those not."""
    [(kept, not_kept)] = query.rows(
        """
        WITH since AS (SELECT CAST(now() AT TIME ZONE 'UTC' AS date) - 29 AS day)
        SELECT count(*) FILTER (WHERE rechecked_at IS NULL AND emptied IS NULL),
               (SELECT coalesce(sum(count), 0) FROM refusal_counts r
                WHERE r.connection = :name AND r.verdict = 'bad_signature'
                  AND r.day >= (SELECT day FROM since))
               - count(*) FILTER (WHERE received_at AT TIME ZONE 'UTC' >= (SELECT day FROM since))
        FROM attempts WHERE connection = :name AND verdict = 'bad_signature'
        """,
        name=name,
    )
    return RefusalCounts(kept, max(int(not_kept), 0))


def for_events(ids: list[str], most: int, bodies: Literal["none", "some", "all"]) -> Sequence[Any]:
    """Return the attempts of these events. No repeat crowds out an event's first request.

    `some` leaves out the large bodies of repeats.
    """
    return query.rows(_OF_EVENTS, ids=ids, most=most, bodies=bodies)


def why_emptied(emptied: str) -> str:
    if emptied == "expired":
        return _("The body has expired: raw requests are kept only for a set time.")
    if emptied == "secret":
        return _("The body was erased, because it may repeat the text of a one-time password.")
    return _("The body was erased when a customer was anonymised.")


def inbound_request(attempt: StoredAttempt) -> InboundRequest:
    """Rebuild the request as it came.

    Its origin is left out: that was ours, not the sender's, and may have changed since.
    """
    target = "/" + attempt.url.split("/", 3)[3]
    return InboundRequest(attempt.method, target, attempt.headers.get, attempt.body or b"")


def evidence_of(kept: Sequence[Any], longest: int | None = SHOWN_CHARACTERS) -> dict[str, Evidence]:
    """Return the evidence of attempts of any connections, by attempt id."""
    adapters = [
        version.adapter
        for name in {attempt.connection for attempt in kept}
        for version in signing_secrets.history(connection_store.get(name))
    ]
    return {attempt.id: evidence(attempt, adapters, longest) for attempt in kept}


def evidence(
    attempt: StoredAttempt, adapters: Iterable[Adapter], longest: int | None = SHOWN_CHARACTERS
) -> Evidence:
    """Return an attempt as text, hiding any secret that a misconfigured sender has sent in it."""
    secrets = {
        value.get_secret_value().removeprefix("whsec_").rstrip("=")
        for adapter in adapters
        for _name, value in adapter
        if isinstance(value, SecretStr)
    }

    def masked(text: str) -> str:
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= SHORTEST_HIDDEN_SECRET:
                text = text.replace(secret, "•" * 8)
        return storable(text)

    headers = [f"{name}: {value}" for name, value in sorted(attempt.headers.items())]
    request = masked("\n".join([f"{attempt.method} {attempt.url}", *headers]))
    body = masked((attempt.body or b"").decode(errors="backslashreplace"))
    return Evidence(request, body[:longest], masked(attempt.reason or ""), body[:longest] != body)


def listing(
    *, connection: str | None, verdict: str | None, event_id: str | None
) -> Listing[Attempt]:
    """List the attempts that match each value given, with their bodies."""
    wanted = matching(select(Attempt), (Attempt.connection, connection), (Attempt.verdict, verdict))
    if event_id:
        wanted = wanted.join(AttemptEvent).filter_by(event_id=event_id)
    return Listing(wanted, Attempt.seq, Attempt.id)


def delete_attempts(attempt_ids: Sequence[str]) -> bool:
    """Delete these stored webhook requests, and return whether any was still there."""
    deleted = query.run("DELETE FROM attempts WHERE id = ANY (:ids)", ids=list(attempt_ids))
    return deleted.rowcount > 0
