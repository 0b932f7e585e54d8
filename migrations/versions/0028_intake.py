"""Makes the gate's tables cheaper to fill and to analyse. No row changes."""

from alembic import op

revision = "0028"
down_revision = "0027"


def upgrade() -> None:
    op.execute("DROP FUNCTION IF EXISTS store_attempt")
    # The default, pglz, takes a fifth of the time that storing a notification takes.
    op.execute("""
        DO $$ BEGIN
            ALTER TABLE attempts ALTER body SET COMPRESSION lz4;
        EXCEPTION WHEN feature_not_supported THEN NULL;  -- This PostgreSQL was built without it.
        END $$
    """)
