"""Adds the table of the bank statements' rows that may take a transfer back."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0015"
down_revision = "0014"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    tenant = sa.text("current_tenant_id()")
    op.create_table(
        "reversals",
        sa.Column("tenant_id", sa.BigInteger(), server_default=tenant, nullable=False),
        sa.Column("amount", sa.Numeric(20, 6), nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("reference", TEXT, nullable=False),
        sa.Column("customer_id", TEXT, nullable=True),
        sa.Column("booked_on", sa.Date(), nullable=False),
        sa.Column("marks", JSONB(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "amount", "digest", name="reversals_key"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="reversals_tenant_id_fk"),
        sa.ForeignKeyConstraint(
            ["tenant_id", "customer_id"],
            ["customers.tenant_id", "customers.id"],
            name="reversals_tenant_id_customer_id_fk",
        ),
    )
