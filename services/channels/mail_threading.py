"""Finds a mail's thread by the ids in its headers, and never by its subject."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row

from models import query
from providers.mail.reading import OUR_ID
from services.events.event_store import digest
from services.inbox import thread_keys

PATIENCE_SECONDS = 1


def wait_for_earlier_mail(event_id: str) -> None:
    """Give the mails that came before this one a moment, if other workers are settling them.

    A reply's line would otherwise stand before that of the mail which it answers.
    """
    earlier = "SELECT FROM events WHERE connection = e.connection AND status = 'pending'"
    sql = f"""
        SELECT EXISTS ({earlier} AND due_at < e.received_at AND seq < e.seq)
            OR EXISTS ({earlier} AND due_at > now() AND seq < e.seq AND note IS NULL)
        FROM events e WHERE id = :id
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while query.value(sql, id=event_id) and time.monotonic() < deadline:
        time.sleep(0.01)


def our_mail(references: Sequence[str]) -> Row[*tuple[Any, ...]] | None:
    """Return the nearest mail of ours among these, unless it has expired or been anonymised."""
    ids = [named[1] for named in map(OUR_ID.fullmatch, references) if named]
    sql = """
        SELECT id, kind, cause, recipient, order_id FROM mails
        WHERE id = ANY (CAST(:ids AS text[])) AND recipient NOT LIKE '%@anonymised.invalid'
        ORDER BY array_position(CAST(:ids AS text[]), id)
    """
    return query.first(sql, ids=ids) if ids else None


def thread_of(sender: str, message_id: str | None, references: Sequence[str]) -> str | None:
    """Return the thread of the nearest reference that has one, or of a reply that came first.

    It locks the sender's conversation, so that two of its mails cannot each open a thread.
    """
    if not (first_id := references[-1] if references else message_id):
        return None
    query.lock_name(overtaken := _overtaken_key(sender, first_id))
    keys = [key for reference in references for key in _keys(sender, reference)]
    return thread_keys.find("mail", keys or [overtaken])


def remember(
    thread_id: str, sender: str, message_id: str | None, references: Sequence[str]
) -> None:
    """Make replies to this mail land in the thread, and its conversation's first mail if late."""
    for key in _keys(sender, message_id) if message_id else ():
        thread_keys.add(thread_id, "mail", key)
    for first_id in references[-1:]:
        were_new = [thread_keys.add(thread_id, "mail", key) for key in _keys(sender, first_id)]
        if all(were_new):
            thread_keys.add(thread_id, "mail", _overtaken_key(sender, first_id))


def _overtaken_key(sender: str, message_id: str) -> str:
    """Return the key under which a mail finds the thread that its sender's own reply has opened."""
    return digest(["overtaken", sender, message_id])


def _keys(sender: str, message_id: str) -> list[str]:
    """Return an id's keys. Two senders may use one id, so the sender's own comes first."""
    if ours := OUR_ID.fullmatch(message_id):
        return [ours[1]]
    return [digest([sender, message_id]), digest(message_id)]
