"""`paidonce key` exports the secret key, and rotates keys while everything runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC
from pathlib import Path
from typing import BinaryIO

import click
from pydantic import SecretStr, ValidationError

from cli import installation, private_files
from cli.backups import rotation
from cli.data_folder import DataFolder, new_secret_key
from cli.installation import key_id
from cli.options import json_option, print_json
from services.gate.gate_pool import Database
from settings import Settings, SetupError
from tenants.root_key import RECHECK_SECONDS
from tenants.vault import CannotDecrypt, key_fingerprint, unwrap_root, wrap_root

LONGEST_KEY_FILE_BYTES = 4096
_OLD_BACKUPS_NOTE = "A backup that was made without its key still needs the key of its day."


def _id_of(secret_key: str) -> str:
    return key_id(key_fingerprint(secret_key))


def _checked_settings() -> Settings:
    settings = installation.find()
    installation.checked_app(settings)
    return settings


@contextmanager
def _locked_keys(settings: Settings) -> Iterator[tuple[Database, dict[str, bytes]]]:
    """Lock the secret keys, and yield the connection and the accepted fingerprints by key id.

    Changes run one at a time, and only with a key that is still accepted, so one key always
    remains.
    """
    with installation.as_owner(settings) as database:
        database.execute("LOCK secret_keys IN EXCLUSIVE MODE")
        accepted = [
            fingerprint
            for (fingerprint,) in database.execute("SELECT fingerprint FROM secret_keys")
        ]
        installation.check_key(settings, *accepted)
        yield database, {key_id(fingerprint): fingerprint for fingerprint in accepted}


def _add(settings: Settings, new_key: str) -> None:
    ours = settings.require_secret_key()
    with _locked_keys(settings) as (database, _):
        [(wrapped_root,)] = database.execute(
            "SELECT wrapped_root FROM secret_keys WHERE fingerprint = %s", [key_fingerprint(ours)]
        )
        database.execute(
            """
            INSERT INTO secret_keys (fingerprint, wrapped_root) VALUES (%s, %s)
            ON CONFLICT DO NOTHING
            """,
            [key_fingerprint(new_key), wrap_root(new_key, unwrap_root(ours, wrapped_root))],
        )


def _drop(database: Database, fingerprint: bytes) -> None:
    database.execute("DELETE FROM secret_keys WHERE fingerprint = %s", [fingerprint])


def read_key(file: BinaryIO) -> str:
    """Return the secret key in a file. Raises SetupError if the file holds anything else."""
    content = file.read(LONGEST_KEY_FILE_BYTES + 1)
    text = content.decode(errors="surrogateescape").strip()
    if text and text.isprintable() and len(content) <= LONGEST_KEY_FILE_BYTES:
        with suppress(ValidationError):
            return Settings(secret_key=SecretStr(text)).require_secret_key()
    raise SetupError(
        "The file must hold one line of 32 characters or more, as `openssl rand -hex 32` makes it."
    )


@click.group()
def key() -> None:
    """Export the secret key, and rotate keys while everything runs."""


@key.command()
@click.argument("file", type=click.Path(dir_okay=False, resolve_path=True, path_type=Path))
def export(file: Path) -> None:
    """Write the secret key to FILE, which only its owner can read. Backups need it."""
    settings = installation.read_environment()
    if settings.secret_key is None:
        raise SetupError(f"PAIDONCE_SECRET_KEY is not set, and {settings.data_dir} holds no key.")
    secret_key, folder = settings.require_secret_key(), DataFolder(settings.data_dir)
    content = f"{secret_key}\n".encode()
    if file.is_relative_to(folder.path):
        raise SetupError("A copy in the data folder would be lost with it. Choose another place.")
    try:
        # An earlier key may be all that opens an earlier backup.
        if file.exists() and (not file.is_file() or file.read_bytes() not in (b"", content)):
            raise SetupError(f"{file} is there already, with other content. Choose another name.")
        with private_files.written(file) as opened:
            opened.write(content)
    except OSError as error:
        raise SetupError(f"{file} could not be written: {error.strerror}.") from None
    if secret_key == folder.secret_key():
        folder.note_export(secret_key)
    click.echo(
        f"Wrote the key {_id_of(secret_key)} to {file}. Keep it off this machine, and apart from "
        "the backups: together they open everything."
    )


@key.command()
@click.option(
    "--all",
    "all_keys",
    is_flag=True,
    help="Replace the root key and the tenants' keys too, and encrypt everything anew.",
)
def rotate(all_keys: bool) -> None:
    """Replace the key in the data folder with a new one, and drop the old."""
    settings = _checked_settings()
    if all_keys:
        with _locked_keys(settings) as (database, accepted):
            _check_no_process_is_locked_out(database, settings, accepted)
    if not installation.key_is_in_the_environment():
        settings = _replace_the_folders_key(settings)
    elif all_keys:
        click.echo(
            "The secret key comes from PAIDONCE_SECRET_KEY, and stays. If it has leaked too, "
            "replace it with `paidonce key add` and `paidonce key drop`, and then run this again."
        )
    else:
        raise SetupError(
            "The key comes from PAIDONCE_SECRET_KEY, which this command cannot change. Run "
            "`paidonce key add`, set the new key on every machine, and run `paidonce key drop`."
        )
    if all_keys:
        _replace_all_other_keys(settings)


def _replace_the_folders_key(settings: Settings) -> Settings:
    folder = DataFolder(settings.data_dir)
    old_key, new_key = settings.require_secret_key(), new_secret_key()
    if not folder.was_exported(old_key):
        click.echo(
            f"The old key was never exported, so it is kept as {folder.keep_old_key(old_key)}. "
            "Earlier backups need it. Move it off this machine."
        )
    # In this order, the file holds an accepted key wherever a crash may come.
    _add(settings, new_key)
    with _locked_keys(settings) as (database, _):
        folder.keep_secret_key(new_key)
        _drop(database, key_fingerprint(old_key))
    click.echo(
        f"{folder.key_file} holds the new key {_id_of(new_key)}. "
        "Keep a copy with `paidonce key export FILE`."
    )
    click.echo(f"Dropped {_id_of(old_key)}. {_OLD_BACKUPS_NOTE}")
    return settings.model_copy(update={"secret_key": SecretStr(new_key)})


def _check_no_process_is_locked_out(
    database: Database, settings: Settings, accepted: dict[str, bytes]
) -> None:
    """Refuse if a process would be left without a secret key that opens the new root key."""
    if len(accepted) > 1:
        raise SetupError(
            f"{len(accepted)} secret keys are accepted. Start every process with this one, drop "
            "the others (see `paidonce key list`), and run this again."
        )
    # A key from the environment is read once, whereas the data folder's is read again.
    is_from_environment = installation.key_is_in_the_environment()
    ours = (
        installation.application_name(settings.require_secret_key()) if is_from_environment else ""
    )
    stale = database.execute(
        """
        SELECT FROM pg_stat_activity WHERE datname = current_database()
           AND application_name LIKE 'paidonce %%' AND application_name <> %s
        """,
        [ours],
    )
    if stale.rowcount:
        raise SetupError(
            "A running process has a PAIDONCE_SECRET_KEY that would not open the new keys. Start "
            "each process again with the key that this command has, and run it again."
        )


def _replace_all_other_keys(settings: Settings) -> None:
    with _locked_keys(settings) as (database, accepted):
        _check_no_process_is_locked_out(database, settings, accepted)
        vaults = rotation.replace_keys(database, settings.require_secret_key())
    all_have_noticed = time.monotonic() + RECHECK_SECONDS
    click.echo(
        "The root key and the tenants' keys are new, and sign-ins and mailed links have ended. "
        "Encrypting everything anew; if this is interrupted, run it again."
    )
    with installation.as_owner(settings) as database:
        database.autocommit = True
        rotation.wait_for_older_transactions(database)
        try:
            count = sum(rotation.reencrypt(database, *tenant) for tenant in vaults.items())
        except CannotDecrypt as error:
            raise SetupError(
                f"Stopped, and nothing is lost: {error}. Is another rotation under way?"
            ) from None
    time.sleep(max(all_have_noticed - time.monotonic(), 0))
    click.echo(f"Encrypted {count:,} values anew. Make a new backup.")


@key.command()
@click.argument("file", type=click.File("rb"))
def add(file: BinaryIO) -> None:
    """Accept the key in FILE (- for standard input), beside the present one."""
    settings, new_key = _checked_settings(), read_key(file)
    if settings.secret_key == SecretStr(new_key):
        raise SetupError("That is the key which is in use here. Make a new one.")
    _add(settings, new_key)
    click.echo(
        f"The key {_id_of(new_key)} is accepted too. Set it on every machine, and then run "
        f"`paidonce key drop {_id_of(settings.require_secret_key())}`."
    )


@key.command()
@click.argument("unwanted", metavar="ID")
def drop(unwanted: str) -> None:
    """Stop accepting a key. Running processes go on, but none can start with it."""
    settings = _checked_settings()
    if unwanted == _id_of(settings.require_secret_key()):
        raise SetupError("That is the key which is in use here. Run this with the new key set.")
    with _locked_keys(settings) as (database, accepted):
        if unwanted not in accepted:
            raise SetupError(f"There is no key {unwanted!r}. See `paidonce key list`.")
        _drop(database, accepted[unwanted])
    click.echo(f"Dropped {unwanted}. {_OLD_BACKUPS_NOTE}")


@key.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List the keys that are accepted, the oldest first."""
    settings = _checked_settings()
    ours = key_fingerprint(settings.require_secret_key())
    with installation.as_owner(settings) as database:
        rows = database.execute("SELECT fingerprint, added_at FROM secret_keys ORDER BY added_at")
        keys = [
            {"id": key_id(fingerprint), "added_at": at, "in_use_here": fingerprint == ours}
            for fingerprint, at in rows
        ]
    if as_json:
        print_json(keys)
        return
    for entry in keys:
        here = "  in use here" if entry["in_use_here"] else ""
        click.echo(
            f"{entry['id']}  added {entry['added_at'].astimezone(UTC):%Y-%m-%d %H:%M} UTC{here}"
        )
