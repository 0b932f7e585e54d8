"""The secrets that have signed for a connection: which still verify, and which are in use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select

from models import Connection, ConnectionSettings, db, query
from providers.adapter import Adapter
from services import connections
from services.provider_guides import GUIDES
from tenants.scope import current_vault

VERSIONS_RECALLED = 20
ATTEMPTS_RECALLED = 1000


@dataclass
class SigningSecret:
    adapter: Adapter
    retires_at: datetime | None
    """None for the current one."""
    verifies: bool
    versions: list[int] = field(default_factory=list)
    """Of the settings: a change of any other setting makes a version too."""


@dataclass(frozen=True)
class Use:
    secret: SigningSecret
    last_at: datetime | None
    was_latest: bool


def history(connection: Connection) -> list[SigningSecret]:
    """The current one first."""
    table = ConnectionSettings
    verifies = func.coalesce(table.retires_at > func.clock_timestamp(), True)
    versions = db.session.execute(
        select(table.version, table.sealed, table.retires_at, verifies)
        .where(table.connection == connection.name)
        .where(verifies | (table.version > connection.version - VERSIONS_RECALLED))
        .order_by(table.retires_at.desc().nulls_first(), table.version.desc())
    )
    vault = current_vault()
    secrets: dict[object, SigningSecret] = {}
    for version, sealed, retires_at, still_verifies in versions:
        adapter = connections.open_adapter(vault, connection.name, connection.provider, sealed)
        secret = SigningSecret(adapter, retires_at, still_verifies)
        secrets.setdefault(_signing_value(adapter), secret).versions.append(version)
    return list(secrets.values())


def uses(connection: Connection, secrets: list[SigningSecret]) -> list[Use]:
    """Of those that verify, and of the last that was retired."""
    signed = query.rows(
        """
        SELECT settings_version, max(received_at) AS at FROM (
            SELECT settings_version, received_at FROM attempts
            WHERE connection = :name AND settings_version IS NOT NULL ORDER BY seq DESC LIMIT :most
        ) newest GROUP BY settings_version
        """,
        name=connection.name,
        most=ATTEMPTS_RECALLED,
    )
    latest = max((row.at for row in signed), default=None)
    found = []
    for secret in secrets[: sum(it.verifies for it in secrets) + 1]:
        at = max((it.at for it in signed if it.settings_version in secret.versions), default=None)
        found.append(Use(secret, at, at is not None and at == latest))
    return found


def change(connection: Connection, settings: Mapping[str, Any], grace: timedelta) -> bool:
    """Of a locked connection. `grace` counts only if the signing secret is another one.

    Returns whether it is.
    """
    name = GUIDES[connection.provider].signing_setting
    rotates = name in settings and not connections.has_settings(connection, {name: settings[name]})
    connections.rotate(connection, settings, grace if rotates else None)
    return rotates


def overlaps(secrets: list[SigningSecret]) -> bool:
    return any(it.verifies for it in secrets[1:])


def _signing_value(adapter: Adapter) -> object:
    return getattr(adapter, GUIDES[adapter.name].signing_setting)
