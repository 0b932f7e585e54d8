"""Recognises an inbound message that has two ids: its webhook's, and its provider's list's."""

from models import query
from providers import ADAPTERS
from providers.carrier import KEPT_DIGITS, Carrier
from providers.facts import SmsFact
from services.common import phones
from services.events.event_store import Subject
from services.sms import sms_sender_lookup


def _ids_may_differ(provider_code: str) -> bool:
    adapter = ADAPTERS.get(provider_code)
    return adapter is not None and issubclass(adapter, Carrier) and adapter.listed_ids_may_differ


def find(provider_code: str, fact: SmsFact, *, is_polled: bool) -> str | None:
    """Return the provider's id of the same message, if it has come the other way.

    The two ways are webhook and polling. The same message has the same sender, text and second.
    """
    if not _ids_may_differ(provider_code):
        return None
    found: str | None = query.value(
        """
        SELECT m.provider_message_id FROM messages m JOIN events e ON e.id = m.event_id
        WHERE m.direction = 'in' AND m.sender = ANY (CAST(:senders AS text[]))
          AND m.provider_code = :code AND m.text = :text AND e.polled <> :is_polled
          AND date_trunc('second', CAST(e.fact ->> 'happened_at' AS timestamptz))
              = date_trunc('second', CAST(:at AS timestamptz))
        LIMIT 1
        """,
        senders=sms_sender_lookup.readings(provider_code, phones.as_reported(fact.sender)),
        code=provider_code,
        text=fact.text,
        is_polled=is_polled,
        at=fact.happened_at,
    )
    return found


def id_to_settle(subject: Subject) -> str:
    """Return the id of the message's duplicate if that was settled first, and else its own.

    It takes a lock on the sender, so that duplicates are settled one after the other.
    """
    first = _ids_may_differ(subject.provider_code) and query.first(
        """
        SELECT fact, polled FROM events WHERE subject = :subject AND provider_code = :code
        ORDER BY seq LIMIT 1
        """,
        subject=subject.name,
        code=subject.provider_code,
    )
    if not first:
        return subject.provider_id
    fact = SmsFact.model_validate(first.fact)
    query.lock_name(f"sms from {fact.sender[-KEPT_DIGITS:]}")
    return find(subject.provider_code, fact, is_polled=first.polled) or subject.provider_id
