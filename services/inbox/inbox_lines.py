"""Writes threads and their lines. Each line carries the id of its event, as the debit does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from models import bulk, query
from models.base import new_id
from services.common import phrases
from services.common.i18n import current_language
from services.events.outcome import LockedOrder, Outcome, ReceivedSms
from services.inbox import thread_keys, thread_words
from services.orders.order_payment import reason_for_attention


@dataclass(frozen=True)
class Incoming:
    """An inbound message, and the thread that it belongs to.

    That is the thread which has `key`, or else `thread_id`, or else a new one.
    """

    channel: str
    contact: str
    text: str
    key: str | None = None
    thread_id: str | None = None
    customer_id: str | None = None
    order_id: str | None = None
    """The order of a new thread. It must be locked, and have no thread yet."""
    number: str | None = None
    connection: str | None = None
    subject: str | None = None
    message_id: str | None = None
    automatic: bool = False
    """Whether a robot sent it. Then it reopens nothing, and waits for no answer."""
    sender: str | None = None
    """Who sent it, if that may be someone other than `contact`."""


@dataclass(frozen=True)
class _LineKind:
    """A kind of line, with the statement that writes it and updates its thread.

    Only the lines of orders' threads are written several at once.
    """

    statement: bulk.Statement
    in_main: str
    """The assignments that pass the line's effect on, if its thread was merged into another."""

    def __call__(self, lines: Sequence[tuple[Outcome, bulk.Values]]) -> None:
        threads = {row.event_id: row for row in self.statement([values for _, values in lines])}
        for outcome, _ in lines:
            thread = threads.get(outcome.event_id)
            outcome.thread_id = thread.id if thread else None
            if thread and thread.merged_into:
                resolve(thread.id)
                sql = f"UPDATE threads t SET {self.in_main} WHERE id = :id"
                query.run(sql, id=thread.merged_into)


_JOIN_ONE = "JOIN touched t ON (g.order_id = t.order_id) IS NOT false"
# No nested loop can make a full join, and one would take a batch's size squared.
_JOIN_BY_ORDER = "FULL JOIN touched t ON g.order_id = t.order_id"


def _with_a_line(thread: str, in_main: str, before: str = "", join: str = _JOIN_ONE) -> _LineKind:
    """Extend SQL that writes a thread so that it also inserts the line and indexes its words.

    It is all one statement, since it is part of every sale.
    """
    columns = """
        id text, event_id text, text text, phrase jsonb, words text[], author text, message_id text,
        contact text, customer_id text, order_id text, number text, language text, thread_id text,
        channel text, key text, connection text, subject text, automatic boolean, sender text
    """
    sql = f"""
        WITH {before} touched AS (
            {thread} RETURNING t.id, t.seq, t.order_id, t.contact, t.merged_into
        ), thread AS (
            SELECT t.id, t.seq, t.merged_into, g.event_id, message_id, author, text, phrase, words,
                   automatic IS TRUE AS automatic, nullif(sender, t.contact) AS sender
            FROM given g {join}
        ), indexed AS ({thread_words.INSERT_WORDS}), written AS (
            INSERT INTO lines (
                event_id, thread_id, message_id, author, text, phrase, automatic, sender
            ) SELECT event_id, id, message_id, author, text, phrase, automatic, sender FROM thread
        ) SELECT event_id, id, merged_into FROM thread
    """
    return _LineKind(bulk.Statement(columns, sql), in_main)


_NEEDS_ATTENTION = """
    status = 'open', snoozed_until = NULL, unread = t.unread + 1, calls = t.calls + 1,
    last_line_at = clock_timestamp(), waiting_since = least(t.waiting_since, clock_timestamp())
"""
_REOPENED = f"{_NEEDS_ATTENTION}, asked = true"
_TOUCHED = "last_line_at = clock_timestamp()"
# A snoozed thread that is answered begins to wait again when its snooze ends.
_ANSWERED = f"{_TOUCHED}, waiting_since = CASE WHEN snoozed_until > now() THEN snoozed_until END"

