"""Finds the installation that a command is meant for, and checks that it is fit to run."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from flask import Flask
from psycopg.errors import UndefinedFunction, UndefinedTable
from pydantic import SecretStr, ValidationError
from sqlalchemy.exc import DBAPIError

import migrations
import models
from app import create_app
from cli import logs
from cli.data_folder import DataFolder, Running
from models import Tenant, db, driver, query
from providers.fields import field_errors
from services.common.outages import describe
from services.common.refusals import NotFound
from services.gate.gate_pool import Database
from settings import Settings, SetupError
from tenants import directory
from tenants.root_key import root_key
from tenants.scope import escapes_the_policy, tenant_scope
from tenants.vault import CannotDecrypt, key_fingerprint

_RUN_MIGRATE = "The database is not set up for this version. Run `paidonce migrate`."
_WRONG_KEY = (
    "The secret key is not the one that this database was made with or rotated to, so its secrets "
    "and codes cannot be read. Set PAIDONCE_SECRET_KEY to the right key."
)


def read_environment() -> Settings:
    """Read the settings and set up logging. The secret key may come from the data folder."""
    try:
        settings = Settings()
    except ValidationError as error:
        lines = [f"{variable_of(name)}: {why}" for name, why in field_errors(error)]
        raise SetupError("\n".join(lines)) from None
    logs.configure(settings.log_level)
    if settings.secret_key:  # libpq reads it. `key rotate --all` looks for those with an old key.
        os.environ["PGAPPNAME"] = application_name(settings.require_secret_key())
    return with_the_folders_key(settings)


def key_id(fingerprint: bytes) -> str:
    return fingerprint.hex()[:12]


def application_name(secret_key: str) -> str:
    """Return what PostgreSQL calls a process that has this key from its environment."""
    return f"paidonce {key_id(key_fingerprint(secret_key))}"


def variable_of(setting: str) -> str:
    """Return the name of a setting's environment variable."""
    return setting if setting.isupper() else f"PAIDONCE_{setting.upper()}"


def key_is_in_the_environment() -> bool:
    return Settings().secret_key is not None


def key_is_only_in_the_folder(settings: Settings) -> bool:
    """Say whether the key is the data folder's, and has never been exported."""
    if settings.secret_key is None or key_is_in_the_environment():
        return False
    return not DataFolder(settings.data_dir).was_exported(settings.require_secret_key())


def with_the_folders_key(settings: Settings) -> Settings:
    if settings.secret_key is None and (key := DataFolder(settings.data_dir).secret_key()):
        return settings.model_copy(update={"secret_key": SecretStr(key)})
    return settings


def running_up(settings: Settings) -> Running | None:
    """Return the data folder's running `paidonce up`, unless the settings name another database."""
    running = DataFolder(settings.data_dir).running()
    return running if running and settings.database_url in ("", running.database_url) else None


def with_defaults(settings: Settings, **defaults: str) -> Settings:
    """Return the settings with these defaults for whatever the environment does not set."""
    unset = {
        name: value for name, value in defaults.items() if name not in settings.model_fields_set
    }
    return settings.model_copy(update=unset)


def with_addresses_of_up(settings: Settings) -> Settings:
    """Return the settings with a running `paidonce up`'s addresses for those that are unset."""
    if up := running_up(settings):
        return with_defaults(
            settings,
            database_url=up.database_url,
            redis_url=up.redis_url,
            base_url=up.base_url,
            gate_url=up.local_url,
        )
    return settings


def find(*, needs_redis: bool = False) -> Settings:
    """Return the settings of the installation to work on. Raises SetupError if there is none."""
    settings = with_addresses_of_up(read_environment())
    if not settings.database_url or (needs_redis and not settings.redis_url):
        raise SetupError(
            f"No `paidonce up` is running in {settings.data_dir}. Start it, point "
            "PAIDONCE_DATA_DIR at one that is, or set DATABASE_URL and REDIS_URL."
        )
    return settings


