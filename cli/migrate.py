"""Brings a database up to date: tables, functions, the restricted role and the secret key."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import psycopg
from psycopg.errors import InsufficientPrivilege
from pydantic import SecretStr
from sqlalchemy import Connection, NullPool, create_engine, insert, select, update
from sqlalchemy.exc import DBAPIError

import migrations
import models
from cli.data_folder import DataFolder
from cli.installation import check_key, schema_versions, scripts_marker, sql_scripts
from models.driver import DriverConnection
from services.common.outages import describe
from settings import Settings, SetupError
from tenants.directory import new_token
from tenants.vault import backup_public_key, key_fingerprint, unwrap_root, wrap_root

if TYPE_CHECKING:
    from alembic.config import Config

OLDEST_POSTGRESQL = 15
_NEEDS_RIGHTS = "\nDATABASE_URL must name the database's owner, and that role needs CREATEROLE."


def migrate(settings: Settings) -> Settings:
    """Migrate in one transaction, and return the settings, with the secret key if it is new."""
    with changing_the_schema(settings, "The database could not be migrated.") as connection:
        bring_up_to_date(connection)
        settings = _check_or_create_key(connection, settings)
        finish_with_the_key(connection, settings.require_secret_key())
        return settings


@contextmanager
def changing_the_schema(settings: Settings, failure: str) -> Iterator[Connection]:
    """Open a transaction as the database's owner, under a lock that admits one at a time.

    A database error becomes a SetupError whose message begins with `failure`.
    """
    engine = create_engine(
        "postgresql+psycopg://",
        creator=lambda: DriverConnection.connect(settings.database_url, connect_timeout=5),
        poolclass=NullPool,
    )
    try:
        with engine.begin() as connection:
            _check_server(connection)
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('migrate'))")
            yield connection
    except (DBAPIError, psycopg.Error) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        hint = _NEEDS_RIGHTS if isinstance(cause, InsufficientPrivilege) else ""
        raise SetupError(f"{failure} {describe(error)}{hint}") from None


def bring_up_to_date(connection: Connection) -> None:
    """Run the migrations, and then the SQL scripts."""
    if _schema_version(connection) != schema_versions()[-1]:
        run_migrations(connection, "head")
    mark = f"CREATE OR REPLACE FUNCTION {scripts_marker()}() RETURNS boolean RETURN true"
    for script in (*sql_scripts(), mark):
        connection.exec_driver_sql(script.replace("%", "%%"))


def run_migrations(connection: Connection, up_to: str) -> None:
    from alembic import command
    from alembic.util import CommandError

    try:
        command.upgrade(alembic_config(connection), up_to)
    except CommandError as error:
        raise SetupError(f"The database was migrated by a newer version. {error}") from None


def _schema_version(connection: Connection) -> str | None:
    if not connection.exec_driver_sql("SELECT to_regclass('alembic_version')").scalar():
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def finish_with_the_key(connection: Connection, secret_key: str) -> None:
    """Do the part of an upgrade that needs the secret key, which a migration does not have."""
    ours = select(models.SecretKey.wrapped_root).filter_by(fingerprint=key_fingerprint(secret_key))
    root = unwrap_root(secret_key, connection.scalars(ours).one())
    lacking = update(models.Installation).filter_by(backup_key=None)
    connection.execute(lacking.values(backup_key=backup_public_key(root)))


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    folder = str(Path(migrations.__file__).parent)
    config.set_main_option("script_location", folder.replace("%", "%%"))
    return config


def _check_server(connection: Connection) -> None:
    if (connection.dialect.server_version_info or (0,)) < (OLDEST_POSTGRESQL,):
        raise SetupError(f"PostgreSQL {OLDEST_POSTGRESQL} or later is needed.")
    if connection.exec_driver_sql("SHOW server_encoding").scalar() != "UTF8":
        raise SetupError("The database must have the encoding UTF8.")


def _check_or_create_key(connection: Connection, settings: Settings) -> Settings:
    """Check the secret key against the database. In a new one, store it and a new root key."""
    if stored := connection.scalars(select(models.SecretKey.fingerprint)).all():
        check_key(settings, *stored)
        return settings
    if settings.secret_key is None:
        key = SecretStr(DataFolder(settings.data_dir).make_secret_key())
        settings = settings.model_copy(update={"secret_key": key})
    secret_key = settings.require_secret_key()
    connection.execute(insert(models.Installation))
    connection.execute(
        insert(models.SecretKey).values(
            fingerprint=key_fingerprint(secret_key), wrapped_root=wrap_root(secret_key, new_token())
        )
    )
    return settings
