"""Answers SMS to the tenant's own numbers automatically, and decides when not to.

No check tells every robot from a person. So the cooldown and the caps end whatever loop gets past
the checks.
"""

import re
from datetime import datetime, timedelta

from models import query
from services.common import shop_settings
from services.common.refusals import Refusal
from services.events import event_store
from services.events.outcome import Outcome, ReceivedSms
from services.inbox import inbox_lines
from services.sms import keywords, reply_rules, sms_queue, sms_quotes

DAILY_CAP_PER_CONTACT = 5
DAILY_CAP = 1000

_AUTOMATED_TEXT = re.compile(
    r"\b(auto ?(reply|respon)|automat(ed|ic) (message|reply|response)|do not reply|no ?reply"
    r"|out of (the )?office|not receiving notifications"
    r"|otomatik (mesaj|yanit|cevap|olarak)|yanitlamayin|cevaplamayin"
    r"|(odpowiedz|wiadomosc) automatyczna|automatyczna (odpowiedz|wiadomosc)"
    r"|(wygenerowan|wyslan)\w* automatycznie|nie odpowiada[cj]\b)"
)


def answer(outcome: Outcome) -> None:
    """Queue at most one reply, as an event whose id is made of the inbound one's."""
    sms, thread_id = outcome.sms, outcome.thread_id
    if not (sms and thread_id and sms.number_is_ours) or outcome.wallet:
        return
    said = keywords.normalise(sms.text)
    replies = {row.keyword: row.text for row in query.rows("SELECT * FROM auto_replies")}
    if keywords.is_stop(said) or (text := replies.get(said) or _after_hours_reply(replies)) is None:
        return
    is_echo = said in map(keywords.normalise, replies.values())
    if why_not := _why_automated(sms, said, is_echo) or _limit_reached(
        sms.sender, replies.get(said)
    ):
        outcome.notes.append(f"No auto-reply: {why_not}.")
        return
    event_id = f"system:auto-reply:{outcome.event_id}"
    try:
        sms_quotes.quote_own(
            sms.number, sms.sender, text
        )  # Check first: a claim would be committed.
    except Refusal as refusal:
        outcome.notes.append(f"No auto-reply: {refusal}")
        return
    reply = event_store.claim(event_id, "sms.auto_replied", f"thread:{thread_id}")
    if reply:
        message_id = sms_queue.accept_own(event_id, sms.number, sms.sender, text, "auto_reply")
        inbox_lines.write_answer(reply, thread_id, None, text, message_id)
        event_store.close(reply)


def _after_hours_reply(replies: dict[str | None, str]) -> str | None:
    """Return the after-hours reply, if there is one and the office is closed."""
    if None not in replies:
        return None
    is_open = reply_rules.is_open(
        shop_settings.current().office_hours, datetime.now(shop_settings.time_zone())
    )
    return None if is_open else replies[None]


def _why_automated(sms: ReceivedSms, said: str, is_echo: bool) -> str | None:
    """Return why the sender seems to be a machine, or None if it does not."""
    if not re.fullmatch(r"\+[0-9]{7,15}", sms.sender):
        return "the sender is a short code or a name"
    if is_echo or _AUTOMATED_TEXT.search(said):
        return "the text is itself an automatic one"
    [known] = query.rows(
        """
        SELECT EXISTS (SELECT FROM numbers WHERE number = :contact) AS is_ours, EXISTS (
            SELECT FROM (
                SELECT text, created_at FROM messages
                WHERE direction = 'in' AND sender = :contact AND id <> :id ORDER BY seq DESC LIMIT 1
            ) last WHERE text = :text AND created_at > now() - interval '12 hours'
        ) AS repeats
        """,
        contact=sms.sender,
        id=sms.id,
        text=sms.text,
    )
    if known.is_ours:
        return "the sender is one of this shop's numbers"
    return "the sender repeats its last text" if known.repeats else None


def _limit_reached(contact: str, keywords_reply: str | None) -> str | None:
    """Return the limit that forbids a reply, if one does.

    A keyword's reply is held back only by an earlier copy of itself, since another reply may have
    asked for the word.
    """
    # One at a time, or simultaneous messages would each find the limits untouched.
    query.lock_name("auto-reply")
    [sent] = query.rows(
        """
        SELECT count(*) FILTER (WHERE origin = 'auto_reply') AS to_all,
               count(*) FILTER (WHERE origin = 'auto_reply' AND recipient = :contact) AS to_them,
               array_agg(origin) FILTER (
                   WHERE recipient = :contact AND created_at > now() - :cooldown
                     AND text = coalesce(:reply, text)) AS lately
        FROM messages WHERE origin IN ('agent', 'auto_reply')
         AND created_at > now() - greatest(:cooldown, interval '24 hours')
        """,
        contact=contact,
        reply=keywords_reply,
        cooldown=timedelta(minutes=shop_settings.current().auto_reply_cooldown_minutes),
    )
    if "auto_reply" in (sent.lately or ()):
        return "this contact had one within the cooldown"
    if sent.lately and keywords_reply is None:
        return "an agent is answering this contact"
    if sent.to_them >= DAILY_CAP_PER_CONTACT or sent.to_all >= DAILY_CAP:
        return "the daily cap is reached"
    return None
