"""What a replay drill counts. Like the audit, it trusts no constraint."""

from collections.abc import Sequence

from models import query
from models.ledger import DEBITS
from services.drill_report import Counts, Row

# An event's own rows, and any debit that another event posted for the same thing.
_ROWS = """
    SELECT l.id, l.event_id, l.kind, l.amount, l.posted_at,
           (SELECT min(r.id) FROM ledger r WHERE r.reverses = l.id) AS reversed_by
    FROM (
        SELECT * FROM ledger WHERE event_id = :id
        UNION
        SELECT l.* FROM events e JOIN events same USING (subject, provider_code)
        JOIN ledger l ON l.event_id = same.id WHERE e.id = :id AND l.kind = ANY (:debits)
        UNION
        SELECT l.* FROM ledger own JOIN ledger l USING (order_id, kind)
        WHERE own.event_id = :id AND own.kind = 'purchase'
        UNION
        SELECT l.* FROM ledger own JOIN ledger l USING (message_id, kind)
        WHERE own.event_id = :id AND own.kind = ANY (:debits)
    ) l ORDER BY l.seq
"""
_LINES_AND_CODES = """
    SELECT (SELECT count(*) FROM lines WHERE event_id = :id),
           (SELECT count(*) FROM deliveries WHERE event_id = :id AND NOT extra
               AND order_id IN (SELECT order_id FROM ledger WHERE event_id = :id))
"""


def rows(event_id: str) -> list[Row]:
    return [Row(*it) for it in query.rows(_ROWS, id=event_id, debits=list(DEBITS))]


def of(event_ids: Sequence[str]) -> dict[str, Counts]:
    return {it: _counts(it) for it in event_ids}


def _counts(event_id: str) -> Counts:
    found = rows(event_id)
    [(lines, codes)] = query.rows(_LINES_AND_CODES, id=event_id)
    debits = sum(it.kind in DEBITS and not it.reversed_by for it in found)
    return Counts([it.id for it in found if it.event_id == event_id], debits, lines, codes)
