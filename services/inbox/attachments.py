"""Stores the files of inbox lines, encrypted, and reads them back."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from math import ceil
from typing import Literal

from sqlalchemy import ARRAY, Text, any_, literal, select

from models import Attachment, db, query
from models.attachments import JPEG, OTHER, PDF, PNG
from models.base import new_id
from models.inbox import main_thread_of
from services.common.phrases import Phrase
from services.events.outcome import Outcome
from services.tables import exports
from tenants.scope import current_vault

MAX_BYTES = 25 * 2**20
"""The most that one message's files may weigh together."""
MAX_PICTURES = 20
"""Decoding takes time, so a message's further pictures are kept as downloads."""
CHUNK_BYTES = 3 * 2**18
"""A multiple of three, so that the base64 of the chunks is that of the file."""
BYTES_AT_ONCE = 8 * CHUNK_BYTES
LONGEST_NAME = 120

_SUFFIXES = {PNG: (".png",), JPEG: (".jpg", ".jpeg"), PDF: (".pdf",)}


@dataclass(frozen=True)
class File:
    """A file as it came."""

    name: str
    content: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class Stub:
    """A file that was not fetched. Its line shows that there was one."""

    name: str
    size: int
    why: Literal["too_large", "unavailable"]


def store(event_id: str, files: Iterable[File | Stub]) -> None:
    """Store all the files of an event's message, in the caller's transaction.

    It refuses nothing: a file that does not fit leaves a stub, and a damaged picture is kept as a
    download. A repeat stores nothing, and neither does a call after the sender was anonymised.
    Decoding is slow, so call it before locking an order or a thread.
    """
    room, pictures = MAX_BYTES, 0
    for place, file in enumerate(files):
        if place == 0 and not _takes_files(event_id):
            return
        attachment = Attachment(id=new_id("att"), event_id=event_id, place=place)
        attachment.content_type, content = OTHER, b""
        if isinstance(file, Stub):
            attachment.size, attachment.missing = file.size, file.why
        elif len(file.content) > room:
            attachment.size, attachment.missing = len(file.content), "too_large"
        else:
            room -= len(file.content)
            content = _examined(attachment, file.content, may_decode=pictures < MAX_PICTURES)
            attachment.size, pictures = len(content), pictures + attachment.is_picture
        attachment.name = _safe_name(file.name, attachment.content_type)
        db.session.add(attachment)
        db.session.flush()
        _write_chunks(attachment.id, content)


def _takes_files(event_id: str) -> bool:
    """Lock the event, as anonymising does, and tell whether its files are still to be stored."""
    sql = "SELECT anonymised FROM events WHERE id = :id FOR NO KEY UPDATE"
    return not query.value(sql, id=event_id) and not of_event(event_id)


def _examined(attachment: Attachment, content: bytes, *, may_decode: bool) -> bytes:
    """Note on the row what the bytes are, and return those that are to be kept."""
    from services.inbox import attached_pictures

    if content.startswith(b"%PDF-"):
        attachment.content_type = PDF
    elif may_decode and (picture := attached_pictures.encoded_anew(content)):
        content, attachment.content_type, attachment.width, attachment.height = picture
    return content


def _safe_name(name: str, content_type: str) -> str:
    """Return a short name with no folder and no hidden character, whose suffix tells the truth."""
    last = re.split(r"[/\\]", name[-10 * LONGEST_NAME :])[-1]
    visible = "".join(
        letter for letter in " ".join(last.split()) if unicodedata.category(letter)[0] != "C"
    )
    name = unicodedata.normalize("NFC", visible).strip(". ")
    suffix = found[0] if (found := re.search(r"\.\w{1,10}$", name)) else ""
    stem = name.removesuffix(suffix) or "file"
    if (true := _SUFFIXES.get(content_type)) and suffix.lower() not in true:
        suffix = true[0]
    return stem[: LONGEST_NAME - len(suffix)] + suffix


def _purpose(attachment_id: str, place: int) -> str:
    return f"chunk {place} of {attachment_id}"


def _write_chunks(attachment_id: str, content: bytes) -> None:
    vault = current_vault()
    for place, start in enumerate(range(0, len(content), CHUNK_BYTES)):
        chunk = content[start : start + CHUNK_BYTES]
        query.run(
            "INSERT INTO attachment_chunks (attachment_id, place, sealed)"
            " VALUES (:id, :place, :sealed)",
            id=attachment_id,
            place=place,
            sealed=vault.seal_bytes(chunk, _purpose(attachment_id, place)),
        )


