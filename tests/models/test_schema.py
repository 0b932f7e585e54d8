import psycopg
import pytest
from alembic import command
from sqlalchemy import create_engine

from cli.migrate import alembic_config
from tests.services.test_audit import FAULTS
from tests.support.planting import shop_with_history


def test_the_migrations_make_what_the_models_describe(installation):
    engine = create_engine("postgresql+psycopg://", creator=installation.connect)

    with engine.connect() as connection:
        command.check(alembic_config(connection))  # Raises on a difference.
    engine.dispose()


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
