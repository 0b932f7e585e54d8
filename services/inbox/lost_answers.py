"""An agent's answer that does not reach the contact is no answer: its thread waits again."""

from typing import Any, Literal

from sqlalchemy import Row

from models import query
from services.common.phrases import Phrase
from services.inbox import thread_news

Fate = Literal["lost", "doubted", "arrived"]
Answer = Row[*tuple[Any, ...]]

_ANSWER = """
    SELECT event_id, thread_id, author, (SELECT order_id FROM threads WHERE id = thread_id),
           (SELECT status FROM messages WHERE id = message_id) AS sms_status
    FROM lines WHERE author IS NOT NULL AND {which} = :id
"""
_IS_LOST = """(
    EXISTS (SELECT FROM lines WHERE event_id IN (
        'system:answer-lost:' || answer.event_id, 'system:answer-doubted:' || answer.event_id
    )) AND NOT EXISTS (
        SELECT FROM lines WHERE event_id = 'system:answer-arrived:' || answer.event_id
    )
)"""
_FIRST_UNANSWERED = f"""(
    SELECT min(written_at) FROM lines question
    WHERE thread_id = :id AND author IS NULL AND phrase IS NULL
      AND (SELECT direction FROM messages WHERE id = message_id) IS DISTINCT FROM 'out'
      AND seq > coalesce((
          SELECT max(seq) FROM lines answer
          WHERE thread_id = :id AND author IS NOT NULL AND NOT {_IS_LOST}
      ), 0)
)"""


def follow_sms(message_id: str) -> None:
    """Look at an SMS whose outcome has just been stored. Most are no answers, and are passed."""
    answer = query.first(_ANSWER.format(which="message_id"), id=message_id)
    if answer is None:
        return
    if answer.sms_status in ("failed", "undelivered"):
        news = Phrase(
            "The SMS that %(agent)s sent did not arrive, so this thread waits again.",
            agent=answer.author,
        )
        _wait_again(answer, "lost", news)
    elif answer.sms_status == "unknown":
        news = Phrase(
            "The provider never said whether the SMS that %(agent)s sent went out, "
            "so this thread waits again.",
            agent=answer.author,
        )
        _wait_again(answer, "doubted", news)
    elif answer.sms_status == "delivered":
        _take_back(answer)


def follow_mail(event_id: str, status: str) -> None:
    """Look at the answer of this event, whose mail is now in this status."""
    answer = query.first(_ANSWER.format(which="event_id"), id=event_id)
    if answer is None or status == "pending":
        return
    if status == "sent":
        _take_back(answer)
    elif status == "failed":
        news = Phrase(
            "The mail with the answer of %(agent)s could not be sent, so this thread waits again.",
            agent=answer.author,
        )
        _wait_again(answer, "lost", news)
    elif answer.order_id:
        news = Phrase(
            "No mail server is set, so the answer of %(agent)s is only on the order's page. "
            "This thread waits again.",
            agent=answer.author,
        )
        _wait_again(answer, "lost", news)
    else:
        news = Phrase(
            "No mail server is set, so the answer of %(agent)s has reached nobody. "
            "This thread waits again.",
            agent=answer.author,
        )
        _wait_again(answer, "lost", news)


def _tell(answer: Answer, fate: Fate, news: Phrase) -> bool:
    event_id = f"system:answer-{fate}:{answer.event_id}"
    return thread_news.tell(
        event_id, f"support.answer_{fate}", answer.thread_id, news, reopens=fate != "arrived"
    )


def _wait_again(answer: Answer, fate: Fate, news: Phrase) -> None:
    """Reopen the thread at the place in the queue that it had before the answer."""
    if _tell(answer, fate, news):
        query.run(
            f"""
            UPDATE threads SET waiting_since = least(waiting_since, {_FIRST_UNANSWERED})
            WHERE id = :id
            """,
            id=answer.thread_id,
        )


def _take_back(answer: Answer) -> None:
    """Say that a lost answer has arrived, and end the wait if nothing else has come since."""
    sql = f"SELECT {_IS_LOST} FROM lines answer WHERE event_id = :id"
    news = Phrase("The answer of %(agent)s has gone through after all.", agent=answer.author)
    if query.value(sql, id=answer.event_id) and _tell(answer, "arrived", news):
        query.run(
            """
            UPDATE threads
            SET waiting_since = CASE WHEN snoozed_until > now() THEN snoozed_until END
            WHERE id = :id AND NOT EXISTS (
                SELECT FROM lines
                WHERE thread_id = :id AND seq > (SELECT seq FROM lines WHERE event_id = :answer)
                  AND right(event_id, length(:answer)) <> :answer
            )
            """,
            id=answer.thread_id,
            answer=answer.event_id,
        )
