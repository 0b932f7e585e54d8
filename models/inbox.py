"""Defines the inbox's tables: threads, their lines, notes and tags, and canned replies."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import CheckConstraint, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from models.base import (
    Count,
    Now,
    Serial,
    TenantTable,
    belongs_to_tenant,
    index,
    key,
    one_of,
    refers,
)

# Queries repeat these to the letter, or PostgreSQL would not use the indexes that have them.
FOR_AGENTS = "(channel <> 'sms' OR customer_id IS NULL)"
UNRESOLVED = f"status = 'open' AND {FOR_AGENTS}"
IN_THE_QUEUE = f"{UNRESOLVED} AND (snoozed_until IS NULL OR snoozed_until <= now())"
LAST_ACTIVITY = "GREATEST(last_line_at, snoozed_until, handed_at)"
BEGUN_BY_PEOPLE = "(order_id IS NULL OR asked)"


def main_thread_of(thread_id: str) -> str:
    """Return SQL for the id of the thread that this one was merged into, or else for its own."""
    return f"(SELECT coalesce(own.merged_into, own.id) FROM threads own WHERE own.id = {thread_id})"


def threads_under(thread_id: str) -> str:
    """Return SQL for an array of the ids of a thread and of those that were merged into it."""
    merged = f"SELECT m.id FROM threads m WHERE m.merged_into = {thread_id}"
    return f"ARRAY(SELECT CAST({thread_id} AS text) UNION ALL {merged})"


def threads_merged_with(thread_id: str) -> str:
    """Return SQL for an array of the ids of a thread and of all that share its main thread."""
    return threads_under(main_thread_of(thread_id))


class Thread(TenantTable):
    """A conversation with one contact. Its channel finds it by a key, or by its order."""

    __tablename__ = "threads"
    __table_args__ = (
        key("id"),
        index("one_thread_per_event", "event_id", unique=True),
        index("one_thread_per_order", "order_id", where="order_id IS NOT NULL", unique=True),
        one_of("channel", "mail", "sms", "whatsapp"),
        one_of("status", "open", "resolved"),
        CheckConstraint("order_id IS NULL OR number IS NULL", name="not_both_order_and_number"),
        refers("events", event_id="id"),
        refers("orders", order_id="id"),
        refers("customers", customer_id="id"),
        refers("customers", linked_customer_id="id"),
        refers("connections", connection="name"),
        refers("threads", merged_into="id"),
        CheckConstraint("merged_into <> id", name="not_merged_into_itself"),
        index("threads_merged", "merged_into", where="merged_into IS NOT NULL"),
        index("threads_begun_by_people", "contact", "last_line_at", where=BEGUN_BY_PEOPLE),
        index("threads_in_order", "seq", unique=True),
        index("threads_of_contact", "contact"),
        index("threads_linked", "linked_customer_id", where="linked_customer_id IS NOT NULL"),
        index("threads_by_wait", "waiting_since", "last_line_at", where=UNRESOLVED),
        index("threads_of_assignee", "assignee", "waiting_since", "last_line_at", where=UNRESOLVED),
        Index(
            "threads_stirred",
            "tenant_id",
            "assignee",
            text(LAST_ACTIVITY),
            postgresql_where=UNRESOLVED,
        ),
        index("threads_changed", "changed_at", where="changed_at IS NOT NULL"),
        index("threads_snoozed", "snoozed_until", where="snoozed_until IS NOT NULL"),
        index("threads_resolved", "last_line_at", where=f"status = 'resolved' AND {FOR_AGENTS}"),
        index(
            "threads_resolved_by",
            "assignee",
            "last_line_at",
            where="status = 'resolved' AND assignee IS NOT NULL",
        ),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    event_id: Mapped[str]
    """The event that opened it."""
    status: Mapped[str]
    """`open` puts it in the agents' queue, except while it is snoozed."""
    channel: Mapped[str] = mapped_column(server_default="mail")
    """How it is answered. For an order's thread and the contact form, that is by mail."""
    connection: Mapped[str | None]
    """The mailbox or WhatsApp number by which the contact last wrote."""
    subject: Mapped[str | None]
    contact: Mapped[str]
    customer_id: Mapped[str | None]
    """The customer. In an SMS thread it is the number's owner, and agents do not handle it."""
    order_id: Mapped[str | None]
    number: Mapped[str | None]
    """The number of ours to which the contact writes."""
    asked: Mapped[bool] = mapped_column(server_default="false")
    """Whether the buyer wrote or an agent took it up. Only a person can then resolve it."""
    language: Mapped[str | None]
    """The language in which the buyer last wrote."""
    last_line_at: Mapped[Now]
    waiting_since: Mapped[datetime | None]
    """When it began to wait for a person's answer. None once it has one."""
    snoozed_until: Mapped[datetime | None]
    """The end of a snooze. It is only compared with the clock, so no job has to end it."""
    unread: Mapped[Count]
    """The unread count for someone who never opened it: the lines that needed a person since it was
    last resolved.
    """
    calls: Mapped[Count]
    """The number of all such lines. It never falls, so a reader's position in it stays valid."""
    assignee: Mapped[str | None]
    """The address of a member of staff."""
    handed_at: Mapped[datetime | None]
    """When someone else gave it to its assignee, or to nobody."""
    linked_customer_id: Mapped[str | None]
    """The customer that an agent linked this SMS sender to. It gives that customer no access."""
    merged_into: Mapped[str | None]
    """The main thread, which stands in the queue for this one. This one then stays resolved."""
    changed_at: Mapped[datetime | None]
    """When it last changed while it was unresolved, or was resolved. A trigger sets it."""

    @property
    def main_id(self) -> str:
        return self.merged_into or self.id

    @property
    def is_for_agents(self) -> bool:
        return not (self.channel == "sms" and self.customer_id)

    @property
    def is_by_mail(self) -> bool:
        """Tell whether the contact is an e-mail address, by which customers are known."""
        return self.channel == "mail"

    @property
    def state(self) -> str:
        is_snoozed = self.snoozed_until and self.snoozed_until > datetime.now(UTC)
        return "snoozed" if is_snoozed else self.status


