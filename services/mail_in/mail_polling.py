"""Polls a mailbox by IMAP. It commits as it goes.

Mails are stored in the transaction that moves the mailbox past them. So a worker that dies loses
none, and one that is fetched again is the same event.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from io import BytesIO

import structlog

from models import db, query
from models.mailboxes import Mailbox
from providers.adapter import CallFailed
from providers.mail import reading
from providers.mail.adapter import Mail
from providers.mail.imap import Folder, Listed
from providers.mail.oauth import Tokens
from providers.mail.reading import ReadMail
from services.common import outbound, retries
from services.common.outages import describe, is_outage
from services.connections import connection_store, mailbox_access, mailboxes, poll_health
from services.events.event_store import digest
from services.mail_in import mail_intake

INTERVAL = timedelta(seconds=15)
LEASE = timedelta(seconds=30)
"""It is renewed with each batch. If it runs out, a second poller finds the same events."""
TURN_SECONDS = 20
BATCH_MAILS, BATCH_BYTES = 50, 2 * 1024 * 1024
MAX_FETCHES = 4
"""A mail that has killed its worker so often, or failed while others could be had, is a stub."""
FIRST_LOOK_BACK = timedelta(days=30)
ACKNOWLEDGED_WITHIN = timedelta(days=2)

_WITHHELD = "the server lists a mail that it does not hand over"

log = structlog.get_logger()


class _Superseded(Exception):
    """The connection leads to another folder now, or another poller has found it renumbered."""


def poll(connection: str) -> None:
    """Take the mailbox's new mail for one turn, if it is due."""
    claimed = retries.claim("mailboxes", "id = :id", "id", LEASE, id=connection)
    retries.perform([connection for _ in claimed], _poll_and_record)


def _poll_and_record(connection: str) -> None:
    settings = connection_store.adapter(connection_store.get(connection))
    mailbox, began = mailboxes.find(connection), datetime.now(UTC)
    assert isinstance(settings, Mail)
    assert mailbox
    db.session.expunge(mailbox)
    db.session.commit()
    tokens, counted = None, max(mailbox.fetches, 1)
    try:
        try:
            tokens = mailbox_access.tokens(
                connection, settings, outbound.call, anew=mailbox.tries > 1
            )
            with mailbox_access.opened(settings, tokens) as folder:
                is_done = _take_new_mail(mailbox, folder)
        except CallFailed as error:
            fetches = mailbox.fetches
            if fetches > counted and not _hands_over_other_mail(mailbox, settings, tokens):
                fetches = counted
            _save(mailbox, retries.backoff().after(mailbox.tries), fetches=fetches)
            poll_health.record_failure(connection, settings, error)
        else:
            polled_at = began if is_done else mailbox.polled_at
            _save(mailbox, INTERVAL if is_done else timedelta(0), tries=0, polled_at=polled_at)
            poll_health.record_success(connection)
    except _Superseded:
        db.session.rollback()


def _hands_over_other_mail(mailbox: Mailbox, settings: Mail, tokens: Tokens | None) -> bool:
    """Tell whether a failed fetch was the mail's fault, and not that of a server that refuses all.

    It signs in anew, since a server may hang up as it refuses. Each try asks for another mail,
    since there may be several bad ones.
    """
    with suppress(CallFailed), mailbox_access.opened(settings, tokens) as folder:
        failed = _waiting(mailbox, folder)[:1]
        near = folder.uids_after(max(mailbox.last_uid - BATCH_MAILS, 0))
        others = [uid for uid in near if uid not in failed]
        return bool(others) and folder.hands_over(others[-mailbox.tries % len(others)])
    return False


def _take_new_mail(mailbox: Mailbox, folder: Folder) -> bool:
    """Store the waiting mail, and return False if the turn has ended before all of it was."""
    end_of_turn = time.monotonic() + TURN_SECONDS
    if mailbox.uid_validity != folder.validity:
        fresh = {"last_uid": 0, "fetches": 0, "backlog_end": folder.last_uid()}
        _save(mailbox, LEASE, uid_validity=folder.validity, **fresh)
        db.session.commit()
    for batch in _batches(mailbox, folder):
        if time.monotonic() > end_of_turn:
            return False
        _take(mailbox, folder, batch)
    if mailbox.last_uid < mailbox.backlog_end:
        _save(mailbox, LEASE, last_uid=mailbox.backlog_end)
        db.session.commit()
    return True


