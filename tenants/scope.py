"""Sets the tenant in scope, for Python and for PostgreSQL alike."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import psycopg
from sqlalchemy.exc import InvalidatePoolError
from sqlalchemy.orm.attributes import set_committed_value
from sqlalchemy.pool import ConnectionPoolEntry

from models import Tenant, db, query
from models.driver import DriverConnection
from tenants.log_context import about
from tenants.root_key import open_vault
from tenants.vault import Vault

POLICY_BINDS = """
    SELECT bool_and(row_security_active(t.oid)) FROM pg_class t
    JOIN pg_attribute a ON a.attrelid = t.oid AND a.attname = 'tenant_id'
    WHERE t.relkind = 'r' AND pg_table_is_visible(t.oid)
      AND t.relname NOT IN ('api_keys', 'domains')
"""

_tenant: ContextVar[Tenant | None] = ContextVar("tenant", default=None)
_wants_shop_version = ContextVar("wants shop version", default=False)


def begin(connection: DriverConnection, entry: ConnectionPoolEntry, _proxy: object) -> None:
    """Begin a transaction in the tenant's scope, on a connection that leaves the session's pool.

    That also tests the connection, and the pool replaces one that broke while it was idle. If a new
    one breaks, the database is down, and the caller gets the error that says so.
    """
    tenant, was_used = _tenant.get(), "shop version" in entry.info
    scope = f"begin_scope({tenant.id:d})" if tenant else "begin_scope(NULL)"
    try:
        wrapped_keys, entry.info["shop version"] = connection.begin_with(
            f"SELECT {scope}, {'shop_version()' if _wants_shop_version.get() else 'NULL'}"
        )
    except psycopg.Error as error:
        if connection.closed and was_used:
            raise InvalidatePoolError from error
        raise
    if tenant and wrapped_keys:
        set_committed_value(tenant, "wrapped_keys", bytes.fromhex(wrapped_keys.decode()))


def begin_with_shop_version() -> str:
    """Begin the scope's first transaction, and return `shop_version()` from the same round trip."""
    asking = _wants_shop_version.set(True)
    try:
        version: bytes | None = db.session.connection().info["shop version"]
    finally:
        _wants_shop_version.reset(asking)
    return (version or b"").decode()


@contextmanager
def tenant_scope(tenant: Tenant) -> Iterator[None]:
    """Run as this tenant. It commits what came before, and rolls back what is left at its end."""
    if db.session().in_transaction():
        db.session.commit()
    db.session.close()  # Or the session would answer from another tenant's objects.
    outer = _tenant.get()
    _tenant.set(tenant)
    try:
        with about(tenant=tenant.slug):
            yield
    finally:
        _tenant.set(outer)
        db.session.close()


@contextmanager
def acting_as(tenant: Tenant) -> Iterator[None]:
    """Switch to this tenant for a part of the transaction, such as to create or copy a tenant."""
    outer = _tenant.get()
    db.session.flush()
    query.run("SELECT enter_scope(:id)", id=tenant.id)
    _tenant.set(tenant)
    try:
        with about(tenant=tenant.slug):
            yield
        db.session.flush()
        query.run("SELECT enter_scope(:id)", id=outer and outer.id)
    except BaseException:
        db.session.rollback()
        raise
    finally:
        _tenant.set(outer)


def has_tenant() -> bool:
    return _tenant.get() is not None


def current_tenant() -> Tenant:
    tenant = _tenant.get()
    if tenant is None:
        raise LookupError("no tenant is in scope")
    return tenant


def current_vault() -> Vault:
    tenant = current_tenant()
    return open_vault(tenant.slug, tenant.wrapped_keys)


def refresh_vault() -> None:
    """Reload the tenant's keys, in case they were rotated while this transaction awaited a lock."""
    tenant = current_tenant()
    wrapped_keys = query.value("SELECT wrapped_keys FROM tenants WHERE id = :id", id=tenant.id)
    set_committed_value(tenant, "wrapped_keys", wrapped_keys)


def across_tenants(calls: Iterable[tuple[str, bool]]) -> list[list[dict[str, Any]]]:
    """Call SQL functions that find due work of any tenant, and return the rows of each.

    This is the one door through row-level security, and only ids and counts pass it. After a
    restore a call finds nothing until the operator releases the hold, unless it comes with True.
    """
    held = "WHERE (SELECT restored_to FROM installation) IS NULL"
    found = [
        f"(SELECT json_agg(found) FROM (SELECT * FROM {call}) found {'' if on_hold else held})"
        for call, on_hold in calls
    ]
    return [rows or [] for rows in query.rows(f"SELECT {', '.join(found)}")[0]] if found else []


def escapes_the_policy() -> bool:
    """Tell whether this transaction could read every tenant's rows. It is checked at start."""
    return not query.value(POLICY_BINDS)
