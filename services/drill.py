"""The replay drill: send a settled event through the real gate again, and count what it did."""

import time
from dataclasses import dataclass
from urllib.parse import urlsplit

import urllib3
from sqlalchemy import exists, func, select

from models import Attempt, AttemptEvent, Event, LedgerRow, Line, db
from models.ledger import DEBITS
from providers.adapter import Adapter, CannotSign, HookRequest
from services import connections, drill_mark, recheck
from services.refusals import Conflict, NotFound, ProviderFailed
from settings import current_settings

SETTLE_ALLOWANCE_SECONDS = 0.5
"""Long enough for an idle worker to act on the replay, if the gate had let it through."""


@dataclass(frozen=True)
class Counts:
    ledger_ids: list[str]
    debits: int
    inbox_lines: int


@dataclass(frozen=True)
class Report:
    event_id: str
    verdict: str
    before: Counts
    after: Counts
    signed_anew: bool
    """False where only the provider can sign: its own signature was then checked again."""

    @property
    def ok(self) -> bool:
        at_most_one_each = self.after.debits <= 1 and self.after.inbox_lines <= 1
        return self.verdict == "duplicate" and self.before == self.after and at_most_one_each


def run(event_id: str | None, gate_url: str) -> Report:
    event = _named(event_id) if event_id else _newest_with_debit_and_line()
    attempt = _first_attempt(event)
    adapter = connections.adapter(connections.get(attempt.connection))
    before = _counts(event.id)
    db.session.close()

    # The public address may have changed since the request came.
    url = _moved(attempt.url, current_settings().base_url)
    request = HookRequest(attempt.method, url, attempt.headers, attempt.body)
    try:
        verdict, signed_anew = send(adapter, request, gate_url, as_drill=True), True
    except CannotSign:
        verdict, signed_anew = recheck.replay(attempt.connection, attempt.id), False
        db.session.commit()
    time.sleep(SETTLE_ALLOWANCE_SECONDS)
    return Report(event.id, verdict, before, _counts(event.id), signed_anew)


def send(adapter: Adapter, request: HookRequest, gate_url: str, as_drill: bool = False) -> str:
    """Sign a request as its provider would now, send it to our own gate, and return the verdict."""
    request = adapter.signed_anew(request, int(time.time()))
    url = _moved(adapter.hook_address(request.url), gate_url)
    mark = drill_mark.headers(request.body) if as_drill else {}
    try:
        response = urllib3.PoolManager(retries=False, timeout=10).request(
            request.method, url, body=request.body, headers={**request.headers, **mark}
        )
    except urllib3.exceptions.HTTPError as error:
        raise ProviderFailed(f"The gate at {gate_url} does not answer.") from error
    return response.headers.get("Webhook-Verdict", f"none (status {response.status})")


def _moved(url: str, origin: str) -> str:
    return origin + urlsplit(url)._replace(scheme="", netloc="").geturl()


def _named(event_id: str) -> Event:
    event = db.session.scalar(select(Event).filter_by(id=event_id))
    if event is None:
        raise NotFound(f"There is no event {event_id!r}.")
    if event.connection is None:
        raise Conflict(f"{event_id} did not come from a provider, so it cannot be replayed.")
    if event.status != "settled":
        raise Conflict(f"{event_id} is {event.status}. Only a settled event can be drilled.")
    return event


def _newest_with_debit_and_line() -> Event:
    event = db.session.scalar(
        select(Event)
        .where(Event.connection.is_not(None), Event.status == "settled")
        .where(exists().where(LedgerRow.event_id == Event.id, LedgerRow.kind.in_(DEBITS)))
        .where(exists().where(Line.event_id == Event.id))
        .where(exists().where(AttemptEvent.event_id == Event.id))
        .order_by(Event.seq.desc())
        .limit(1)
    )
    if event is None:
        raise NotFound(
            "No event that came by webhook has a debit and an inbox line yet: nothing to replay. "
            "One that was found by polling has no request."
        )
    return event


def _first_attempt(event: Event) -> Attempt:
    attempts = select(Attempt).join(AttemptEvent).where(AttemptEvent.event_id == event.id)
    if attempt := db.session.scalar(attempts.order_by(Attempt.seq).limit(1)):
        return attempt
    raise Conflict(f"{event.id} was found by polling, so there is no request to replay.")


def _counts(event_id: str) -> Counts:
    rows = db.session.scalars(
        select(LedgerRow).filter_by(event_id=event_id).order_by(LedgerRow.seq)
    ).all()
    lines = db.session.scalars(select(func.count()).where(Line.event_id == event_id)).one()
    return Counts([row.id for row in rows], sum(row.kind in DEBITS for row in rows), lines)
