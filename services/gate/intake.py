"""Receives a webhook: checks its signature and age, reads its facts, and stores it durably.

The provider is answered after that one write. The gate calls nobody, and never updates an event.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import structlog
from pydantic import ValidationError
from pydantic_core import to_json

from models.base import new_id
from providers import ADAPTERS
from providers.adapter import Adapter, HookRequest, Signed
from providers.facts import Fact
from providers.fields import field_errors, storable
from providers.hook_token import TOKEN_HASH
from services.common import request_turns, sparse_log
from services.common.job_queue import JobQueue
from services.connections import connection_store
from services.events.event_store import as_row, id_of, job_for
from services.gate import drill_mark, refusal_quotas
from services.gate.gate_pool import CannotStore, Database, GatePool
from services.gate.group_commit import Groups
from settings import current_settings
from tenants.log_context import about, bind_event_id
from tenants.root_key import open_vault

MAX_RELOADS = 3
MAX_EVENTS = 5000
"""The most events in one request. More could not be stored within the database's time limit."""

log = structlog.get_logger()


class UnknownHook(Exception):
    pass


class HandshakeRefused(Exception):
    pass


class TooManyEvents(Exception):
    pass


@dataclass
class InboundRequest:
    """A request as the web server saw it."""

    method: str
    target: str
    """The path and the query."""
    headers: Callable[[str], str | None]
    body: bytes
    arrived: float | None = None
    """When it came, by `time.monotonic`. None for a stored request that is verified again."""
    sender: str = ""
    """The sender's IP address."""


class Answer(NamedTuple):
    verdict: str
    reason: str | None
    acknowledgement: tuple[str, bytes]
    is_drill: bool = False


@dataclass(frozen=True)
class _Settings:
    version: int
    adapter: Adapter
    retires_at: datetime | None


@dataclass(frozen=True)
class Hook:
    """A connection as the gate caches it."""

    tenant_id: int
    name: str
    provider_code: str
    settings: list[_Settings]
    """The current settings first, then those that a rotation still allows."""
    origins: list[str]
    """The origins that a signature may cover. Our settings say them, never the request."""


@dataclass
class Verification:
    """The result of verifying a request: its facts, or the reason to refuse it."""

    request: HookRequest
    signed_with: int | None = None
    facts: list[Fact] = field(default_factory=list)
    refusal: str | None = None
    reason: str | None = None
    arrived: float | None = None
    is_drill: bool = False


def _public_origins() -> list[str]:
    base = current_settings().base_url
    return list(dict.fromkeys([base, base.replace("http://localhost:", "http://127.0.0.1:")]))


def verify(hook: Hook, inbound: InboundRequest, refused_at: datetime | None = None) -> Verification:
    """Check a request's signature and age, and read its facts.

    A request that was refused earlier is checked with today's secrets, and by the clock of then.
    """
    verification = _check_signature(hook, inbound, refused_at)
    verification.arrived = inbound.arrived
    verification.is_drill = drill_mark.is_genuine(inbound.headers(drill_mark.HEADER), inbound.body)
    return verification


def _check_signature(
    hook: Hook, inbound: InboundRequest, refused_at: datetime | None
) -> Verification:
    now = time.time()
    came = refused_at.timestamp() if refused_at else now
    current = hook.settings[0].adapter
    headers = {name: value for name in current.headers if (value := inbound.headers(name))}
    requests = [
        HookRequest(inbound.method, origin + inbound.target, headers, inbound.body)
        for origin in hook.origins
    ]
    for settings in hook.settings:
        if settings.retires_at is None or settings.retires_at.timestamp() > now:
            for request in requests:
                if signed := settings.adapter.verify(request):
                    return _read(current, request, signed, settings.version, came)
    reason = "No signature on the request matches this connection's secret."
    if TOKEN_HASH in current.headers:
        reason = "The address does not end in this connection's token."
    return Verification(requests[0], refusal="bad_signature", reason=reason)