def check_key(settings: Settings, *stored_fingerprints: bytes) -> None:
    """Raise SetupError unless our secret key has one of the stored fingerprints."""
    if key_fingerprint(settings.require_secret_key()) not in stored_fingerprints:
        raise SetupError(_WRONG_KEY)


def schema_versions() -> list[str]:
    """Return the schema versions that this program knows, the newest last."""
    files = Path(migrations.__file__).with_name("versions").glob("[0-9]*.py")
    return sorted(path.name.partition("_")[0] for path in files)


def sql_scripts() -> list[str]:
    """Return the scripts of functions, triggers and rights, which `migrate` always runs last."""
    files = Path(models.__file__).with_name("sql").glob("*.sql")
    return [path.read_text() for path in sorted(files)]


def scripts_marker() -> str:
    """Return the name of the function that `migrate` creates to mark these scripts as run.

    The marks of earlier versions stay.
    """
    return f"ran_scripts_{hashlib.sha256(''.join(sql_scripts()).encode()).hexdigest()[:16]}"


def needs_migrating(version: str, *, has_mark: bool) -> bool:
    ours = schema_versions()[-1]
    return version < ours or (version == ours and not has_mark)


def checked_app(settings: Settings) -> Flask:
    """Build the application, and check its schema, secret key and database role."""
    app = create_app(settings)
    with app.app_context():
        try:
            version = query.value("SELECT version_num FROM alembic_version")
            has_mark = query.value("SELECT to_regproc(:it) IS NOT NULL", it=scripts_marker())
            unguarded = escapes_the_policy()
        except DBAPIError as error:
            if isinstance(error.orig, UndefinedFunction | UndefinedTable):
                raise SetupError(_RUN_MIGRATE) from None
            raise SetupError(f"The database cannot be used. {describe(error)}") from None
        db.session.close()
        db.engine.dispose()  # The web server forks next, and must not share this connection.

    if needs_migrating(version, has_mark=has_mark):
        raise SetupError(_RUN_MIGRATE)
    try:
        root_key(settings)
    except CannotDecrypt:
        raise SetupError(_WRONG_KEY) from None
    if unguarded:
        raise SetupError(
            "Row-level security does not bind the restricted database role. It must not be a "
            "superuser, have BYPASSRLS or own the tables; `paidonce migrate` restores the policies."
        )
    return app


def as_owner(settings: Settings) -> Database:
    """Open a plain connection in no tenant's scope, for work on the installation as a whole."""
    return driver.connect(settings.database_url)


def check_gate_database(settings: Settings) -> None:
    """Raise SetupError unless the gate's own pool leads to the main database.

    Events that went to another database would be answered with 200, and never settled.
    """
    if not settings.gate_database_url:
        return
    which = "SELECT current_database(), pg_postmaster_start_time()"
    with as_owner(settings) as database:
        ours = database.execute(which).fetchall()
    try:
        with driver.connect(settings.gate_database_url) as database:
            the_gates = database.execute(which).fetchall()
    except psycopg.Error as error:
        why = describe(error)
        raise SetupError(f"PAIDONCE_GATE_DATABASE_URL cannot be reached. {why}") from None
    if the_gates != ours:
        raise SetupError("PAIDONCE_GATE_DATABASE_URL leads to another database than DATABASE_URL.")


@contextmanager
def opened() -> Iterator[Settings]:
    """Enter the checked application's context, for a command that works on the books."""
    settings = find()
    with checked_app(settings).app_context():
        yield settings


def named_tenant(slug: str) -> Tenant:
    if tenant := directory.shop(slug):
        return tenant
    raise NotFound(f"There is no tenant {slug!r}.")


@contextmanager
def opened_as(slug: str) -> Iterator[Settings]:
    """Open the installation, and enter the scope of the tenant with this slug."""
    with opened() as settings, tenant_scope(named_tenant(slug)):
        yield settings
