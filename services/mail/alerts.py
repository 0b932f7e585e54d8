"""Alerts a shop's owners to its problems, once for each and without flooding them.

`models/sql/3_troubles.sql` defines the problems ("troubles"), and when a mail is due. The sweep
compares the current ones with those already reported, so neither the gate nor settle does any of
this work.
"""

import structlog

from models import Alert, db, query
from models.base import new_id
from services.events import mail_queue

EXAMPLES = 5

log = structlog.get_logger()


def queue_due() -> bool:
    """Forget the problems that have ended and mail the new ones. Return False if none was due."""
    query.lock_name("alerts")
    all_due = query.rows("SELECT kind, has_news FROM alerts_due()")
    for due in all_due:
        query.run(
            """
            DELETE FROM told_troubles told WHERE kind = :kind AND NOT EXISTS (
                SELECT FROM troubles() problem
                WHERE problem.kind = :kind AND problem.subject = told.subject
            )
            """,
            kind=due.kind,
        )
        if due.has_news:
            _queue_alert(due.kind)
    return bool(all_due)


def _queue_alert(kind: mail_queue.AlertKind) -> None:
    """Queue an alert if a problem of this kind is new.

    The mail counts all the current problems, and names the new ones first.
    """
    found = query.rows(
        """
        WITH standing AS (SELECT * FROM troubles() WHERE kind = :kind), news AS (
            INSERT INTO told_troubles (kind, subject, topic)
            SELECT kind, subject, topic FROM standing ON CONFLICT DO NOTHING RETURNING subject
        )
        SELECT example, count(news.subject) > 0 AS is_new, sum(count(*)) OVER () AS of_all
        FROM standing LEFT JOIN news USING (subject)
        GROUP BY example ORDER BY is_new DESC, example LIMIT :examples
        """,
        kind=kind,
        examples=EXAMPLES,
    )
    if found and found[0].is_new:
        examples = [row.example for row in found]
        alert = Alert(id=new_id("alert"), kind=kind, count=int(found[0].of_all), examples=examples)
        db.session.add(alert)
        mail_queue.queue_to_owners(kind, cause=alert.id)
        log.info("owners alerted", kind=kind, count=alert.count)
