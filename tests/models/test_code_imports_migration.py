"""Migration 0014 keeps what was chosen for an import of codes, and the batch that it made."""

from alembic import command
from sqlalchemy import NullPool, create_engine

from cli.migrate import alembic_config
from services.stock.code_choices import CodeChoices
from services.tables.table_choices import Choices


def test_imports_keep_their_choices_and_their_batch(installation):
    engine = create_engine(
        "postgresql+psycopg://", creator=installation.connect, poolclass=NullPool
    )
    with engine.connect() as connection:  # It is rolled back.
        run = connection.exec_driver_sql
        run("CREATE SCHEMA old_imports; SET LOCAL search_path = old_imports")
        command.upgrade(alembic_config(connection), "0013")
        run("SET LOCAL session_replication_role = replica")
        run(
            """
            INSERT INTO imports (tenant_id, id, product_id, language, sheet, code_column,
                                 whole_lines, status, batch_id)
            VALUES (1, 'a', 1, 'en', 'June', 2, false, 'reading', NULL),
                   (1, 'b', 1, 'en', NULL, NULL, true, 'added', 'bat_1')
            """
        )
        command.upgrade(alembic_config(connection), "0014")
        rows = run("SELECT choices, batch_ids FROM imports ORDER BY id").all()

    assert [(CodeChoices.model_validate(choices).table, ids) for choices, ids in rows] == [
        (Choices(sheet="June", columns={"code": "2"}), []),
        (Choices(separator="lines"), ["bat_1"]),
    ]
