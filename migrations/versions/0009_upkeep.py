"""Give the refused requests of each sender's network an allowance of their own."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("refusal_counts", sa.Column("lots", JSONB, server_default="{}", nullable=False))
    # It gains a parameter, and so would not be replaced.
    op.execute(
        """
        DROP FUNCTION IF EXISTS store_attempt(
            bigint, text, bigint, bigint, text, text, jsonb, text, text, text, jsonb, bytea,
            timestamptz, float8, boolean)
        """
    )
