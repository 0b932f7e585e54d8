"""Polls a carrier for the messages and statuses that its webhooks did not bring.

It commits as it goes. An answer is stored under the key that the webhook has, so whichever comes
second is a repeat.
"""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from models import db, query
from providers.adapter import CallFailed
from providers.carrier import Carrier, Throttled
from providers.carrier_api import TooManyListed
from services.common import outbound, retries
from services.connections import connection_store, poll_health
from services.events import event_store
from services.sms import inbound_dedup, sms_routes, sms_sender_lookup
from services.sms.sms_queue import PATIENCE

LIST_EVERY = timedelta(minutes=1)
LIST_OVERLAP = timedelta(minutes=10)
"""How far each list reaches back into the last, since a provider's list can lag."""
SHORTEST_LIST = timedelta(seconds=1)
THROTTLED_SECONDS = 10


def ask_next(connection_name: str) -> bool:
    """Fetch one number's inbound messages and one batch of statuses.

    Return False if nothing more is due.
    """
    sql = "SELECT quiet_until > now() FROM routes WHERE connection = :connection"
    if query.value(sql, connection=connection_name):
        return False
    connection = connection_store.get(connection_name)
    carrier = connection_store.adapter(connection)
    if not isinstance(carrier, Carrier):
        return False
    try:
        if any([_list_received(connection_name, carrier), _query_status(connection_name, carrier)]):
            poll_health.record_success(connection_name)
            return True
    except Throttled as error:
        sms_routes.throttle(connection_name, error.seconds or THROTTLED_SECONDS)
    except CallFailed as error:
        poll_health.record_failure(connection_name, carrier, error)
    db.session.commit()
    return False


def _list_received(connection: str, carrier: Carrier) -> bool:
    """Fetch one number's messages. A span that holds too many is halved, the older half first."""
    claimed = query.rows(
        """
        UPDATE numbers SET list_at = now() + :gap WHERE number = (
            SELECT number FROM numbers WHERE connection = :connection AND list_at <= now()
            ORDER BY list_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED
        ) RETURNING number, date_trunc('second', greatest(since, listed_until - :overlap)) AS start,
                    list_before, now() AS asked_at
        """,
        connection=connection,
        gap=LIST_EVERY,
        overlap=LIST_OVERLAP,
    )
    return retries.perform(claimed, partial(_list_number, connection, carrier))


def _list_number(connection: str, carrier: Carrier, number: Any) -> None:
    try:
        _store_listed(connection, carrier, number.number, number.start, number.list_before)
    except TooManyListed:
        half = ((number.list_before or number.asked_at) - number.start) // 2
        if half < SHORTEST_LIST:
            raise
        query.run(
            """
            UPDATE numbers SET list_before = date_trunc('second', :middle), list_at = now()
            WHERE number = :number
            """,
            number=number.number,
            middle=number.start + half,
        )
    else:
        # After a part of a backlog, the next list begins at once, and just where this one ended.
        query.run(
            """
            UPDATE numbers SET listed_until = greatest(listed_until, :at), list_before = NULL,
                list_at = CASE WHEN list_before IS NULL THEN list_at ELSE now() END
            WHERE number = :number
            """,
            number=number.number,
            at=number.list_before + LIST_OVERLAP if number.list_before else number.asked_at,
        )


def _store_listed(
    connection: str, carrier: Carrier, number: str, start: datetime, end: datetime | None
) -> None:
    code = carrier.provider_code(connection)
    listing = partial(
        carrier.list_received, number, start, outbound.call, partial(_is_stored, code)
    )
    for fact in listing(end) if end else listing():
        duplicate_id = inbound_dedup.find(code, fact, is_polled=True)
        sms_sender_lookup.complete_from_list(code, fact, duplicate_id)
        # Providers promise to filter only by the day, and what came earlier may be another owner's.
        is_in_time = fact.happened_at is None or fact.happened_at >= start
        if is_in_time and not duplicate_id:
            event_store.store_polled(connection, code, fact)
        db.session.commit()


def _is_stored(provider_code: str, key: str) -> bool:
    found = query.value("SELECT true FROM events WHERE id = :id", id=f"{provider_code}:{key}")
    db.session.commit()
    return bool(found)


def _may_query(connection: str, gap: timedelta) -> bool:
    """Take the connection's next turn for a status query, and return False if it is too soon.

    A refusal for asking too often would stop sending too, so all workers keep one pace.
    """
    sql = """
        UPDATE routes SET next_query_at = now() + :gap
        WHERE connection = :connection AND next_query_at <= now()
    """
    may = not gap or bool(query.run(sql, connection=connection, gap=gap).rowcount)
    db.session.commit()
    return may


def _query_status(connection: str, carrier: Carrier) -> bool:
    """Query the statuses of due messages, and return whether there were any.

    Each wait between a message's queries is as long as all before it.
    """
    if not _may_query(connection, carrier.query_gap):
        return False
    due = query.rows(
        """
        UPDATE messages SET query_at = CASE WHEN called_at > now() - :patience
            THEN now() + greatest(now() - called_at, CAST(:first_wait AS interval)) END
        WHERE id = ANY (ARRAY(
            SELECT id FROM messages WHERE connection = :connection AND query_at <= now()
            ORDER BY query_at LIMIT :most FOR NO KEY UPDATE SKIP LOCKED
        )) RETURNING provider_message_id
        """,
        connection=connection,
        patience=PATIENCE,
        first_wait=carrier.first_query_after,
        most=carrier.queried_at_once,
    )
    provider_ids = [row.provider_message_id for row in due if row.provider_message_id]
    calls = [provider_ids] if provider_ids else []
    retries.perform(calls, partial(_store_statuses, connection, carrier))
    return bool(due)


def _store_statuses(connection: str, carrier: Carrier, provider_ids: list[str]) -> None:
    for fact in carrier.query_statuses(provider_ids, outbound.call):
        event_store.store_polled(connection, carrier.provider_code(connection), fact)
        db.session.commit()
