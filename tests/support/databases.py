"""Makes an empty database for a test to run migrations in."""

from contextlib import contextmanager

from sqlalchemy import NullPool, create_engine

from tests.support.shop import unique


@contextmanager
def empty_database(installation):
    name = f"old_{unique()}"
    with installation.connect(autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    engine = create_engine(
        "postgresql+psycopg://",
        creator=lambda: installation.connect(dbname=name),
        poolclass=NullPool,
    )
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        with installation.connect(autocommit=True) as server:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
