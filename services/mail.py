"""Queueing mail, in the transaction of its cause. One cause, one mail."""

from typing import Literal

from models import Mail, Thread, db, query
from models.base import new_id
from services.doorbell import ring_after_commit
from services.words import current_language
from tenants.scope import current_vault

Kind = Literal["join", "invitation", "reset", "orders", "test"]


def queue(kind: Kind, recipient: str, link: str | None = None) -> None:
    """In the language being spoken."""
    mail_id = new_id("mail")
    query.run(
        """
        INSERT INTO mails (id, cause, kind, recipient, language, sealed_link)
        VALUES (:id, :id, :kind, :recipient, :language, :link)
        """,
        id=mail_id,
        kind=kind,
        recipient=recipient,
        language=current_language(),
        link=link and current_vault().seal(link, "link"),
    )
    ring_after_commit("dispatch")


def queue_about_order(
    kind: Literal["codes", "cancelled"], event_id: str, order_id: str, *, on_request: bool = False
) -> None:
    """To the order's own address, and to no other. The row holds no code."""
    query.run(
        """
        INSERT INTO mails (id, cause, kind, recipient, language, order_id)
        SELECT :id, :event_id, :kind, c.email, o.language, o.id
        FROM orders o JOIN customers c ON c.id = o.customer_id
        WHERE o.id = :order_id AND (o.mails_codes OR :on_request)
        ON CONFLICT DO NOTHING
        """,
        id=new_id("mail"),
        kind=kind,
        event_id=event_id,
        order_id=order_id,
        on_request=on_request,
    )
    ring_after_commit("dispatch")


def queue_answer(event_id: str, thread: Thread) -> None:
    """Its text is the line of that event."""
    db.session.add(
        Mail(
            id=new_id("mail"),
            cause=event_id,
            kind="answer",
            recipient=thread.contact,
            language=thread.language,
            order_id=thread.order_id,
        )
    )
    ring_after_commit("dispatch")
