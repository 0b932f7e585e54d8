"""Adds the table that remembers how files with a certain header are read."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0012"
down_revision = "0011"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    tenant = sa.text("current_tenant_id()")
    op.create_table(
        "saved_choices",
        sa.Column("tenant_id", sa.BigInteger(), server_default=tenant, nullable=False),
        sa.Column("importer", TEXT, nullable=False),
        sa.Column("owner", TEXT, nullable=False),
        sa.Column("header", TEXT, nullable=False),
        sa.Column("choices", JSONB(), nullable=False),
        sa.PrimaryKeyConstraint(
            "tenant_id", "importer", "owner", "header", name="saved_choices_key"
        ),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="saved_choices_tenant_id_fk"),
    )
