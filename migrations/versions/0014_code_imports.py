"""Lets an import of codes stock several products, and keep any choice about its file."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    withdrawn = sa.Column("withdrawn", sa.BigInteger(), server_default="0", nullable=False)
    op.add_column("batches", withdrawn)
    op.add_column("imports", sa.Column("extras", JSONB(), server_default="{}", nullable=False))
    op.drop_constraint("imports_tenant_id_batch_id_product_id_fk", "imports")
    op.execute(
        """
        ALTER TABLE imports
            ALTER product_id DROP NOT NULL,
            ALTER batch_id TYPE jsonb USING to_jsonb(array_remove(ARRAY[batch_id], NULL)),
            ALTER batch_id SET DEFAULT '[]',
            ALTER batch_id SET NOT NULL,
            ALTER whole_lines TYPE jsonb USING jsonb_strip_nulls(jsonb_build_object(
                'table', jsonb_build_object(
                    'sheet', sheet,
                    'separator', CASE WHEN whole_lines THEN 'lines' END,
                    'columns', jsonb_build_object('code', CAST(code_column AS text))
                )
            ))
        """
    )
    op.alter_column("imports", "batch_id", new_column_name="batch_ids")
    op.alter_column("imports", "whole_lines", new_column_name="choices")
    op.drop_column("imports", "sheet")
    op.drop_column("imports", "code_column")