def _waiting(mailbox: Mailbox, folder: Folder) -> list[int]:
    """Return the UIDs to take.

    Of what a new mailbox holds, that is the recent unread mail. Of a renumbered one, it is all
    since the last good poll, and a day more since IMAP compares dates in the server's time zone.
    """
    backlog = []
    if mailbox.last_uid < mailbox.backlog_end:
        is_new = mailbox.polled_at is None
        since = (mailbox.polled_at or datetime.now(UTC) - FIRST_LOOK_BACK) - timedelta(days=1)
        found = folder.uids_after(mailbox.last_uid, since.date(), unread=is_new)
        backlog = [uid for uid in found if uid <= mailbox.backlog_end]
    return backlog + folder.uids_after(max(mailbox.last_uid, mailbox.backlog_end))


def _batches(mailbox: Mailbox, folder: Folder) -> Iterator[list[Listed]]:
    """Group the waiting mails. After a failure they go one by one, to find the one at fault."""
    uids, most = _waiting(mailbox, folder), 1 if mailbox.fetches else BATCH_MAILS
    for start in range(0, len(uids), BATCH_MAILS):
        batch: list[Listed] = []
        for mail in folder.listed(uids[start : start + BATCH_MAILS]):
            size = sum(other.size for other in batch) + mail.size
            if batch and (len(batch) == most or size > BATCH_BYTES):
                yield batch
                batch = []
            batch.append(mail)
        if batch:
            yield batch


def _take(mailbox: Mailbox, folder: Folder, batch: Sequence[Listed]) -> None:
    _save(mailbox, LEASE, fetches=mailbox.fetches + 1)
    db.session.commit()
    mails = _fetch(mailbox, folder, batch)
    for listed in batch:
        if mail := mails.pop(listed.uid, None):
            _store(mailbox, listed, mail)
    _save(mailbox, LEASE, last_uid=batch[-1].uid, fetches=0)
    db.session.commit()


def _fetch(mailbox: Mailbox, folder: Folder, batch: Sequence[Listed]) -> dict[int, ReadMail]:
    first, uids = batch[0], [listed.uid for listed in batch]
    if mailbox.fetches > MAX_FETCHES:
        head = folder.fetch_head(first.uid) if mailbox.fetches == MAX_FETCHES + 1 else b""
        stub = reading.read_head(head, "unreadable")
        place = [mailbox.source, folder.validity, first.uid]
        return {first.uid: stub if head else replace(stub, key=digest(place))}
    if first.size > reading.MAX_BYTES:
        if not (head := folder.fetch_head(first.uid)):
            raise CallFailed(_WITHHELD)
        return {first.uid: reading.read_head(head, "too_large")}
    raws = folder.fetch(uids)
    if (missing := [uid for uid in uids if uid not in raws]) and folder.listed(missing):
        raise CallFailed(_WITHHELD)
    return {uid: reading.read(BytesIO(raws.pop(uid))) for uid in uids if uid in raws}


def _store(mailbox: Mailbox, listed: Listed, mail: ReadMail) -> None:
    """Store a mail or, if that fails, its stub."""
    is_old = bool(listed.arrived_at and listed.arrived_at < datetime.now(UTC) - ACKNOWLEDGED_WITHIN)
    try:
        with db.session.begin_nested():
            mail_intake.store_polled(mailbox, mail, is_old=is_old)
    except Exception as error:
        if is_outage(error):
            raise
        log.warning("a mail leaves a stub", connection=mailbox.id, error=describe(error))
        stub = replace(mail, text="", quoted="", parts=(), unread="unreadable")
        mail_intake.store_polled(mailbox, stub)


def _save(mailbox: Mailbox, due_in: timedelta, **changes: object) -> None:
    """Change the mailbox's row, and our copy of it. Raises _Superseded."""
    assignments = "".join(f", {name} = :{name}" for name in changes)
    saved = query.run(
        f"""
        UPDATE mailboxes SET due_at = clock_timestamp() + :due_in {assignments}
        WHERE id = :id AND source = :source AND uid_validity IS NOT DISTINCT FROM :validity
        """,
        id=mailbox.id,
        source=mailbox.source,
        validity=mailbox.uid_validity,
        due_in=due_in,
        **changes,
    )
    if not saved.rowcount:
        raise _Superseded
    for name, value in changes.items():
        setattr(mailbox, name, value)
