"""Tracks a connection's signing secrets: which still verify, and which are in use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select, update

from models import Attempt, Connection, ConnectionSettings, db, query
from providers.adapter import Adapter
from services.connections import connection_store
from services.connections.provider_guides import GUIDES
from tenants.scope import current_vault

VERSIONS_RECALLED = 20
ATTEMPTS_RECALLED = 1000
USUAL_GRACE = timedelta(days=1)


@dataclass
class SigningSecret:
    adapter: Adapter
    retires_at: datetime | None
    """When it stops verifying, or None for the current secret."""
    verifies: bool
    versions: list[int] = field(default_factory=list)
    """The versions of the settings that have this secret. Changing any setting makes a version."""


@dataclass(frozen=True)
class Use:
    secret: SigningSecret
    last_at: datetime | None
    was_latest: bool


def history(connection: Connection) -> list[SigningSecret]:
    """Return the connection's recent signing secrets, the current one first."""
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
        adapter = connection_store.open_adapter(vault, connection.name, connection.provider, sealed)
        secret = SigningSecret(adapter, retires_at, still_verifies)
        secrets.setdefault(_signing_value(adapter), secret).versions.append(version)
    return list(secrets.values())


def uses(connection: Connection, secrets: list[SigningSecret]) -> list[Use]:
    """Return the last use of each secret that verifies, and of the last one that was retired."""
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
    for secret in secrets[: sum(secret.verifies for secret in secrets) + 1]:
        at = max(
            (row.at for row in signed if row.settings_version in secret.versions), default=None
        )
        found.append(Use(secret, at, at is not None and at == latest))
    return found


def rotate(
    connection: Connection, settings: Mapping[str, Any], grace: timedelta | None
) -> dict[str, str]:
    """Change settings of a locked connection, and return the secrets that were made for it.

    Where no `grace` is chosen, earlier secrets verify for a day. But one that never verified
    anything was a mistake that no sender depends on, so it ends at once.
    """
    if grace is None and connection_store.takes_hooks(connection):
        versions = history(connection)[0].versions
        if not _has_verified(connection, versions):
            mistaken = update(ConnectionSettings).where(
                ConnectionSettings.connection == connection.name,
                ConnectionSettings.version.in_(versions),
            )
            retirement = func.least(ConnectionSettings.retires_at, func.now())
            db.session.execute(mistaken.values(retires_at=retirement))
    return connection_store.rotate(connection, settings, USUAL_GRACE if grace is None else grace)


def _has_verified(connection: Connection, versions: list[int]) -> bool:
    """Return whether a sender has signed with one of these versions. A drill does not count."""
    signed = select(Attempt.seq).where(
        Attempt.connection == connection.name,
        Attempt.settings_version.in_(versions),
        ~Attempt.is_drill,
    )
    return db.session.scalar(signed.order_by(Attempt.seq.desc()).limit(1)) is not None


def change(connection: Connection, settings: Mapping[str, Any], grace: timedelta | None) -> bool:
    """Change a locked connection's settings, and return whether its signing secret changed.

    `grace` counts only if it did.
    """
    name = GUIDES[connection.provider].signing_setting
    rotates = name in settings and not connection_store.has_settings(
        connection, {name: settings[name]}
    )
    if rotates:
        rotate(connection, settings, grace)
    else:
        connection_store.rotate(connection, settings, None)
    return rotates


def overlaps(secrets: list[SigningSecret]) -> bool:
    """Return whether an earlier secret still verifies beside the current one."""
    return any(secret.verifies for secret in secrets[1:])


def _signing_value(adapter: Adapter) -> object:
    return getattr(adapter, GUIDES[adapter.name].signing_setting)
