"""Look-alike addresses in the first schema are mended on the way to today's."""

from alembic import command

from cli.migrate import alembic_config, bring_up_to_date
from tests.support.databases import empty_database

OLD_ROWS = """
    INSERT INTO installation (restored_to) VALUES (now());
    INSERT INTO tenants (slug, name, currency, owner_email, wrapped_keys, live, debt_limit)
    VALUES ('old', 'Old', 'TRY', 'owner@example.com', '', false, 0);
    SELECT set_config('paidonce.tenant', (SELECT max(id) FROM tenants)::text, false);
    INSERT INTO customers (id, email, balance)
    VALUES ('true', 'yasin@example.com', 20), ('twin', 'yasi\u0307n@example.com', 70);
"""
THE_RELEASES_HOLD = """
    CREATE FUNCTION refuse_while_on_hold() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN RAISE EXCEPTION 'the installation is on hold after a restore'; END $$;
    CREATE TRIGGER restore_hold BEFORE INSERT ON ledger EXECUTE FUNCTION refuse_while_on_hold();
"""


def test_wallets_are_merged_during_a_hold_too_and_the_hold_stays(installation):
    with empty_database(installation) as connection:
        command.upgrade(alembic_config(connection), "0001")
        connection.exec_driver_sql(OLD_ROWS + THE_RELEASES_HOLD)

        bring_up_to_date(connection)

        wallets = connection.exec_driver_sql("SELECT id, email, balance FROM customers ORDER BY id")
        assert wallets.all() == [
            ("true", "yasin@example.com", 90),
            ("twin", "yasin@example.com", 0),
        ]
        triggers = "SELECT tgname FROM pg_trigger WHERE tgrelid = 'ledger'::regclass"
        assert "restore_hold" in connection.exec_driver_sql(triggers).scalars().all()
        connection.rollback()  # Roles belong to the server, and would outlast this database.
