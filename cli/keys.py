"""`paidonce key`: rotating the secret key. See `tenants/root_key.py` for why nothing notices."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC
from typing import BinaryIO

import click
from pydantic import SecretStr, ValidationError

from cli import installation
from cli.data_folder import DataFolder, new_secret_key
from cli.options import json_option, print_json
from services.gate_pool import Database
from settings import Settings, SetupError
from tenants.root_key import root_key
from tenants.vault import key_fingerprint, wrap_root

LONGEST_KEY_FILE_BYTES = 4096
_OLD_BACKUPS = "A backup that was made without its key still needs the key of its day."


def key_id(fingerprint: bytes) -> str:
    return fingerprint.hex()[:12]


def _id_of(secret_key: str) -> str:
    return key_id(key_fingerprint(secret_key))


def _checked_settings() -> Settings:
    settings = installation.find()
    installation.checked_app(settings)
    return settings


@contextmanager
def _changing_keys(settings: Settings) -> Iterator[tuple[Database, dict[str, bytes]]]:
    """One at a time, and only with a key that is still accepted: so one key always remains."""
    with installation.as_owner(settings) as database:
        database.execute("LOCK secret_keys IN EXCLUSIVE MODE")
        accepted = [it for (it,) in database.execute("SELECT fingerprint FROM secret_keys")]
        installation.check_key(settings, *accepted)
        yield database, {key_id(it): it for it in accepted}


def _add(settings: Settings, new_key: str) -> None:
    with _changing_keys(settings) as (database, _):
        database.execute(
            """
            INSERT INTO secret_keys (fingerprint, wrapped_root) VALUES (%s, %s)
            ON CONFLICT DO NOTHING
            """,
            [key_fingerprint(new_key), wrap_root(new_key, root_key(settings))],
        )


def _drop(database: Database, fingerprint: bytes) -> None:
    database.execute("DELETE FROM secret_keys WHERE fingerprint = %s", [fingerprint])


def _read_key(file: BinaryIO) -> str:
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
    """Rotate the secret key, while everything runs."""


@key.command()
def rotate() -> None:
    """Replace the key in the data folder with a new one, and drop the old."""
    settings = _checked_settings()
    folder = DataFolder(settings.data_dir)
    old_key, new_key = settings.require_secret_key(), new_secret_key()
    if installation.key_is_in_the_environment():
        raise SetupError(
            "The key comes from PAIDONCE_SECRET_KEY, which this command cannot change. Run "
            "`paidonce key add`, set the new key on every machine, and run `paidonce key drop`."
        )
    # In this order, the file holds an accepted key wherever a crash may come.
    _add(settings, new_key)
    with _changing_keys(settings) as (database, _):
        folder.keep_secret_key(new_key)
        _drop(database, key_fingerprint(old_key))
    click.echo(f"{folder.key_file} holds the new key {_id_of(new_key)}. Back it up.")
    click.echo(f"Dropped {_id_of(old_key)}. {_OLD_BACKUPS}")


@key.command()
@click.argument("file", type=click.File("rb"))
def add(file: BinaryIO) -> None:
    """Accept the key in FILE (- for standard input), beside the present one."""
    settings, new_key = _checked_settings(), _read_key(file)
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
    with _changing_keys(settings) as (database, accepted):
        if unwanted not in accepted:
            raise SetupError(f"There is no key {unwanted!r}. See `paidonce key list`.")
        _drop(database, accepted[unwanted])
    click.echo(f"Dropped {unwanted}. {_OLD_BACKUPS}")


@key.command("list")
@json_option
def list_keys(as_json: bool) -> None:
    """List the keys that are accepted, the oldest first."""
    settings = _checked_settings()
    ours = key_fingerprint(settings.require_secret_key())
    with installation.as_owner(settings) as database:
        rows = database.execute("SELECT fingerprint, added_at FROM secret_keys ORDER BY added_at")
        keys = [{"id": key_id(it), "added_at": at, "in_use_here": it == ours} for it, at in rows]
    if as_json:
        print_json(keys)
        return
    for it in keys:
        here = "  in use here" if it["in_use_here"] else ""
        click.echo(f"{it['id']}  added {it['added_at'].astimezone(UTC):%Y-%m-%d %H:%M} UTC{here}")
