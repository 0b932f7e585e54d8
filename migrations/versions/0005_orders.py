"""Count the times that an order's links were ended, and let a mail name an amount."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column(
        "orders", sa.Column("link_endings", sa.BigInteger(), server_default="0", nullable=False)
    )
    op.add_column("mails", sa.Column("amount", sa.Numeric(20, 6)))
