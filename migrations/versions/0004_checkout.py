"""Coupons say whether dealers may use them, and polls whether their pay page is to be closed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    # The coupons that exist were given to dealers too, and stay so.
    op.add_column(
        "coupons", sa.Column("for_dealers", sa.Boolean(), server_default="true", nullable=False)
    )
    op.alter_column("coupons", "for_dealers", server_default="false")
    op.add_column(
        "payment_polls", sa.Column("page", sa.Text(), server_default="open", nullable=False)
    )
    op.create_check_constraint(
        "known_page", "payment_polls", "page IN ('open', 'closing', 'closed')"
    )
