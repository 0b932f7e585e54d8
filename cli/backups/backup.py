"""`paidonce backup` copies every table as of one instant, while the installation runs."""

import signal
from pathlib import Path

import click
import psycopg
from psycopg.errors import InsufficientPrivilege, UndefinedTable
from psycopg.sql import SQL, Identifier

from cli import installation
from cli.backups import backup_file
from cli.backups.backup_file import Manifest, Table
from cli.options import json_option, print_json
from models import Base
from services.common.outages import describe
from services.gate.gate_pool import Database
from settings import Settings, SetupError


@click.command()
@click.argument(
    "file", type=click.Path(dir_okay=False, allow_dash=True, resolve_path=True, path_type=Path)
)
@click.option(
    "--with-key/--without-key",
    default=None,
    help="Whether the secret key goes in. By default it does not.",
)
@json_option
def backup(file: Path, with_key: bool | None, as_json: bool) -> None:
    """Write the whole installation to one encrypted file, while it runs."""
    if file == Path("-"):  # A pipe would get our messages, and no backup.
        raise click.UsageError("A backup cannot go to standard output. Name a file.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the draft is removed.
    settings = installation.find()
    manifest = write(settings, file, with_key=bool(with_key))
    rows, size = sum(table.rows for table in manifest.tables.values()), file.stat().st_size
    if as_json:
        facts = {"made_at": manifest.made_at, "has_secret_key": manifest.has_secret_key}
        print_json({"file": str(file), **facts, "rows": rows, "bytes": size})
    else:
        click.echo(f"Wrote {file}: {rows:,} rows in {size / 1e6:,.1f} MB.")
        click.echo(
            "The secret key is in it: whoever has this file can read everything."
            if with_key
            else "It is encrypted, and the secret key is not in it. Only that key opens it."
        )
    if settings.secret_key and not manifest.opens_with(settings.require_secret_key()):
        raise SetupError(
            "The backup is whole, but the secret key that is set here does not open it. "
            "Was the key rotated? Set and keep the one that the installation uses now."
        )
    if with_key is None and installation.key_is_only_in_the_folder(settings):
        raise SetupError(
            f"The backup is whole, but the only key that opens it is {settings.key_file}, which "
            "would be lost with this machine. Run `paidonce key export FILE` once, and keep that "
            "file in a safe place, apart from the backups."
        )


def write(settings: Settings, path: Path, *, with_key: bool) -> Manifest:
    """Write a backup from one snapshot of the database, and return its manifest."""
    with backup_file.writing(path) as file, installation.as_owner(settings) as database:
        database.isolation_level, database.read_only = psycopg.IsolationLevel.REPEATABLE_READ, True
        try:
            manifest = _copy_everything(database, file, settings, with_key)
        except InsufficientPrivilege as error:
            raise SetupError(
                f"Not every row can be read, so no backup was made. {describe(error)}\n"
                "DATABASE_URL must name the database's owner."
            ) from None
        except UndefinedTable:
            raise SetupError("This database holds no installation. Check DATABASE_URL.") from None
        file.finish(manifest, settings.require_secret_key() if with_key else None)
    return manifest


def _copy_everything(
    database: Database, file: backup_file.Writer, settings: Settings, with_key: bool
) -> Manifest:
    database.execute(backup_file.COPY_SETTINGS)
    [(version, made_at)] = database.execute("SELECT version_num, now() FROM alembic_version")
    if version != installation.schema_versions()[-1]:
        raise SetupError("The database is of another version. Back it up with that version.")
    # Lock all tables first, so that no schema change can spoil the backup halfway through.
    everything = SQL(", ").join(map(Identifier, Base.metadata.tables))
    database.execute(SQL("LOCK {} IN ACCESS SHARE MODE").format(everything))
    wrapped_roots = dict(database.execute("SELECT fingerprint, wrapped_root FROM secret_keys"))
    [(backup_key,)] = database.execute("SELECT backup_key FROM installation")
    if with_key:
        installation.check_key(settings, *wrapped_roots)

    tables = {}
    for name, table in Base.metadata.tables.items():
        columns = [column.name for column in table.columns if column.computed is None]
        tables[name] = Table(columns=columns, rows=_copy_out(database, name, columns, file))
    sequences = database.execute(
        """
        SELECT sequencename, last_value FROM pg_sequences
        WHERE schemaname = current_schema() AND last_value IS NOT NULL
        """
    )
    return Manifest(
        format="paidonce backup 2",
        made_at=made_at,
        schema_version=version,
        has_secret_key=with_key,
        key_fingerprints=[fingerprint.hex() for fingerprint in wrapped_roots],
        encryption=file.encryption(backup_key, wrapped_roots),
        tables=tables,
        sequences=dict(sequences.fetchall()),
    )


def _copy_out(database: Database, table: str, columns: list[str], file: backup_file.Writer) -> int:
    statement = SQL("COPY (SELECT {} FROM {}) TO STDOUT")
    listed, cursor = SQL(", ").join(map(Identifier, columns)), database.cursor()
    with cursor.copy(statement.format(listed, Identifier(table))) as rows:
        file.add_table(table, map(bytes, rows))
    return cursor.rowcount
