"""Adds what keeps an idle installation cheap."""

from alembic import op

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    op.execute("DROP FUNCTION IF EXISTS tenants_with(text)")
    op.execute("CREATE INDEX payment_polls_by_time ON payment_polls (due_at)")
    op.execute(
        """
        CREATE INDEX codes_by_expiry ON codes (expires_on)
        WHERE on_sale AND order_id IS NULL AND expires_on IS NOT NULL
        """
    )