_ORDER_PROBLEM_LINE = _with_a_line(
    f"""
    INSERT INTO threads AS t (
        id, event_id, status, unread, waiting_since, contact, customer_id, order_id
    ) SELECT id, event_id, 'open', 1, clock_timestamp(), contact, customer_id, order_id FROM given
    ON CONFLICT (tenant_id, order_id) WHERE order_id IS NOT NULL DO UPDATE SET {_NEEDS_ATTENTION}
""",
    _REOPENED,
    join=_JOIN_BY_ORDER,
)
_ORDER_THREAD_LINE = _with_a_line(
    """
    INSERT INTO threads AS t (id, event_id, status, contact, customer_id, order_id)
    SELECT id, event_id, 'resolved', contact, customer_id, order_id FROM given
    ON CONFLICT (tenant_id, order_id) WHERE order_id IS NOT NULL
    DO UPDATE SET status = CASE WHEN t.asked THEN 'open' ELSE 'resolved' END,
                  unread = CASE WHEN t.asked THEN t.unread ELSE 0 END,
                  waiting_since = CASE WHEN t.asked THEN t.waiting_since END,
                  snoozed_until = CASE WHEN t.asked THEN t.snoozed_until END,
                  last_line_at = clock_timestamp()
""",
    _TOUCHED,
    join=_JOIN_BY_ORDER,
)
_QUESTION_LINE = _with_a_line(
    f"""
    INSERT INTO threads AS t (
        id, event_id, status, unread, waiting_since, asked, contact, customer_id, order_id, language
    ) SELECT
        id, event_id, 'open', 1, clock_timestamp(), true, contact, customer_id, order_id, language
    FROM given
    ON CONFLICT (tenant_id, order_id) WHERE order_id IS NOT NULL
    DO UPDATE SET {_REOPENED}, language = excluded.language
""",
    _REOPENED,
)
# Of two first messages at once, the second waits for the key, and then finds its thread.
_KEYED = """
    keyed AS (
        INSERT INTO thread_keys AS k (channel, key, thread_id)
        SELECT channel, key, id FROM given WHERE key IS NOT NULL
        ON CONFLICT (tenant_id, channel, key) DO UPDATE SET thread_id = k.thread_id
        RETURNING thread_id
    ),
"""
_INCOMING = """
    INSERT INTO threads AS t (
        id, event_id, status, unread, waiting_since, asked,
        channel, connection, subject, contact, customer_id, order_id, number
    ) SELECT coalesce((SELECT thread_id FROM keyed), id), event_id, 'open', 1,
             CASE WHEN NOT automatic THEN clock_timestamp() END, NOT automatic,
             channel, connection, subject, contact, customer_id, order_id, number
    FROM given ON CONFLICT (tenant_id, id) DO UPDATE SET
"""
_INCOMING_LINE = _with_a_line(
    f"""{_INCOMING} {_REOPENED},
    subject = coalesce(t.subject, excluded.subject),
    connection = CASE t.channel WHEN excluded.channel THEN excluded.connection ELSE t.connection END
    """,
    _REOPENED,
    before=_KEYED,
)
_ROBOTS_LINE = _with_a_line(f"{_INCOMING} {_TOUCHED}", _TOUCHED, before=_KEYED)
_ANSWER_LINE, _REOPENING_LINE, _QUIET_LINE = (
    _with_a_line(f"UPDATE threads t SET {effect} FROM given g WHERE t.id = g.thread_id", effect)
    for effect in (_ANSWERED, _REOPENED, _TOUCHED)
)


def _write(kind: _LineKind, outcome: Outcome, text: str, searchable: str, **values: Any) -> None:
    """Write a line, or defer it to the batch if it is an order's.

    The outcome's `thread_id` is set only when the line is written.
    """
    line: dict[str, Any] = {"id": new_id("thr"), "event_id": outcome.event_id, "text": text}
    line |= {"words": thread_words.split(searchable), **values}
    if order_id := values.get("order_id"):
        bulk.defer(kind, (outcome, line), key=order_id)
    else:
        kind([(outcome, line)])


