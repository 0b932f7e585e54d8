"""The key that backups are encrypted to, and what a restore knows of codes that were sold."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("installation", sa.Column("backup_key", sa.LargeBinary()))
    op.add_column("installation", sa.Column("gap_from", sa.DateTime(timezone=True)))
    op.add_column("installation", sa.Column("gap_until", sa.DateTime(timezone=True)))
    op.create_table(
        "sold_codes",
        sa.Column(
            "tenant_id",
            sa.BigInteger(),
            server_default=sa.text("current_tenant_id()"),
            nullable=False,
        ),
        sa.Column("fingerprint", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("tenant_id", "fingerprint", name="sold_codes_key"),
        sa.ForeignKeyConstraint(["tenant_id"], ["tenants.id"], name="sold_codes_tenant_id_fk"),
    )
