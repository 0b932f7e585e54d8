"""Searches the raw requests for the address of an anonymised customer, and empties those with it.

A large shop has gigabytes of them. So the newest are searched at once, and the rest by a worker.
"""

from models import query
from models.base import new_id
from tenants.scope import current_vault

REQUESTS_AT_ONCE = 2000

_HAS_IT = "emptied IS NULL AND mentions(url || ' ' || encode(body, 'escape'), :mention)"
# An event may have been repeated since the search began, at a time that the search has passed.
_ERASE = f"""
    WITH found AS MATERIALIZED (
        SELECT id FROM attempts WHERE {_HAS_IT}
           AND received_at >= coalesce(:since, timestamptz 'epoch') AND received_at < :before
    )
    SELECT erase_attempts(ARRAY(
        SELECT id FROM found UNION SELECT id FROM attempts WHERE {_HAS_IT} AND id = ANY (ARRAY(
            SELECT attempt_id FROM attempt_events WHERE event_id = ANY (ARRAY(
                SELECT event_id FROM attempt_events
                WHERE attempt_id = ANY (ARRAY(SELECT id FROM found))
            ))
        ))
    ))
"""


def start(mention: str) -> None:
    """Begin the search for this pattern, which is kept encrypted until the search has ended."""
    erasure_id = new_id("era")
    sql = "INSERT INTO erasures (id, sealed_mention) VALUES (:id, :sealed)"
    query.run(sql, id=erasure_id, sealed=current_vault().seal(mention, "mention"))
    search_next(erasure_id)


def search_next(erasure_id: str) -> bool:
    """Search the next older requests, and return whether any are left."""
    sql = "SELECT sealed_mention, before FROM erasures WHERE id = :id FOR UPDATE SKIP LOCKED"
    if (erasure := query.first(sql, id=erasure_id)) is None:
        return False
    query.force_custom_plans()
    since = query.value(
        """
        SELECT received_at FROM attempts WHERE received_at < :before
        ORDER BY received_at DESC OFFSET :most LIMIT 1
        """,
        before=erasure.before,
        most=REQUESTS_AT_ONCE - 1,
    )
    mention = current_vault().unseal(erasure.sealed_mention, "mention")
    query.run(_ERASE, since=since, before=erasure.before, mention=mention)
    if since is None:
        query.run("DELETE FROM erasures WHERE id = :id", id=erasure_id)
        return False
    query.run("UPDATE erasures SET before = :since WHERE id = :id", id=erasure_id, since=since)
    return True