def find(attachment_id: str) -> Attachment | None:
    return db.session.scalar(select(Attachment).filter_by(id=attachment_id))


def of_event(event_id: str) -> list[Attachment]:
    """Return the files and stubs of one message, in their order."""
    return of_events([event_id])[event_id]


def of_events(event_ids: Iterable[str]) -> defaultdict[str, list[Attachment]]:
    """Return the files and stubs of these messages, by the id of their event."""
    found = defaultdict(list)
    if wanted := list(event_ids):
        theirs = select(Attachment).where(Attachment.event_id == any_(literal(wanted, ARRAY(Text))))
        for attachment in db.session.scalars(theirs.order_by(Attachment.place)):
            found[attachment.event_id].append(attachment)
    return found


def listed_sql(event_id: str) -> str:
    """Return an SQL expression for the files and stubs of an event, as a JSON list or NULL."""
    return f"""(
        SELECT jsonb_agg(to_jsonb(a) ORDER BY a.place) FROM attachments a
        WHERE a.event_id = {event_id}
    )"""


def report(outcome: Outcome) -> None:
    """Tell the CRM of an event's files. It gets their ids, as it gets no message's text."""
    outcome.attachment_ids = [attachment.id for attachment in of_event(outcome.event_id)]
    if outcome.attachment_ids:
        outcome.did(Phrase("Attachments: %(count)s.", count=len(outcome.attachment_ids)))


def chunk_count(attachment: Attachment) -> int:
    return 0 if attachment.missing else ceil(attachment.size / CHUNK_BYTES)


def _chunks_of(files: Iterable[Attachment]) -> list[tuple[str, int]]:
    return [(file.id, place) for file in files for place in range(chunk_count(file))]


def _read(wanted: list[tuple[str, int]]) -> list[bytes]:
    """Return these chunks. Raises CannotDecrypt if one has just been erased."""
    sql = """
        SELECT (SELECT sealed FROM attachment_chunks WHERE attachment_id = w.id AND place = w.place)
        FROM unnest(CAST(:ids AS text[]), CAST(:places AS bigint[]))
        WITH ORDINALITY w (id, place, n) ORDER BY n
    """
    found = query.run(sql, ids=[id for id, _ in wanted], places=[place for _, place in wanted])
    vault = current_vault()
    return [
        vault.unseal_bytes(sealed or b"", _purpose(*chunk))
        for sealed, chunk in zip(found.scalars(), wanted, strict=True)
    ]


def content_of(attachment: Attachment) -> bytes:
    """Return a file's bytes. A stub has none."""
    return b"".join(_read([chunk])[0] for chunk in _chunks_of([attachment]))


def streamed(*files: Attachment) -> Iterator[bytes]:
    """Return the chunks of these files in order, to be read a few at a time after the request."""
    batches: list[list[tuple[str, int]]] = [[]]
    room = BYTES_AT_ONCE
    for file in files:
        for chunk in _chunks_of([file]):
            if room <= 0:
                batches.append([])
                room = BYTES_AT_ONCE
            batches[-1].append(chunk)
            room -= min(file.size, CHUNK_BYTES)

    def read(position: int | None) -> tuple[list[bytes], int | None]:
        at = position or 0
        return _read(batches[at]), at + 1 if at + 1 < len(batches) else None

    return chain.from_iterable(exports.read_lazily(read))


def expire(months: int, most: int) -> int:
    """Turn some files that are older than this into stubs, and return how many.

    A file stays for as long as its thread is unresolved.
    """
    sql = f"""
        WITH expired AS (
            UPDATE attachments SET missing = 'expired' WHERE id = ANY (ARRAY(
                SELECT id FROM attachments a
                WHERE missing IS NULL AND stored_at < now() - make_interval(months => :months)
                  AND (SELECT status FROM threads WHERE id = (
                       SELECT {main_thread_of("l.thread_id")} FROM lines l
                       WHERE l.event_id = a.event_id
                  )) IS DISTINCT FROM 'open'
                ORDER BY stored_at LIMIT :most FOR NO KEY UPDATE SKIP LOCKED
            )) RETURNING id
        ), emptied AS (
            DELETE FROM attachment_chunks WHERE attachment_id = ANY (ARRAY(SELECT id FROM expired))
        ) SELECT count(*) FROM expired
    """
    return int(query.value(sql, months=months, most=most))
