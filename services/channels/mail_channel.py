"""Puts mail into its thread, acknowledges a first message, and answers threads by mail."""

from typing import Any

from models import Thread, query
from providers.facts import MessageFact
from services.channels import mail_masking, mail_threading, received_mails
from services.channels.channel import Channel
from services.channels.received_mails import Headers, Words
from services.common import shop_settings
from services.common.i18n import _, use_locale
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.events import mail_queue
from services.events.outcome import Outcome
from services.inbox import lost_answers, thread_keys
from services.inbox.inbox_lines import Incoming
from services.orders import order_store

DAILY_CAP_PER_CONTACT = 3
"""No check tells every robot from a person, so this ends any loop of acknowledgements."""


class MailChannel(Channel):
    name = "mail"
    title = "Message"
    takes_files = True

    def place(self, outcome: Outcome, fact: MessageFact) -> Incoming | None:
        headers, words = Headers.of(fact), received_mails.words_of(outcome.event_id)
        if words is None:
            outcome.ignore("It is our own mail." if headers.is_our_own else "It has been erased.")
            return None
        mail_threading.wait_for_earlier_mail(outcome.event_id)
        ours = mail_threading.our_mail(headers.references)
        order = order_store.lock(ours.order_id) if ours and ours.order_id else None
        thread_id = mail_threading.thread_of(fact.sender, headers.message_id, headers.references)
        thread = _thread(thread_id, ours)
        order_id = order.id if order else thread.order_id if thread else None
        codes = mail_masking.codes_of(order_id, words.text + words.quote)
        words = Words(*(mail_masking.masked(text, codes) for text in words))
        received_mails.keep_only(outcome.event_id, words.quote)
        if ours and headers.has_bounced:
            _mark_failed(outcome, ours, words.text)
            if not (thread or order):
                return None
        contact = order.wallet.email if order and not thread else fact.sender
        # Answers go out under the subject, so neither a robot nor a third party may set it.
        is_contacts = fact.sender == (thread.contact if thread else contact)
        names_it = not (thread or order) or (is_contacts and not headers.is_automatic)
        return Incoming(
            self.name,
            ours.recipient if ours and headers.has_bounced else contact,
            _text(headers, words, is_ours=bool(ours)),
            thread_id=thread.id if thread else None,
            customer_id=order.wallet.id if order and not thread else None,
            order_id=order.id if order and not thread else None,
            connection=headers.mailbox,
            subject=words.subject if words.subject and names_it else None,
            automatic=headers.is_automatic,
            sender=fact.sender,
        )

    def after_line(self, outcome: Outcome, fact: MessageFact) -> None:
        headers, thread_id = Headers.of(fact), outcome.thread_id
        assert thread_id
        mail_threading.remember(thread_id, fact.sender, headers.message_id, headers.references)
        if headers.has_bounced:
            if (ours := mail_threading.our_mail(headers.references)) and ours.kind == "answer":
                lost_answers.follow_mail(ours.cause, "failed")
        elif not (headers.is_automatic or headers.wants_no_reply or headers.unread):
            _acknowledge(outcome, thread_id, fact.sender)

    def obstacle(self, thread: Thread) -> str | None:
        """Return why the thread cannot be answered, or None.

        A missing mail server is no reason, since the order's page shows the answer.
        """
        return None if thread.contact else _("This mail names no address to answer.")

    def queue_answer(self, event_id: str, thread: Thread, text: str) -> None:
        if why := self.obstacle(thread):
            raise Conflict(why)
        mail_id = mail_queue.queue_in_thread("answer", event_id, thread.id)
        thread_keys.add(thread.id, self.name, mail_id)

    def after_answer(self, event_id: str, thread: Thread) -> None:
        if not mail_queue.has_server():
            lost_answers.follow_mail(event_id, "kept")  # Tell the agent while they are looking.


def _thread(thread_id: str | None, ours: Any) -> Any:
    """Return the thread that a key has named, or else that of our mail's order."""
    if thread_id:
        return query.first("SELECT id, order_id, contact FROM threads WHERE id = :id", id=thread_id)
    sql = "SELECT id, order_id, contact FROM threads WHERE order_id = :id"
    return query.first(sql, id=ours.order_id) if ours and ours.order_id else None


def _text(headers: Headers, words: Words, *, is_ours: bool) -> str:
    """Return the line's text. What we must say in the sender's place is in the shop's language."""
    if not (headers.unread or (headers.has_bounced and is_ours)):
        return words.text
    with use_locale(shop_settings.current().language):
        if headers.unread == "too_large":
            return _("[This mail is larger than 25 MB, so its text and files were not taken in.]")
        if headers.unread:
            return _("[This mail could not be read.]")
        return " ".join([_("Our mail came back undelivered."), words.text]).strip()


def _mark_failed(outcome: Outcome, mail: Any, reason: str) -> None:
    query.run(
        """
        UPDATE mails SET status = 'failed', last_error = :why, sent_at = coalesce(sent_at, now())
        WHERE id = :id
        """,
        id=mail.id,
        why=reason or "It came back undelivered.",
    )
    outcome.notes.append(Phrase("Our mail to %(email)s came back.", email=mail.recipient))


def _acknowledge(outcome: Outcome, thread_id: str, sender: str) -> None:
    """Tell the sender that their mail has arrived, if it is the first word in their thread."""
    is_first = query.value(
        """
        SELECT channel = 'mail' AND contact = :sender AND NOT EXISTS (
            SELECT FROM lines
            WHERE thread_id = :id AND event_id <> :event_id AND phrase IS NULL AND NOT automatic
        ) FROM threads WHERE id = :id
        """,
        id=thread_id,
        sender=sender,
        event_id=outcome.event_id,
    )
    if not (is_first and mail_queue.has_server()):
        return
    query.lock_name(f"acknowledging {sender}")
    sent_today = query.value(
        """
        SELECT count(*) FROM mails WHERE recipient = :sender AND kind = 'acknowledgement'
           AND created_at > now() - interval '24 hours'
        """,
        sender=sender,
    )
    if sent_today < DAILY_CAP_PER_CONTACT:
        mail_id = mail_queue.queue_in_thread("acknowledgement", outcome.event_id, thread_id)
        thread_keys.add(thread_id, "mail", mail_id)
    else:
        outcome.notes.append(Phrase("No acknowledgement: this sender has had enough for a day."))