def _read(
    adapter: Adapter, request: HookRequest, signed: Signed, version: int, came: float
) -> Verification:
    age = 0 if signed.at is None else int(came) - signed.at
    if abs(age) > adapter.replay_window_seconds:
        reason = (
            f"Signed {abs(age)} s {'ago' if age > 0 else 'ahead of our clock'}; "
            f"the window is {adapter.replay_window_seconds} s."
        )
        return Verification(request, version, refusal="stale", reason=reason)
    try:
        return Verification(request, version, adapter.read(request))
    except ValidationError as error:
        reason = "; ".join(f"{name or 'body'}: {message}" for name, message in field_errors(error))
    except ValueError as error:
        reason = f"The request cannot be read: {storable(str(error))}"
    return Verification(request, version, refusal="malformed", reason=reason[:1000])


class _Attempt(NamedTuple):
    hook: Hook
    verification: Verification
    refused_at: datetime | None = None
    lot: str | None = None

    def row(self) -> dict[str, Any]:
        hook, verification, request = self.hook, self.verification, self.verification.request
        facts = sorted(verification.facts, key=lambda fact: fact.key)
        return {
            "tenant": hook.tenant_id,
            "hook": hook.name,
            "version": hook.settings[0].version,
            "signed_with": verification.signed_with,
            "refusal": verification.refusal,
            "reason": verification.reason,
            "events": [as_row(hook.provider_code, fact) for fact in facts],
            "id": new_id("att"),
            "method": request.method,
            "url": request.url,
            "headers": request.headers,
            "refused_at": self.refused_at,
            "spent_ms": verification.arrived and (time.monotonic() - verification.arrived) * 1000,
            "drill": verification.is_drill,
            "lot": self.lot,
        }

    def kept_body(self) -> bytes | None:
        """Return what is stored of the body, or None if nothing of the request may be."""
        adapter, body = self.hook.settings[0].adapter, self.verification.request.body
        return None if adapter.quotes_a_secret(body) else adapter.kept_body(body)


def _store_all(database: Database, attempts: Sequence[_Attempt]) -> list[str | None]:
    rows = to_json([attempt.row() for attempt in attempts]).decode()
    bodies = [attempt.kept_body() for attempt in attempts]
    sql = "SELECT store_attempts(%s, CAST(%b AS bytea[]))"
    [(verdicts,)] = database.execute(sql, [rows, bodies])
    return list(verdicts)


def store(
    database: Database, hook: Hook, verification: Verification, refused_at: datetime | None = None
) -> str | None:
    """Store a verified request and return its verdict, or None if the hook's settings have changed.

    See `models/sql/2_gate.sql`.
    """
    return _store_all(database, [_Attempt(hook, verification, refused_at)])[0]


def load(database: Database, slug: str, name: str) -> Hook:
    """Load a connection with the settings that still verify. Raises UnknownHook."""
    if "\0" in slug + name:
        raise UnknownHook
    with database.transaction():
        tenant = database.execute(
            "SELECT id, wrapped_keys, enter_scope(id) FROM tenants WHERE slug = %s", (slug,)
        ).fetchone()
        if tenant is None:
            raise UnknownHook
        versions = database.execute(
            """
            SELECT c.provider, c.provider_code, s.version, s.sealed, s.retires_at
            FROM connections c JOIN connection_settings s ON s.connection = c.name
            WHERE c.name = %s AND (s.retires_at IS NULL OR s.retires_at > now())
            ORDER BY s.version DESC
            """,
            (name,),
        ).fetchall()
    if not versions or not ADAPTERS[versions[0][0]].takes_hooks:
        raise UnknownHook
    vault = open_vault(slug, tenant[1])
    settings = [
        _Settings(version, connection_store.open_adapter(vault, name, provider, sealed), retires_at)
        for provider, _, version, sealed, retires_at in versions
    ]
    return Hook(tenant[0], name, versions[0][1], settings, _public_origins())


