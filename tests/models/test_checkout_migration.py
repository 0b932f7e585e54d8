"""Migration 0004 leaves the first release's coupons as they were given out."""

from alembic import command
from sqlalchemy import NullPool, create_engine

from cli.migrate import alembic_config

COUPON = """
    SET LOCAL session_replication_role = replica;
    INSERT INTO coupons (tenant_id, id, code, percent_off, once_per_email)
    VALUES (1, '{0}', '{0}', 10, false)
"""


def test_an_old_coupon_stays_for_dealers_and_a_new_one_is_not(installation):
    engine = create_engine(
        "postgresql+psycopg://", creator=installation.connect, poolclass=NullPool
    )

    with engine.connect() as connection:  # It is rolled back.
        run = connection.exec_driver_sql
        run("CREATE SCHEMA first_coupons; SET LOCAL search_path = first_coupons")
        command.upgrade(alembic_config(connection), "0001")
        run(COUPON.format("OLD"))
        command.upgrade(alembic_config(connection), "0004")
        run(COUPON.format("NEW"))

        coupons = dict(run("SELECT code, for_dealers FROM coupons").all())

    assert coupons == {"OLD": True, "NEW": False}