class ThreadKey(TenantTable):
    """A channel's own name for a conversation. A thread may have several, of any channels."""

    __tablename__ = "thread_keys"
    __table_args__ = (
        key("channel", "key", name="one_thread_per_key"),
        refers("threads", thread_id="id"),
        index("keys_of_thread", "thread_id"),
    )

    channel: Mapped[str]
    key: Mapped[str]
    thread_id: Mapped[str]


class InboxLine(TenantTable):
    __tablename__ = "lines"
    __table_args__ = (
        key("event_id", name="one_line_per_event"),
        index("one_line_per_message", "message_id", where="message_id IS NOT NULL", unique=True),
        refers("events", event_id="id"),
        refers("threads", thread_id="id"),
        refers("messages", message_id="id"),
        index("lines_of_thread", "thread_id", "seq"),
        index("lines_by_people", "written_at", where="phrase IS NULL"),
    )

    event_id: Mapped[str]
    seq: Mapped[Serial]
    thread_id: Mapped[str]
    message_id: Mapped[str | None]
    author: Mapped[str | None]
    """The member of staff whose answer it is."""
    text: Mapped[str]
    phrase: Mapped[dict[str, Any] | None]
    """The text as a stored phrase, for translation. None if a person wrote it."""
    automatic: Mapped[bool] = mapped_column(server_default="false")
    """Whether a robot sent it to us, as an out-of-office reply is sent."""
    sender: Mapped[str | None]
    """Who sent it to us, if that was not the thread's contact."""
    written_at: Mapped[Now]


class Note(TenantTable):
    """A note for staff alone. It is not a line, so nothing that shows or sends lines leaks it."""

    __tablename__ = "notes"
    __table_args__ = (
        key("event_id"),
        refers("events", event_id="id"),
        refers("threads", thread_id="id"),
        index("notes_of_thread", "thread_id", "written_at"),
    )

    event_id: Mapped[str]
    thread_id: Mapped[str]
    author: Mapped[str]
    text: Mapped[str]
    written_at: Mapped[Now]


class ThreadRead(TenantTable):
    """The state of a thread when a member of staff last had it on screen."""

    __tablename__ = "thread_reads"
    __table_args__ = (
        key("reader", "thread_id"),
        refers("threads", thread_id="id"),
        index("reads_by_time", "reader", "read_at"),
    )

    reader: Mapped[str]
    """The address of the member of staff."""
    thread_id: Mapped[str]
    calls: Mapped[int]
    read_at: Mapped[Now]


class ThreadTag(TenantTable):
    __tablename__ = "thread_tags"
    __table_args__ = (
        key("thread_id", "tag"),
        refers("threads", thread_id="id"),
        index("threads_of_tag", "tag", "thread_id"),
    )

    thread_id: Mapped[str]
    tag: Mapped[str]


class ThreadWord(TenantTable):
    """A word in the search index. Under row-level security `<` uses an index, but not `@@` or
    `LIKE`.
    """

    __tablename__ = "thread_words"
    __table_args__ = (
        key("word", "thread_seq"),
        refers("threads", thread_seq="seq"),
        index("words_of_thread", "thread_seq", "word"),
    )

    word: Mapped[str]
    thread_seq: Mapped[int]


class CannedReply(TenantTable):
    __tablename__ = "canned_replies"
    __table_args__ = (
        key("id"),
        belongs_to_tenant(),
        index("one_reply_per_title", "title", unique=True),
    )

    id: Mapped[str]
    title: Mapped[str]
    text: Mapped[str]
