"""What HubSpot is to hold after an event.

It is read when the write is made, not when it was queued, so an old retry sets nothing back.
"""

from typing import Any, NamedTuple

from sqlalchemy import select

from models import Line, Order, Thread, db, query
from providers.hubspot import Deal, Stage, Ticket
from services import order_links, order_stories, persons
from services.money import rounded, spelled
from tenants.scope import current_tenant

MAX_LINES = 200
MAX_CHARACTERS = 20_000
"""HubSpot takes more, but echoes it, and its answer must fit `outbound.MAX_REPLY_BYTES`."""

_STAGES: dict[str, Stage] = {"pending": "open", "paid": "won", "delivered": "won"}


class Records(NamedTuple):
    contact: str
    deal: Deal | None
    ticket: Ticket | None


def of(data: dict[str, Any]) -> Records | None:
    """`data` is that of an outbox row. None if there is nothing that HubSpot may hear."""
    if persons.is_anonymous(data.get("contact") or ""):
        return None
    # A line without a phrase is what a person wrote. Private notes are not lines.
    spoken = (
        select(Line.thread_id).filter_by(event_id=data["event_id"]).where(Line.phrase.is_(None))
    )
    its_thread = select(Thread).where(
        Thread.id == data["ticket"] if "ticket" in data else Thread.id.in_(spoken)
    )
    thread = db.session.scalar(its_thread.execution_options(populate_existing=True))
    if thread and not thread.is_for_agents:
        return None
    ticket = _ticket(thread) if thread else None
    order_id = thread.order_id if thread else data.get("order")
    if story := order_stories.of(order_id) if order_id else None:
        goods = ", ".join(f"{line.quantity} × {line.name}" for line in story.lines)
        return Records(story.customer.email, _deal(story.order, goods), ticket)
    contact = thread.contact if thread else data.get("contact")
    return Records(contact, None, ticket) if contact else None


def _deal(order: Order, goods: str) -> Deal:
    stage = _STAGES.get(order.status, "lost")
    given_back = f" Given back: {spelled(order.returned)}." if order.returned else ""
    return Deal(
        order_id=order.id,
        name=f"Order {order_links.number(order.id)}: {goods}"[:200],
        description=f"Status: {order.status}. Total: {spelled(order.total)}.{given_back}",
        amount=rounded(order.total - order.returned if stage == "won" else order.total),
        currency=current_tenant().currency,
        stage=stage,
        placed_at=order.created_at,
    )


def _ticket(thread: Thread) -> Ticket:
    newest_first = query.rows(
        """
        SELECT l.text, to_char(l.written_at AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI') AS time,
               coalesce(l.author, CASE m.direction WHEN 'out' THEN 'auto-reply' END, :contact)
               AS writer
        FROM lines l LEFT JOIN messages m ON m.id = l.message_id
        WHERE l.thread_id = :id AND l.phrase IS NULL ORDER BY l.seq DESC LIMIT :most
        """,
        id=thread.id,
        contact=thread.contact,
        most=MAX_LINES,
    )
    transcript = "\n\n".join(
        f"{it.time} UTC, {it.writer}:\n{it.text}" for it in reversed(newest_first)
    )
    if thread.order_id:
        subject = f"Order {order_links.number(thread.order_id)}: message from {thread.contact}"
    else:
        subject = f"{'SMS' if thread.number else 'Message'} from {thread.contact}"
    stage: Stage = "open" if thread.status == "open" and thread.waiting_since else "closed"
    return Ticket(thread.id, subject, transcript[-MAX_CHARACTERS:], stage)