def lines_for(outcomes: Sequence[Outcome]) -> list[Callable[[], None]]:
    """Return the writes of one subject's lines. They read nothing, so they can be batched.

    Each message has a line, and so has each change to an order that money has touched.
    """
    writes: list[Callable[[], None]] = []
    for outcome in outcomes:
        order = outcome.order
        if outcome.write_line:
            writes.append(outcome.write_line)
        elif outcome.sms:
            writes.append(partial(_write_sms_line, outcome, outcome.sms))
        elif order and _is_about_money(outcome, order):
            # What finance has put in the wallet on purpose is nothing for an agent to look into.
            need = None if outcome.type == "order.refunded" else reason_for_attention(order)
            if need and outcome is outcomes[-1]:
                outcome.notes.append(need)
            writes.append(partial(_write_order_thread_line, outcome, order, need))
    return writes


def _is_about_money(outcome: Outcome, order: LockedOrder) -> bool:
    is_touched = bool(outcome.ledger_ids or order.paid or order.transaction_id)
    return is_touched and outcome.type != "order.readdressed"


def _write_order_thread_line(outcome: Outcome, order: LockedOrder, need: str | None) -> None:
    _write(
        _ORDER_PROBLEM_LINE if need else _ORDER_THREAD_LINE,
        outcome,
        outcome.summary,
        " ".join([order.wallet.email, *(order_line.name for order_line in order.lines)]),
        contact=order.wallet.email,
        customer_id=order.wallet.id,
        order_id=order.id,
        phrase=phrases.to_json(outcome.notes),
    )


def _write_sms_line(outcome: Outcome, sms: ReceivedSms) -> None:
    owner_id = outcome.wallet.id if outcome.wallet else None
    incoming = Incoming(
        "sms",
        sms.sender,
        sms.text,
        key=thread_keys.of_sms(sms.number, owner_id, sms.sender),
        customer_id=owner_id,
        number=sms.number,
        message_id=sms.id,
    )
    write_incoming(outcome, incoming)


def write_incoming(outcome: Outcome, incoming: Incoming) -> None:
    """Write an inbound message of any channel as the event's line, in its thread."""
    is_a_customers = incoming.channel == "sms" and incoming.customer_id
    _write(
        _ROBOTS_LINE if incoming.automatic else _INCOMING_LINE,
        outcome,
        searchable=""
        if is_a_customers
        else f"{incoming.contact} {incoming.subject or ''} {incoming.text}",
        id=incoming.thread_id or new_id("thr"),
        **vars(incoming) | {"sender": incoming.sender or incoming.contact},
    )


def write_question(
    outcome: Outcome, text: str, contact: str, customer_id: str | None, order_id: str | None
) -> None:
    """Write a person's message to support in their order's thread, or else in a new one."""
    _write(
        _QUESTION_LINE,
        outcome,
        text,
        f"{contact} {text}",
        contact=contact,
        customer_id=customer_id,
        order_id=order_id,
        language=current_language(),
    )


def write_answer(
    outcome: Outcome, thread_id: str, author: str | None, text: str, message_id: str | None = None
) -> None:
    """Write an answer in a thread.

    An auto-reply has no author, and leaves the contact waiting for a person.
    """
    _write(
        _ANSWER_LINE if author else _QUIET_LINE,
        outcome,
        text,
        text if author else "",
        thread_id=thread_id,
        author=author,
        message_id=message_id,
    )


def write_remark(outcome: Outcome, thread_id: str) -> None:
    """Write what the event did, and leave the thread as it stands."""
    phrase = phrases.to_json(outcome.notes)
    _write(_QUIET_LINE, outcome, outcome.summary, "", thread_id=thread_id, phrase=phrase)


def write_and_reopen(outcome: Outcome, thread_id: str) -> None:
    """Write what the event did, and put the thread in the queue until a person resolves it."""
    phrase = phrases.to_json(outcome.notes)
    _write(_REOPENING_LINE, outcome, outcome.summary, "", thread_id=thread_id, phrase=phrase)


def resolve(thread_id: str) -> None:
    """Mark the thread as resolved, which takes it out of the queue."""
    query.run(
        """
        UPDATE threads SET status = 'resolved', asked = false, unread = 0, waiting_since = NULL,
                           snoozed_until = NULL, handed_at = NULL
        WHERE id = :id
        """,
        id=thread_id,
    )
