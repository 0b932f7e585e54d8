"""`paidonce restore` fills an empty installation from a backup, in one transaction."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import BinaryIO, cast

import click
from psycopg.sql import SQL, Identifier
from sqlalchemy import Connection

from cli import installation, migrate, unique_indexes
from cli.backups import backup_file, keys
from cli.backups.backup_file import Reader
from cli.data_folder import DataFolder
from cli.running import servers
from cli.running.supervisor import Supervisor
from services.gate.gate_pool import Database
from settings import Settings, SetupError
from tenants.vault import key_fingerprint

_USE_A_NEW_ONE = "Point PAIDONCE_DATA_DIR at a new folder, or DATABASE_URL at a new database."


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--key",
    "key_file",
    type=click.File("rb"),
    help="The file that `paidonce key export` wrote, or - for standard input.",
)
def restore(file: Path, key_file: BinaryIO | None) -> None:
    """Fill an empty installation from a backup, and put it on hold. Nothing may be running."""
    settings = installation.read_environment()
    folder = DataFolder(settings.data_dir)
    with backup_file.reading(file) as backup:
        if backup.manifest.schema_version not in installation.schema_versions():
            raise SetupError(f"{file} was made by a newer version. Restore it with that one.")
        given_key = keys.read_key(key_file) if key_file else None
        key_to_keep = _key_to_keep(backup, settings, given_key)
        secret_key = key_to_keep or settings.require_secret_key()
        backup.unlock(secret_key)
        with (
            _with_a_database(settings, folder) as settings,
            migrate.changing_the_schema(settings, "Nothing was restored.") as connection,
        ):
            database = cast(Database, connection.connection.driver_connection)
            stored_fingerprints = _require_empty_database(database, backup)
            known = folder.secret_key()
            if key_to_keep and known and key_fingerprint(known) not in stored_fingerprints:
                raise SetupError(
                    f"{folder.key_file} holds another installation's key, which the backup's "
                    "would replace. Move that file away, or use another PAIDONCE_DATA_DIR."
                )
            _fill(connection, database, backup)
            migrate.finish_with_the_key(connection, secret_key)
            if key_to_keep:
                folder.keep_secret_key(key_to_keep)
            if given_key and given_key == folder.secret_key():
                folder.note_export(given_key)

    made_at, tables = backup.manifest.made_at.astimezone(UTC), backup.manifest.tables.values()
    rows = sum(table.rows for table in tables)
    click.echo(f"Restored {rows:,} rows, as they were at {made_at:%Y-%m-%d %H:%M:%S} UTC.")
    if key_to_keep:
        click.echo(f"The secret key is now in {folder.key_file}.")
    click.echo(
        "The installation is on hold. Once started, it stores notifications and can be read, but "
        "it sells and sends nothing, because codes sold since the backup would be sold again.\n"
        'Follow "After a restore" in docs/operations/runbook.md, and then run `paidonce release`.'
    )


def _key_to_keep(backup: Reader, settings: Settings, given_key: str | None) -> str | None:
    """Return the key that the data folder is to have, or None if ours opens the backup."""
    if given_key and not backup.manifest.opens_with(given_key):
        raise SetupError(
            "The key given with --key does not open this backup. It needs the key that was in use "
            f"on {backup.manifest.made_at.astimezone(UTC):%Y-%m-%d}."
        )
    ours = settings.secret_key and settings.secret_key.get_secret_value()
    if ours and backup.manifest.opens_with(ours):
        return None
    right_key = given_key or backup.secret_key
    if right_key and not installation.key_is_in_the_environment():
        return right_key
    if right_key:
        source = "the file of --key holds" if given_key else "`unzip -p FILE secret.key` prints"
        raise SetupError(
            "PAIDONCE_SECRET_KEY does not open this backup, and the installation would start with "
            f"it. Set it to what {source}, or unset it to use the data folder."
        )
    raise SetupError(
        f"The secret key is not in this backup, and {'ours is another' if ours else 'none is set'}."
        " Pass the key that was in use when the backup was made with --key FILE, or set "
        "PAIDONCE_SECRET_KEY to it."
    )


@contextmanager
def _with_a_database(settings: Settings, folder: DataFolder) -> Iterator[Settings]:
    """Yield settings that name a database, and run the private PostgreSQL if none is set."""
    if settings.database_url:
        yield settings
        return
    with folder.locked(), Supervisor() as supervisor:
        url = servers.start_postgresql(supervisor, settings)
        for number in (signal.SIGINT, signal.SIGTERM):  # The supervisor would only set a flag.
            signal.signal(number, signal.default_int_handler)
        yield settings.model_copy(update={"database_url": url})
        return
    raise click.Abort  # The supervisor was stopped before PostgreSQL had started.


def _require_empty_database(database: Database, backup: Reader) -> list[bytes]:
    """Refuse a database that is in use, and return the fingerprints of its secret keys.

    One that is migrated but has no tenant counts as empty.
    """
    database.execute(backup_file.COPY_SETTINGS)
    listed = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    tables = {name for (name,) in listed}
    is_ours = {"alembic_version", "tenants", "secret_keys"} <= tables
    if tables and (not is_ours or database.execute("SELECT FROM tenants LIMIT 1").rowcount):
        raise SetupError(f"The database is not empty, so nothing was restored. {_USE_A_NEW_ONE}")
    others = database.execute(
        """
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND application_name LIKE 'paidonce%'
          AND pid <> pg_backend_pid()
        """
    )
    if others.rowcount:
        raise SetupError("PaidOnce is running on this database. Stop it on every machine first.")
    if not tables:
        return []
    [(version,)] = database.execute("SELECT version_num FROM alembic_version")
    if version != backup.manifest.schema_version:
        raise SetupError(f"The database is of another version than the backup. {_USE_A_NEW_ONE}")
    return [
        fingerprint for (fingerprint,) in database.execute("SELECT fingerprint FROM secret_keys")
    ]


def _fill(connection: Connection, database: Database, backup: Reader) -> None:
    """Create the tables in the backup's schema version, fill them, and migrate them.

    The restricted role and its rights are made anew, so the database may have any name and any
    owner.
    """
    manifest = backup.manifest
    migrate.run_migrations(connection, manifest.schema_version)
    with _deferred_checks(database, list(manifest.tables)), unique_indexes.deferred(database):
        for name, table in manifest.tables.items():
            if _copy_in(database, name, table.columns, backup.table(name)) != table.rows:
                raise SetupError(f"The backup is damaged: the table {name} lacks rows.")
    for name, value in manifest.sequences.items():
        database.execute("SELECT setval(to_regclass(quote_ident(%s)), %s)", [name, value])
    database.execute(SQL("ANALYZE {}").format(SQL(", ").join(map(Identifier, manifest.tables))))
    migrate.bring_up_to_date(connection)
    # A backup that was made during a hold is no newer than the backup that began that hold.
    database.execute(
        "UPDATE installation SET restored_to = coalesce(restored_to, %s), gap_until = now()",
        [manifest.made_at],
    )


@contextmanager
def _deferred_checks(database: Database, tables: list[str]) -> Iterator[None]:
    """Disable triggers and foreign keys inside the block, and check each key once at its end.

    Unlike `session_replication_role`, this needs no superuser.
    """
    foreign_keys = database.execute(
        """
        SELECT t.relname, c.conname, pg_get_constraintdef(c.oid)
        FROM pg_constraint c JOIN pg_class t ON t.oid = c.conrelid
        WHERE c.contype = 'f' AND t.relname = ANY (%s) AND pg_table_is_visible(t.oid)
        """,
        [tables],
    ).fetchall()

    def alter(table: str, change: str, *names: str) -> None:
        what = SQL(change).format(*map(Identifier, names))
        database.execute(SQL("ALTER TABLE {} {}").format(Identifier(table), what))

    for table, name, _ in foreign_keys:
        alter(table, "DROP CONSTRAINT {}", name)
    for table in tables:
        alter(table, "DISABLE TRIGGER USER")
    yield
    for table in tables:
        alter(table, "ENABLE TRIGGER USER")
    for table, name, definition in foreign_keys:
        alter(table, f"ADD CONSTRAINT {{}} {definition}", name)


def _copy_in(database: Database, table: str, columns: list[str], chunks: Iterator[bytes]) -> int:
    cursor, listed = database.cursor(), SQL(", ").join(map(Identifier, columns))
    cursor.execute(SQL("DELETE FROM {}").format(Identifier(table)))  # What `migrate` put there.
    with cursor.copy(SQL("COPY {} ({}) FROM STDIN").format(Identifier(table), listed)) as copy:
        for chunk in chunks:
            copy.write(chunk)
    return cursor.rowcount
