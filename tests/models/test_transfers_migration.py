"""Migration 0002 carries over the transfers and statements of the first release."""

from datetime import date

from alembic import command
from sqlalchemy import NullPool, create_engine

from cli.migrate import alembic_config

# Only the columns that the migration reads are told apart. Foreign keys are not checked.
OLD_ROWS = """
    SET LOCAL session_replication_role = replica;
    INSERT INTO events (tenant_id, id, provider_code, type, digest, status, fact) VALUES
        (1, 'bank_transfer:FT1', 'bank_transfer', '', '', 'settled',
         '{"happened_at": "2026-01-05T00:00:00Z"}'),
        (2, 'bank_transfer:FT1', 'bank_transfer', '', '', 'settled', '{}'),
        (1, 'pay:FT1', 'pay', '', '', 'settled', '{}');
    INSERT INTO payments (tenant_id, id, provider_code, transaction_id, customer_id) VALUES
        (1, 'dated', 'bank_transfer', 'FT1', 'anna'), (2, 'undated', 'bank_transfer', 'FT1', 'ben'),
        (1, 'card', 'pay', 'FT1', 'anna');
    INSERT INTO statements (tenant_id, id, connection, file_name, digest, file, uploaded_by, layout)
    VALUES (1, 'kept', 'pay', '', 'a', 'rows', '', '{}'), (2, 'gone', 'pay', '', 'b', '', '', '{}')
"""


def test_old_transfers_are_listed_and_old_statements_are_due_for_sealing(installation):
    engine = create_engine(
        "postgresql+psycopg://", creator=installation.connect, poolclass=NullPool
    )

    with engine.connect() as connection:  # It is rolled back.
        run = connection.exec_driver_sql
        run("CREATE SCHEMA first_release; SET LOCAL search_path = first_release")
        command.upgrade(alembic_config(connection), "0001")
        run(OLD_ROWS)
        command.upgrade(alembic_config(connection), "0002")

        transfers = "SELECT tenant_id, payment_id, customer_id, reference, booked_on FROM transfers"
        assert run(f"{transfers} ORDER BY seq").all() == [
            (1, "dated", "anna", "FT1", date(2026, 1, 5)),
            (2, "undated", "ben", "FT1", None),
        ]
        assert run("SELECT id, file, emptied FROM statements ORDER BY seq").all() == [
            ("kept", b"rows", None),
            ("gone", None, "anonymised"),
        ]
        assert run("SELECT tenant_id FROM audits WHERE wanted_at <= now()").all() == [(1,)]
