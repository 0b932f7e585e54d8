import psycopg
import pytest
from alembic import command
from sqlalchemy import create_engine

from cli.migrate import alembic_config, bring_up_to_date
from models import Base
from settings import SetupError
from tests.support.fault_injection import FAULTS, shop_with_history


def test_the_migrations_make_what_the_models_describe(installation):
    engine = create_engine("postgresql+psycopg://", creator=installation.connect)

    with engine.connect() as connection:
        command.check(alembic_config(connection))  # Raises on a difference.
    engine.dispose()


def test_a_database_of_a_newer_version_is_not_migrated(installation):
    engine = create_engine("postgresql+psycopg://", creator=installation.connect)

    with engine.connect() as connection:
        # It hides the real table, from this session alone.
        connection.exec_driver_sql("CREATE TEMP TABLE alembic_version AS SELECT '9999' version_num")
        with pytest.raises(SetupError, match="migrated by a newer version"):
            bring_up_to_date(connection)
    engine.dispose()


def test_no_other_role_can_call_what_runs_as_the_owner(installation):
    doors = "SELECT proname, has_function_privilege('public', oid, 'EXECUTE') FROM pg_proc"
    is_open = dict(installation.sql(f"{doors} WHERE prosecdef"))

    assert {"anonymise", "across_tenants_usage"} <= set(is_open)
    assert [name for name in is_open if is_open[name]] == []


def test_a_migration_with_nothing_to_do_waits_for_no_writer(installation):
    with installation.connect() as writer, writer.transaction():
        writer.execute(f"LOCK {', '.join(Base.metadata.tables)} IN ROW EXCLUSIVE MODE")

        assert installation.run("migrate").stdout == "The database is up to date.\n"


@pytest.mark.parametrize(
    "change", ["UPDATE ledger SET amount = 1", "DELETE FROM ledger", "TRUNCATE ledger"]
)
def test_not_even_the_owner_can_rewrite_the_ledger(neighbour, change):
    with pytest.raises(psycopg.errors.RaiseException, match="append-only"):
        neighbour.sql(change)


def test_the_database_itself_refuses_anything_a_second_time(installation):
    shop = shop_with_history(installation)

    for check, fault in FAULTS.items():
        if "second" in check or "twice" in check:
            with pytest.raises(psycopg.errors.UniqueViolation):
                shop.sql(fault)

    assert shop.audit() == []
