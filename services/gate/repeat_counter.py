"""Warns of the events that a provider has lately sent more than twice."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from models import User, query
from services.common.phrases import Phrase
from services.events import activity

WARNS_FOR = timedelta(hours=24)
COUNTED, LISTED, TIMES_LISTED = 100, 3, 6

_ACTION, _SUBJECT = "repeats.dismissed", "repeats"


def recent_repeats() -> Sequence[Any]:
    """Return the newest few repeated events, each with our first answer times.

    `of_all` counts all such events, and stops at `COUNTED`.
    """
    return query.rows(
        f"""
        SELECT r.*, ARRAY(
            SELECT a.answer_ms FROM attempt_events t, LATERAL (
                SELECT seq, answer_ms FROM attempts
                WHERE id = t.attempt_id AND NOT is_drill AND answer_ms IS NOT NULL LIMIT 1
            ) a WHERE t.event_id = r.event_id ORDER BY a.seq LIMIT {TIMES_LISTED}
        ) AS answer_times
        FROM (
            SELECT *, count(*) OVER () AS of_all FROM (
                SELECT event_id, notifications, last_at FROM repeated_events
                WHERE notifications > 2 AND last_at > (SELECT greatest(now() - :span, (
                    SELECT done_at FROM activity WHERE subject = :subject AND action = :action
                    ORDER BY seq DESC LIMIT 1
                )))
                ORDER BY last_at DESC LIMIT {COUNTED}
            ) counted ORDER BY last_at DESC LIMIT {LISTED}
        ) r ORDER BY last_at DESC
        """,
        span=WARNS_FOR,
        subject=_SUBJECT,
        action=_ACTION,
    )


def dismiss(user: User) -> None:
    """Hide the warning from all staff until the next repeat, by an entry in the activity."""
    activity.record(user, _ACTION, Phrase("Dismissed the warning about repeats."), _SUBJECT)
