"""Checks refused attempts again, after a wrong secret was corrected.

The gate's own code verifies and stores them, so an event that also came by a retry counts once.
"""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import cast

from models import db, query
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.refusals import Conflict
from services.connections import connection_store
from services.gate import attempts, intake
from services.gate.attempts import StoredAttempt
from services.gate.gate_pool import Database
from tenants.scope import current_tenant

SEARCH_SECONDS = 10.0
# Until they commit, a provider's retry of one of them waits at the gate.
MAX_LET_IN = 500
ROWS_AT_ONCE = 500
BYTES_AT_ONCE = 4 * 2**20


@dataclass(frozen=True)
class Result:
    verdicts: Counter[str]
    """The verdicts of the attempts that were let in."""
    stopped_at: str | None
    """The attempt to go on from, if the older ones were not reached."""


@dataclass(frozen=True)
class _Verified:
    id: str
    received_at: datetime
    verification: intake.Verification


def current_hook(name: str) -> intake.Hook:
    return intake.load(database(), current_tenant().slug, name)


def run(name: str, older_than: str | None = None) -> Result:
    """Accept the refused attempts that today's secrets verify.

    They commit together, so a payment and its cancellation are settled together. Where that takes
    several runs the newest come first, for the same reason.
    """
    hook = current_hook(name)
    deadline = time.monotonic() + SEARCH_SECONDS
    verified, stopped_at = [], None
    for attempt in _refused(name, older_than):
        verification = intake.verify(hook, attempts.inbound_request(attempt), attempt.received_at)
        if not verification.refusal:
            verified.append(_Verified(attempt.id, attempt.received_at, verification))
        if len(verified) >= MAX_LET_IN or time.monotonic() >= deadline:
            stopped_at = attempt.id
            break
    return Result(_accept(hook, verified[::-1]), stopped_at)


def verify_again(name: str, attempt_id: str) -> tuple[intake.Hook, intake.Verification]:
    """Verify a stored request with the clock put back. Raises Conflict if today's keys fail."""
    hook = current_hook(name)
    [attempt] = query.rows("SELECT * FROM attempts WHERE id = :id", id=attempt_id)
    verification = intake.verify(hook, attempts.inbound_request(attempt), attempt.received_at)
    if verification.refusal == "bad_signature":
        raise Conflict(
            _(
                "Only the provider can sign this event, and the key that it used is no longer "
                "accepted. Drill a newer event."
            )
        )
    return hook, verification


def replay(name: str, attempt_id: str) -> str:
    """Store a drill's repeat of a request, with the clock put back, and return its verdict."""
    hook, verification = verify_again(name, attempt_id)
    wake_after_commit("settle")
    return _store(hook, replace(verification, is_drill=True))


def _refused(name: str, older_than: str | None) -> Iterator[StoredAttempt]:
    while rows := query.rows(
        """
        SELECT * FROM (
            SELECT *, sum(length(body)) OVER (ORDER BY seq DESC) - length(body) AS bytes_before
            FROM (
                SELECT * FROM attempts
                WHERE connection = :name AND verdict = 'bad_signature' AND rechecked_at IS NULL
                  AND emptied IS NULL
                  AND seq < coalesce((SELECT seq FROM attempts WHERE id = :older_than), :no_bound)
                ORDER BY seq DESC LIMIT :rows
            ) newest
        ) sized WHERE bytes_before < :bytes ORDER BY seq DESC
        """,
        name=name,
        older_than=older_than,
        no_bound=0 if older_than else 2**63 - 1,
        rows=ROWS_AT_ONCE,
        bytes=BYTES_AT_ONCE,
    ):
        yield from rows
        older_than = rows[-1].id


def _accept(hook: intake.Hook, verified: list[_Verified]) -> Counter[str]:
    connection_store.get(hook.name, lock=True)
    claimed = set(
        query.run(
            """
            UPDATE attempts SET rechecked_at = now()
            WHERE id = ANY (CAST(:ids AS text[])) AND rechecked_at IS NULL AND emptied IS NULL
            RETURNING id
            """,
            ids=[attempt.id for attempt in verified],
        ).scalars()
    )
    verdicts: Counter[str] = Counter()
    for attempt in verified:
        if attempt.id in claimed:
            verdicts[_store(hook, attempt.verification, attempt.received_at)] += 1
    wake_after_commit("settle")
    return verdicts


def _store(
    hook: intake.Hook, verification: intake.Verification, refused_at: datetime | None = None
) -> str:
    if verdict := intake.store(database(), hook, verification, refused_at):
        return verdict
    raise Conflict(_("The settings were changed meanwhile. Check again."))


def database() -> Database:
    """Return the session's own connection, so that the gate's statements join its transaction."""
    return cast(Database, db.session.connection().connection.driver_connection)
