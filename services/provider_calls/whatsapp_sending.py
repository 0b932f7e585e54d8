"""Sends queued WhatsApp messages: claim, mark, call, record. It commits as it goes.

Meta cannot tell a repeat from a new message. So a message is marked as called before the call,
and only a certain "not sent" takes the mark off again.
"""

from datetime import timedelta
from typing import Any, cast

from sqlalchemy import Row

from models import db, query
from providers.adapter import CallFailed, CallRefused, NotReached
from providers.carrier import Accepted, Blocked, Rejected, Unknown
from providers.whatsapp.adapter import WhatsApp
from services.channels import whatsapp_messages
from services.common import outbound, retries
from services.connections import connection_store
from services.inbox import attachments, lost_answers
from tenants.log_context import bind_event_id

PATIENCE = timedelta(hours=1)
"""After this an answer that could not be sent fails, so that its thread waits again."""

Message = Row[*tuple[Any, ...]]


def adapter(connection: str) -> WhatsApp:
    return cast("WhatsApp", connection_store.adapter(connection_store.get(connection)))


def send_next() -> bool:
    """Take one step for the message that has been due longest, and return whether one was due."""
    claimed = retries.claim(
        "whatsapp_messages",
        "is_next_for_its_recipient(whatsapp_messages)",
        "*, now() - created_at AS age",
        outbound.FILE_LEASE,
    )
    return retries.perform(claimed, _step)


def _step(message: Message) -> None:
    bind_event_id(message.event_id)
    if message.status == "unknown":
        _stop_waiting(message)
    elif message.called_at:
        whatsapp_messages.advance(message.id, "unknown", "its worker stopped during the call")
    elif message.age > PATIENCE:
        whatsapp_messages.advance(message.id, "failed", message.detail or "it waited too long")
    else:
        _send(message, adapter(message.connection))


def _stop_waiting(message: Message) -> None:
    sql = "UPDATE whatsapp_messages SET due_at = NULL WHERE id = :id AND status = 'unknown'"
    if query.run(sql, id=message.id).rowcount:
        lost_answers.follow_whatsapp(message.event_id, "unknown")


def _send(message: Message, whatsapp: WhatsApp) -> None:
    content = message.content
    if message.kind in ("image", "document"):
        if (media_id := _upload(message, whatsapp)) is None:
            return
        content = content | {"id": media_id}
    if not _mark_as_called(message):
        return
    try:
        result = whatsapp.send(message.id, message.recipient, message.kind, content, outbound.call)
    except NotReached as error:
        _put_back(message, str(error))
        return
    except CallFailed as error:
        result = Unknown(str(error))
    match result:
        case Accepted(message_key):
            whatsapp_messages.mark_sent(message.id, message_key)
        case Rejected(_, detail) | Blocked(_, detail):
            whatsapp_messages.advance(message.id, "failed", detail)
        case Unknown(detail):
            whatsapp_messages.advance(message.id, "unknown", detail)
        case _:
            _put_back(message, "it asks for fewer requests", result.seconds)


def _upload(message: Message, whatsapp: WhatsApp) -> str | None:
    """Return Meta's id of the message's file, or record why there is none. Repeating is safe."""
    file = attachments.find(message.content["id"])
    if file is None or file.missing:
        whatsapp_messages.advance(message.id, "failed", "its file has been erased")
        return None
    content, media_type = attachments.content_of(file), whatsapp_messages.media_type(file) or ""
    db.session.commit()
    try:
        return whatsapp.upload(file.name, media_type, content, outbound.for_a_file())
    except CallRefused as refusal:
        if refusal.is_temporary:
            _put_back(message, str(refusal), refusal.pause_seconds)
        else:
            whatsapp_messages.advance(message.id, "failed", str(refusal))
    except CallFailed as error:
        _put_back(message, str(error))
    return None


def _mark_as_called(message: Message) -> bool:
    """Commit the mark, or return False if the message is no longer this worker's to send."""
    marked = query.run(
        """
        UPDATE whatsapp_messages SET called_at = now(), due_at = clock_timestamp() + :lease
        WHERE id = :id AND tries = :tries AND status = 'queued'
        """,
        id=message.id,
        tries=message.tries,
        lease=outbound.LEASE,
    ).rowcount
    db.session.commit()
    return marked > 0


def _put_back(message: Message, why: str, seconds: int | None = None) -> None:
    """Queue again a message that was certainly not sent."""
    query.run(
        """
        UPDATE whatsapp_messages SET called_at = NULL, detail = :why, due_at = now() + :wait
        WHERE id = :id AND tries = :tries AND status = 'queued'
        """,
        id=message.id,
        tries=message.tries,
        why=why,
        wait=retries.backoff().after(message.tries, min(seconds or 0, PATIENCE.seconds)),
    )
