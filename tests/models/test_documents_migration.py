"""Migration 0003 keeps old receipts as they read, and names what old refunds took from wallets."""

from alembic import command
from sqlalchemy import NullPool, create_engine

from cli.migrate import alembic_config

# Foreign keys are not checked, so only the rows that the migration reads are needed.
OLD_ROWS = """
    SET LOCAL session_replication_role = replica;
    INSERT INTO tenants (id, slug, name, currency, owner_email, live, debt_limit, wrapped_keys,
                         created_at)
    VALUES (1, 'one', '', 'PLN', '', false, 0, '', '2026-01-01Z'),
           (2, 'two', '', 'PLN', '', false, 0, '', '2026-02-01Z');
    INSERT INTO sellers (tenant_id, company, tax_rate, tax_on, since) VALUES
        (1, 'First', 23, 'sale', '2026-03-01Z'), (2, 'Other', 20, 'sale', '2026-04-01Z'),
        (1, 'Second', 8, 'sale', '2026-05-01Z');
    INSERT INTO refunds (tenant_id, id, event_id, order_id, way, payment_id, customer_id, amount,
                         surplus_spent, reason, status, due_at)
    SELECT tenant, id, id, 'order', way, nullif(way, 'wallet'), '', amount, spent, '', status,
           CASE status WHEN 'pending' THEN now() END
    FROM (VALUES
        (1, 'before', 'source', 5, 0, 'succeeded'),
        (1, 'given', 'wallet', 40, 0, 'succeeded'),
        (2, 'another shop', 'source', 9, 0, 'succeeded'),
        (1, 'failed', 'source', 30, 0, 'failed'),
        (1, 'paid out', 'by_hand', 30, 0, 'succeeded'),
        (1, 'under way', 'source', 20, 4, 'pending')
    ) old (tenant, id, way, amount, spent, status)
"""


def test_old_sellers_and_refunds_are_carried_over(installation):
    engine = create_engine(
        "postgresql+psycopg://", creator=installation.connect, poolclass=NullPool
    )

    with engine.connect() as connection:  # It is rolled back.
        run = connection.exec_driver_sql
        run("CREATE SCHEMA before_documents; SET LOCAL search_path = before_documents")
        command.upgrade(alembic_config(connection), "0001")
        run(OLD_ROWS)
        command.upgrade(alembic_config(connection), "0003")

        since = "SELECT company, to_char(since AT TIME ZONE 'UTC', 'MM-DD') FROM sellers"
        assert dict(run(since).all()) == {"First": "01-01", "Other": "02-01", "Second": "05-01"}
        taken = run("SELECT id, from_wallet FROM refunds WHERE from_wallet > 0").all()
        assert dict(taken) == {"paid out": 30, "under way": 6}
