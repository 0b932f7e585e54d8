"""Plain SQL gives the right rows, even beside a migration, and its errors tell of an outage."""

import psycopg
import pytest
from sqlalchemy import event
from sqlalchemy.exc import DBAPIError

from app import create_app
from models import db, driver, query
from services.common.outages import is_outage

CREATE = "CREATE TEMP TABLE sample AS SELECT 1 AS old"
MIGRATE = "ALTER TABLE sample ADD new int DEFAULT 2"
READ = "SELECT *, 3 AS computed FROM sample"


def test_a_rollback_keeps_the_prepared_statements_until_one_fails(installation):
    with driver.connect(installation.running.database_url) as database:
        database.execute(CREATE)
        database.commit()
        database.execute(READ, prepare=True)
        database.rollback()
        database.pgconn.exec_(MIGRATE.encode())  # Unseen by psycopg, like another process's.

        with pytest.raises(psycopg.Error, match="cached plan"):
            database.execute(READ, prepare=True)
        database.rollback()

        assert database.execute(READ, prepare=True).fetchall() == [(1, 2, 3)]


def test_a_column_keeps_its_name_when_another_is_added_before_it(shop):
    with shop.scope():
        query.run(CREATE)
        assert query.first(READ).computed == 3
        query.run(MIGRATE)
        assert query.first(READ).computed == 3


def test_a_broken_connection_is_replaced_and_a_second_is_an_outage(installation):
    def break_some(connection, *_):
        if next(breaks, False):
            with installation.connect() as server:
                pid = connection.info.backend_pid
                server.execute("SELECT pg_terminate_backend(%s, 5000)", [pid])

    with create_app(installation.app.config["SETTINGS"]).app_context():
        event.listen(db.engine, "checkout", break_some, insert=True)
        breaks = iter([False, True])
        for _ in range(2):
            assert query.value("SELECT 1") == 1
            db.session.close()

        breaks = iter([True, True])
        with pytest.raises(DBAPIError) as failure:
            query.value("SELECT 1")
        db.engine.dispose()

    assert is_outage(failure.value)
