"""Keep what each member of staff has read, and who closed an incident, when and with what decision.

A thread that was read stays read for everybody, and an unread one is unread for everybody.
"""

from alembic import op

revision = "0007"
down_revision = "0006"

_SCHEMA = """
    ALTER TABLE threads ADD calls bigint NOT NULL DEFAULT 0, ADD handed_at timestamptz;
    DROP INDEX threads_unread;
    CREATE INDEX threads_stirred
    ON threads (tenant_id, assignee, GREATEST(last_line_at, snoozed_until, handed_at))
    WHERE status = 'open' AND (number IS NULL OR customer_id IS NULL);

    CREATE TABLE thread_reads (
        tenant_id bigint NOT NULL DEFAULT current_tenant_id(),
        reader text COLLATE "C" NOT NULL,
        thread_id text COLLATE "C" NOT NULL,
        calls bigint NOT NULL,
        read_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        CONSTRAINT thread_reads_key PRIMARY KEY (tenant_id, reader, thread_id),
        CONSTRAINT thread_reads_tenant_id_thread_id_fk FOREIGN KEY (tenant_id, thread_id)
            REFERENCES threads (tenant_id, id)
    );

    ALTER TABLE incidents
        ADD connection text COLLATE "C",
        ADD resolved_at timestamptz,
        ADD resolved_by text COLLATE "C",
        ADD thread_id text COLLATE "C",
        ADD decision text COLLATE "C",
        ADD refund_id text COLLATE "C",
        ADD CONSTRAINT known_decision CHECK (decision IN ('refunded', 'declined')),
        ADD CONSTRAINT incidents_tenant_id_thread_id_fk FOREIGN KEY (tenant_id, thread_id)
            REFERENCES threads (tenant_id, id),
        ADD CONSTRAINT incidents_tenant_id_refund_id_fk FOREIGN KEY (tenant_id, refund_id)
            REFERENCES refunds (tenant_id, id);
    DROP INDEX one_open_incident_per_cause;
    CREATE UNIQUE INDEX one_open_incident_per_cause
    ON incidents (tenant_id, kind, event_id, order_id, connection) NULLS NOT DISTINCT
    WHERE status = 'open';
    CREATE INDEX incidents_of_refund ON incidents (tenant_id, refund_id)
    WHERE refund_id IS NOT NULL
"""

# A thread that has woken now counts as unread. One that was answered since has been seen.
_ANSWERED_SINCE_WAKING = """
    UPDATE threads t SET snoozed_until = NULL WHERE snoozed_until <= now() AND EXISTS (
        SELECT FROM lines l WHERE (l.tenant_id, l.thread_id) = (t.tenant_id, t.id)
           AND l.author IS NOT NULL AND l.written_at > t.snoozed_until
    )
"""
_WHO_CLOSED_AN_INCIDENT = """
    UPDATE incidents i SET resolved_at = a.done_at, resolved_by = a.actor FROM activity a
    WHERE a.action = 'incident.resolved' AND i.status = 'resolved'
      AND (a.tenant_id, a.phrase #>> '{sentences,0,values,incident}') = (i.tenant_id, i.id)
"""
# The description begins with the agent's address, and their next entry on record names the thread,
# by its order if it has one.
_WHERE_A_REFUND_WAS_ASKED_FOR = """
    UPDATE incidents i SET thread_id = (
        SELECT t.id FROM threads t, coalesce((
            SELECT a.subject FROM activity a
            WHERE (a.tenant_id, a.actor) = (i.tenant_id, split_part(i.detail, ' ', 1))
              AND a.action = 'refund.requested' AND a.done_at >= i.opened_at
            ORDER BY a.done_at LIMIT 1
        ), i.order_id) named
        WHERE t.tenant_id = i.tenant_id AND (t.id = named OR t.order_id = named)
    ) WHERE kind = 'refund_requested'
"""


def upgrade() -> None:
    op.execute(_SCHEMA)
    carry_over()


def carry_over() -> None:
    """Fill in, for the rows that exist, what the new columns would have held."""
    op.execute(_ANSWERED_SINCE_WAKING)
    op.execute(_WHO_CLOSED_AN_INCIDENT)
    op.execute(_WHERE_A_REFUND_WAS_ASKED_FOR)
