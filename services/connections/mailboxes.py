"""Keeps the row of each `mail` connection."""

from sqlalchemy import select

from models import db, query
from models.mailboxes import Mailbox
from providers.adapter import Adapter
from providers.mail.adapter import Mail
from services.common.job_queue import wake_after_commit
from services.events.event_store import digest


def after_new_settings(connection: str, settings: Adapter) -> None:
    """Poll a mailbox with its new settings at once. Another folder is read as a new one is."""
    if not isinstance(settings, Mail):
        return
    query.run(
        """
        INSERT INTO mailboxes AS m (id, address, source, due_at)
        VALUES (:id, :address, :source, CASE WHEN :is_polled THEN now() END)
        ON CONFLICT (tenant_id, id) DO UPDATE
        SET address = excluded.address, source = excluded.source, due_at = excluded.due_at,
            tries = 0, sealed_tokens = CASE WHEN :has_oauth THEN m.sealed_tokens END,
            uid_validity = CASE m.source WHEN excluded.source THEN m.uid_validity END,
            polled_at = CASE m.source WHEN excluded.source THEN m.polled_at END
        """,
        id=connection,
        address=settings.address,
        source=source_of(settings),
        is_polled=bool(settings.imap_host),
        has_oauth=bool(settings.token_url),
    )
    sql = "UPDATE connections SET poll_error = NULL, poll_failing_since = NULL WHERE name = :name"
    query.run(sql, name=connection)
    wake_after_commit("dispatch")


def source_of(settings: Mail) -> str:
    """Return the name of the folder that these settings lead to."""
    return digest([settings.imap_host, settings.login, settings.folder])


def find(connection: str | None = None) -> Mailbox | None:
    """Return this connection's mailbox, or else the shop's first."""
    wanted = select(Mailbox).order_by(Mailbox.id != (connection or ""), Mailbox.created_at)
    return db.session.scalar(wanted.limit(1).execution_options(populate_existing=True))
