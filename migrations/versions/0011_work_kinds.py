"""Drop two functions that found two kinds of work each. Every kind now has its own."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.execute("DROP FUNCTION IF EXISTS across_tenants_audits_due(), across_tenants_imports_due()")