class Gate:
    def __init__(self, database_url: str, job_queue: JobQueue) -> None:
        self.pool = GatePool(database_url)
        self._job_queue = job_queue
        self._groups = Groups(self.pool, _store_all)
        self._hooks: dict[tuple[str, str], Hook] = {}

    def receive(self, slug: str, name: str, inbound: InboundRequest) -> Answer:
        """Verify and store a request, and return the answer once it is durable.

        Raises UnknownHook, HandshakeRefused, TooManyEvents or CannotStore.
        """
        with about(tenant=slug, connection=name):
            return self._receive(slug, name, inbound)

    async def receive_if_ordinary(
        self, slug: str, name: str, inbound: InboundRequest
    ) -> Answer | None:
        """Receive the usual webhook in the event loop: signed, of one event, at a loaded hook.

        A thread would cost a third as much again as the gate's own work. None means that nothing
        was stored, and that `receive` must take it. It needs no application context.
        Raises CannotStore.
        """
        hook = self._hooks.get((slug, name))
        if hook is None or inbound.headers(drill_mark.HEADER):
            return None
        with about(tenant=slug, connection=name):
            _refuse_a_needless_token(hook, inbound)
            verification = verify(hook, inbound)
            if len(verification.facts) != 1:
                return None
            event_id = id_of(hook.provider_code, verification.facts[0])
            bind_event_id(event_id)
            verdict = await self._groups.try_to_store(_Attempt(hook, verification))
            return announce(hook, verification, verdict, self._job_queue) if verdict else None

    def hook(self, slug: str, name: str) -> Hook:
        """Return a connection as it was last loaded. Raises UnknownHook or CannotStore."""
        return self._hooks.get((slug, name)) or self.pool.run(self._newer, slug, name, None)

    def _receive(self, slug: str, name: str, inbound: InboundRequest) -> Answer:
        hook = self.hook(slug, name)
        _refuse_a_needless_token(hook, inbound)
        request_turns.belongs_to(slug)
        if inbound.method == "GET" and hook.settings[0].adapter.has_handshake:
            return _handshake(self.pool.run(self._newer, slug, name, hook), inbound)
        for _ in range(MAX_RELOADS):
            verification, lot = verify(hook, inbound), None
            if len(verification.facts) > MAX_EVENTS:
                sparse_log.write("warning", "too many events", count=len(verification.facts))
                raise TooManyEvents(
                    f"The request tells of {len(verification.facts)} events, and one may tell of "
                    f"{MAX_EVENTS}. Nothing was stored. Send them in smaller parts."
                )
            if verification.refusal == "bad_signature":
                lot = refusal_quotas.lot_for(
                    hook.settings[0].adapter, verification.request, inbound.sender
                )
            event_ids = [id_of(hook.provider_code, fact) for fact in verification.facts]
            bind_event_id(min(event_ids, default=None))
            # With one event each, two groups take their locks in the same order.
            keep = self._groups.store if len(event_ids) == 1 else self._groups.store_alone
            if verdict := keep(_Attempt(hook, verification, lot=lot)):
                break
            hook = self.pool.run(self._newer, slug, name, hook)
        else:
            raise CannotStore("the connection's settings keep changing")
        return announce(hook, verification, verdict, self._job_queue)

    def _newer(self, database: Database, slug: str, name: str, outdated: Hook | None) -> Hook:
        # In a burst, another thread has loaded it while this one waited for a connection.
        if self._hooks.get((slug, name)) is outdated:
            self._hooks[slug, name] = load(database, slug, name)
        return self._hooks[slug, name]


def _handshake(hook: Hook, inbound: InboundRequest) -> Answer:
    """Answer a provider's test of the address. It holds a secret, so it is not stored."""
    if (challenge := hook.settings[0].adapter.handshake(inbound.target)) is None:
        raise HandshakeRefused
    return Answer("ignored", None, ("text/plain; charset=utf-8", challenge))


def _refuse_a_needless_token(hook: Hook, inbound: InboundRequest) -> None:
    if inbound.headers(TOKEN_HASH) and TOKEN_HASH not in hook.settings[0].adapter.headers:
        raise UnknownHook


def announce(hook: Hook, verification: Verification, verdict: str, job_queue: JobQueue) -> Answer:
    """Wake the workers for a stored request, log it, and return its answer."""
    if verdict in ("accepted", "conflict"):
        for job in {job_for(fact) for fact in verification.facts}:
            job_queue.wake(job)
    if verification.refusal and not (verification.is_drill and verdict == "stale"):
        url = verification.request.url.partition("?")[0]
        sparse_log.write("warning", verdict, checked_url=url, reason=verification.reason)
    for fact in verification.facts:
        event_id = id_of(hook.provider_code, fact)
        log.info("received", event_id=event_id, verdict=verdict, drill=verification.is_drill)
    acknowledgement = hook.settings[0].adapter.acknowledgement
    return Answer(verdict, verification.reason, acknowledgement, verification.is_drill)
