"""Let an API key name the owner who made it."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("made_by", sa.Text(collation="C")))
    op.create_foreign_key(
        "api_keys_tenant_id_made_by_fk",
        *("api_keys", "users"),
        ["tenant_id", "made_by"],
        ["tenant_id", "id"],
    )
