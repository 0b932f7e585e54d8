"""Add test numbers, former owners and opt-outs by hand, and mend stored SMS.

A message that was charged and then failed becomes `undelivered`, so its status agrees with the
books. Netgsm's receipts lose the phone number from their ids.
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

TEXT = sa.Text(collation="C")
MOMENT = sa.DateTime(timezone=True)

_NAMING_A_RECEIPT = (
    *("attempt_events", "crm_entries", "drills", "incidents", "ledger", "repeat_counts"),
    *("repeated_events", "unaudited"),
)


def upgrade() -> None:
    op.add_column(
        "routes", sa.Column("test_numbers", sa.ARRAY(sa.Text), server_default="{}", nullable=False)
    )
    op.add_column("numbers", sa.Column("list_before", MOMENT))
    _add_former_owners()
    _widen_opt_outs()
    op.execute(
        """
        UPDATE messages SET status = 'undelivered', failure = NULL
        WHERE status = 'failed' AND billed_at IS NOT NULL
        """
    )
    op.create_check_constraint(
        "a_failure_is_free", "messages", "status <> 'failed' OR billed_at IS NULL"
    )
    _rename_netgsm_receipts()


def _add_former_owners() -> None:
    op.create_table(
        "former_owners",
        sa.Column(
            "tenant_id",
            sa.BigInteger(),
            server_default=sa.text("current_tenant_id()"),
            nullable=False,
        ),
        sa.Column("number", TEXT, nullable=False),
        sa.Column("until", MOMENT, server_default=sa.text("clock_timestamp()"), nullable=False),
        sa.Column("connection", TEXT, nullable=False),
        sa.Column("customer_id", TEXT),
        sa.PrimaryKeyConstraint("tenant_id", "number", "until", name="former_owners_key"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "connection"],
            ["routes.tenant_id", "routes.connection"],
            name="former_owners_tenant_id_connection_fk",
        ),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="former_owners_tenant_id_customer_id_fk",
        ),
    )


def _widen_opt_outs() -> None:
    new_id = sa.text("'opt_' || left(md5(gen_random_uuid()::text), 24)")
    op.add_column("opt_outs", sa.Column("id", TEXT, server_default=new_id, nullable=False))
    op.add_column(
        "opt_outs", sa.Column("on_sandbox", sa.Boolean(), server_default="false", nullable=False)
    )
    op.add_column("opt_outs", sa.Column("added_by", TEXT))
    op.create_check_constraint("known_added_by", "opt_outs", "added_by IN ('staff', 'customer')")
    op.create_index("one_opt_out_per_id", "opt_outs", ["tenant_id", "id"], unique=True)
    op.drop_index("one_word_per_contact", "opt_outs")
    op.execute(
        """
        UPDATE opt_outs o SET on_sandbox = true WHERE (
            SELECT bool_and(m.provider_code = 'sandbox') FROM messages m
            WHERE (m.tenant_id, m.sender, m.direction) = (o.tenant_id, o.contact, 'in')
        )
        """
    )
    # A sender that began with 00 was taken for somebody else. Of the two, the later word stands.
    op.execute(
        """
        UPDATE opt_outs SET contact = '+' || substr(contact, 3)
        WHERE contact ~ '^00[1-9][0-9]{7,14}$'
        """
    )
    op.execute(
        """
        DELETE FROM opt_outs o USING opt_outs later
        WHERE (later.tenant_id, later.contact, later.on_sandbox)
              = (o.tenant_id, o.contact, o.on_sandbox)
          AND later.customer_id IS NOT DISTINCT FROM o.customer_id
          AND (later.said_at, later.seq) > (o.said_at, o.seq)
        """
    )
    op.create_index(
        "one_word_per_contact",
        "opt_outs",
        ["tenant_id", "contact", "customer_id", "on_sandbox"],
        unique=True,
        postgresql_nulls_not_distinct=True,
    )


def _rename_netgsm_receipts() -> None:
    """Turn `netgsm:<job>:<number>:<status>` into `netgsm:<job>:<status>`, wherever it stands.

    A job that was sent from elsewhere may have had several recipients, so further receipts are
    numbered. It is one statement, since foreign keys are checked at the end of each.
    """
    references = "".join(
        f"""
        , in_{table} AS (
            UPDATE {table} t SET event_id = r.new_id FROM renamed r
            WHERE (t.tenant_id, t.event_id) = (r.tenant_id, r.old_id)
        )"""
        for table in _NAMING_A_RECEIPT
    )
    op.execute("ALTER TABLE ledger DISABLE TRIGGER USER")
    op.execute(
        f"""
        WITH renamed AS (
            SELECT tenant_id, id AS old_id, concat_ws('#', short_id, nullif(
                row_number() OVER (PARTITION BY tenant_id, short_id ORDER BY seq), 1)) AS new_id
            FROM events, concat_ws(':', 'netgsm', split_part(id, ':', 2), split_part(id, ':', 4))
                 AS short_id
            WHERE provider_code = 'netgsm' AND type IN ('sms.status', 'other')
              AND cardinality(string_to_array(id, ':')) = 4
        ), in_outbox AS (
            UPDATE outbox t SET event_id = r.new_id,
                payload = jsonb_set(payload, '{{data,event_id}}', to_jsonb(r.new_id), false)
            FROM renamed r WHERE (t.tenant_id, t.event_id) = (r.tenant_id, r.old_id)
        ), in_activity AS (
            UPDATE activity t SET subject = r.new_id,
                phrase = CAST(replace(CAST(phrase AS text), r.old_id, r.new_id) AS jsonb)
            FROM renamed r WHERE (t.tenant_id, t.subject) = (r.tenant_id, r.old_id)
        ){references}
        UPDATE events e SET id = r.new_id,
            fact = jsonb_set(fact, '{{key}}', to_jsonb(substr(r.new_id, length('netgsm:') + 1)))
        FROM renamed r WHERE (e.tenant_id, e.id) = (r.tenant_id, r.old_id)
        """
    )
    op.execute("ALTER TABLE ledger ENABLE TRIGGER USER")
