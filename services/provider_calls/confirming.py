"""Runs the confirm step, which calls a provider back about a stored event.

It commits as it goes. The answer goes into the event itself, so what follows carries the id that
the provider sent. Until that commit the event is unconfirmed and will be asked about again,
whatever crashes.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import structlog

from models import db, query
from providers.adapter import CallFailed, CallRefused
from providers.confirming import ConfirmingGateway, FetchingGateway, NotConfirmed
from providers.facts import OtherFact, PaymentFact
from services.common import outbound, retries
from services.common.job_queue import wake_after_commit
from services.common.outages import describe, is_outage
from services.connections import connection_store, gateway_lookup
from services.events import event_store
from services.provider_calls import payment_polling
from services.settlement import event_queue
from tenants.log_context import about, log_after_commit

MAX_TRIES = 3 * 24 * 60
"""Enough tries for at least three days. A re-push starts the count again."""
TRIES_BEFORE_A_REFUSAL_STANDS = 3
"""The tries before a refusal is final, since a provider's records can lag behind its webhook."""

log = structlog.get_logger()


def confirm_next(connection: str) -> bool:
    """Confirm the connection's oldest due event, and return False if none is due."""
    claimed = event_queue.claim(
        connection, "unconfirmed", "id, provider_code, fact, tries", outbound.LEASE
    )
    return retries.perform(claimed, partial(_confirm, connection))


def _confirm(connection: str, event: Any) -> None:
    with about(event_id=event.id):
        reported = PaymentFact.model_validate(event.fact)
        try:
            adapter = connection_store.adapter(connection_store.get(connection))
            if isinstance(adapter, FetchingGateway):
                db.session.commit()
                facts = adapter.fetch(reported, outbound.under_one_deadline())
                _record(
                    event.id, reported, facts[0] if facts else "What it names has moved no money."
                )
                payment_polling.store_new_facts(connection, event.provider_code, facts[1:])
            else:
                _record(event.id, reported, _ask(event.provider_code, reported))
        except CallRefused as error:
            pause = error.pause_seconds or 0
            _retry_or_fail(
                event.id, event.tries, str(error), is_firm=not error.is_temporary, pause=pause
            )
        except CallFailed as error:
            _retry_or_fail(
                event.id, event.tries, str(error), is_firm=isinstance(error, NotConfirmed)
            )
        except Exception as error:
            db.session.close()
            if is_outage(error):
                raise
            log.exception("confirming broke")
            _retry_or_fail(event.id, event.tries, describe(error), is_firm=True)


def _ask(provider_code: str, reported: PaymentFact) -> PaymentFact | str:
    """Return the fact as the provider confirms it, or the reason for ignoring the event."""
    known_id = query.value(
        "SELECT transaction_id FROM payments WHERE transaction_id = :id AND provider_code = :code",
        id=reported.transaction_id,
        code=provider_code,
    )
    ours = gateway_lookup.at_gateway(reported.order or "", known_id)
    db.session.commit()
    if not (
        ours and ours.provider_code == provider_code and isinstance(ours.gateway, ConfirmingGateway)
    ):
        return "It is for no order of this shop."
    purchase = replace(ours.purchase, reference=reported.to_confirm or "")
    # Each call has its own deadline, so that one which hangs leaves time to ask what became of it.
    return ours.gateway.confirm(reported, purchase, outbound.call)


def _record(event_id: str, reported: PaymentFact, answer: PaymentFact | str) -> None:
    if isinstance(answer, str):
        event_store.confirm(
            event_id, OtherFact(key=reported.key, provider_type=reported.type), answer
        )
    elif event_store.confirm(event_id, answer.model_copy(update={"key": reported.key})):
        log_after_commit("confirmed", type=answer.type)
        wake_after_commit("settle")


def _retry_or_fail(event_id: str, tries: int, error: str, *, is_firm: bool, pause: int = 0) -> None:
    log.warning("confirming failed", tries=tries, error=error)
    sql = "SELECT unconfirmed FROM events WHERE id = :id FOR NO KEY UPDATE"
    if not query.value(sql, id=event_id):  # A status query has answered meanwhile.
        return
    why = f"The provider has not confirmed it: {error.rstrip('.')}."
    if tries >= (TRIES_BEFORE_A_REFUSAL_STANDS if is_firm else MAX_TRIES):
        event_queue.fail(event_id, why)
    else:
        event_queue.retry_later(event_id, why, retries.backoff().after(tries, pause))
