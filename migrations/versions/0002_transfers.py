"""Gives bank transfers a table of their own, and providers' statements encrypted columns."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    _list_transfers()
    _prepare_to_seal_statements()


def _list_transfers() -> None:
    tenant = sa.text("current_tenant_id()")
    op.create_table(
        "transfers",
        sa.Column("tenant_id", sa.BigInteger(), server_default=tenant, nullable=False),
        sa.Column("payment_id", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("customer_id", TEXT, nullable=False),
        sa.Column("reference", TEXT, nullable=False),
        sa.Column("booked_on", sa.Date(), nullable=True),
        sa.Column("by_hand", sa.Boolean(), nullable=False),
        sa.Column("marks", JSONB(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "payment_id", name="transfers_key"),
        *(
            sa.ForeignKeyConstraint(
                ["tenant_id", column],
                [f"{table}.tenant_id", f"{table}.id"],
                name=f"transfers_tenant_id_{column}_fk",
            )
            for table, column in (("payments", "payment_id"), ("customers", "customer_id"))
        ),
    )
    op.create_index("transfers_in_order", "transfers", ["tenant_id", "seq"])
    op.create_index("transfers_by_reference", "transfers", ["tenant_id", "reference"])
    op.create_index("transfers_of_customer", "transfers", ["tenant_id", "customer_id"])
    # Nothing says which were typed, so all count as typed, which is the more careful reading.
    op.execute(
        """
        INSERT INTO transfers (tenant_id, payment_id, customer_id, reference, booked_on, by_hand,
                               marks)
        SELECT p.tenant_id, p.id, p.customer_id, p.transaction_id,
               CAST(left(e.fact ->> 'happened_at', 10) AS date), true, '{}'
        FROM payments p
        JOIN events e ON e.tenant_id = p.tenant_id
                     AND e.id = concat_ws(chr(58), p.provider_code, p.transaction_id)
        WHERE p.provider_code = 'bank_transfer' AND p.customer_id IS NOT NULL ORDER BY p.seq
        """
    )


def _prepare_to_seal_statements() -> None:
    """A migration has no key. So it asks for the audit's full run, after which a worker seals."""
    op.add_column("statements", sa.Column("sealed_file", sa.LargeBinary()))
    op.add_column("statements", sa.Column("sealed_examples", sa.LargeBinary()))
    op.add_column("statements", sa.Column("emptied", TEXT))
    op.create_check_constraint(
        "known_emptied", "statements", "emptied IN ('expired', 'anonymised')"
    )
    op.alter_column("statements", "file", nullable=True)
    op.execute("UPDATE statements SET file = NULL, emptied = 'anonymised' WHERE length(file) = 0")
    op.execute(
        """
        INSERT INTO audits (tenant_id, wanted_at)
        SELECT DISTINCT tenant_id, now() FROM statements WHERE file IS NOT NULL
        ON CONFLICT (tenant_id) DO UPDATE SET wanted_at = excluded.wanted_at
        """
    )
