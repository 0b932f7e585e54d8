"""Fetches the files of inbound WhatsApp messages, whose lines do not wait for them. It commits."""

import mimetypes
from typing import Any

import structlog
from sqlalchemy import Row

from models import db, query
from providers.adapter import CallFailed
from providers.whatsapp.adapter import MediaGone, WhatsApp
from services.common import outbound, retries
from services.inbox import attachments, thread_news
from services.provider_calls import whatsapp_sending
from tenants.log_context import bind_event_id

log = structlog.get_logger()


def fetch_next() -> bool:
    """Fetch the file that has been due longest, and return whether one was due."""
    columns = "id, tries, now() - created_at AS age"
    claimed = retries.claim("whatsapp_downloads", "true", columns, outbound.FILE_LEASE)
    return retries.perform(claimed, _fetch)


def _fetch(download: Row[*tuple[Any, ...]]) -> None:
    bind_event_id(download.id)
    sql = "SELECT connection, fact -> 'detail' FROM events WHERE id = :id"
    [(connection, detail)] = query.rows(sql, id=download.id)
    if detail:  # Otherwise its sender has been anonymised.
        whatsapp, name = whatsapp_sending.adapter(connection), _name(detail)
        db.session.commit()
        try:
            file = _file(whatsapp, detail["media"]["id"], name)
        except CallFailed as error:
            log.warning("a WhatsApp file was not fetched", error=str(error), tries=download.tries)
            if download.age < retries.DELIVERY_PATIENCE and not isinstance(error, MediaGone):
                query.run(
                    "UPDATE whatsapp_downloads SET due_at = now() + :wait WHERE id = :id",
                    id=download.id,
                    wait=retries.backoff().after(download.tries),
                )
                return
            file = attachments.Stub(name, 0, "unavailable")
        attachments.store(download.id, [file])
        thread_news.renew_ticket(f"system:file:{download.id}", "whatsapp.fetched", download.id)
    query.run("DELETE FROM whatsapp_downloads WHERE id = :id", id=download.id)


def _name(detail: dict[str, Any]) -> str:
    """Return a document's name, or make one up for a picture, a video or a voice message."""
    media_type = detail["media"]["type"].partition(";")[0]
    suffix = ".ogg" if media_type == "audio/ogg" else mimetypes.guess_extension(media_type)
    return str(detail["media"]["name"] or detail["kind"] + (suffix or ""))


def _file(whatsapp: WhatsApp, media_id: str, name: str) -> attachments.File | attachments.Stub:
    call = outbound.for_a_file(attachments.MAX_BYTES + 1)
    media = whatsapp.find_media(media_id, call)
    if media.file_size > attachments.MAX_BYTES:
        return attachments.Stub(name, media.file_size, "too_large")
    reply = whatsapp.download(media, call)
    if reply.is_cut:
        return attachments.Stub(name, 0, "too_large")
    return attachments.File(name, reply.body)
