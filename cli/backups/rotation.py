"""Replaces the root key and every tenant's keys, and re-encrypts all data while the shops run."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from psycopg.sql import SQL, Composable, Composed, Identifier

from models import Base
from services.gate.gate_pool import Database
from services.stock.batches import STOCK_LOCK
from services.stock.code_parts import main_part
from tenants.directory import new_token
from tenants.root_key import ROTATION_LOCK
from tenants.vault import Vault, backup_public_key, key_fingerprint, unwrap_root, wrap_root


class SealedColumn(NamedTuple):
    table: str
    column: str
    purpose: str
    """An SQL expression for the purpose that a row's value is sealed for."""
    rows_at_once: int = 200


SEALED_COLUMNS = (
    SealedColumn("connection_settings", "sealed", "'settings of ' || connection"),
    SealedColumn("destinations", "sealed_settings", "'settings of ' || id"),
    SealedColumn("shops", "sealed_smtp", "'smtp'"),
    SealedColumn("users", "sealed_totp", "'totp'"),
    SealedColumn("mails", "sealed_link", "'link'"),
    SealedColumn("mailboxes", "sealed_tokens", "'tokens'"),
    SealedColumn("received_mails", "sealed_text", "'mail text'"),
    SealedColumn("received_mails", "sealed_quote", "'mail quote'"),
    SealedColumn("imports", "sealed_file", "'import file'", rows_at_once=1),
    SealedColumn("imports", "sealed_codes", "'import codes'", rows_at_once=1),
    SealedColumn("imports", "sealed_preview", "'import preview'"),
    SealedColumn("statements", "sealed_file", "'statement file'", rows_at_once=1),
    SealedColumn("statements", "sealed_examples", "'statement examples'"),
    SealedColumn("fulfilments", "sealed_answer", "'answer of ' || id"),
    SealedColumn("messages", "sealed_text", "'text of ' || id"),
    SealedColumn("messages", "sealed_callback", "'callback of ' || id"),
    SealedColumn("attachment_chunks", "sealed", "'chunk ' || place || ' of ' || attachment_id", 10),
    SealedColumn("erasures", "sealed_mention", "'mention'"),
    SealedColumn("codes", "sealed", "'code'"),
)

Row = tuple[Any, ...]


def replace_keys(database: Database, secret_key: str) -> dict[int, Vault]:
    """Make a new root key and new tenants' keys, and end sign-ins and links. Returns the vaults.

    The caller holds the lock on `secret_keys`, where this secret key must be the only one.
    """
    database.execute(f"SELECT pg_advisory_xact_lock({ROTATION_LOCK})")
    [(wrapped_root,)] = database.execute("SELECT wrapped_root FROM secret_keys")
    old_root, new_root = unwrap_root(secret_key, wrapped_root), new_token()
    vaults = {}
    tenants = database.execute("SELECT id, slug, wrapped_keys FROM tenants ORDER BY id").fetchall()
    for tenant_id, slug, wrapped_keys in tenants:
        vault = vaults[tenant_id] = Vault.unwrap(old_root, slug, wrapped_keys).with_new_keys()
        database.execute(
            "UPDATE tenants SET wrapped_keys = %s WHERE id = %s",
            [vault.wrap(new_root, slug), tenant_id],
        )
    database.execute(
        "UPDATE secret_keys SET wrapped_root = %s WHERE fingerprint = %s",
        [wrap_root(secret_key, new_root), key_fingerprint(secret_key)],
    )
    database.execute("UPDATE installation SET backup_key = %s", [backup_public_key(new_root)])
    database.execute("DELETE FROM logins; DELETE FROM tickets")
    return vaults


def wait_for_older_transactions(database: Database) -> None:
    """Wait until no transaction is left that may know only the old keys."""
    [(now,)] = database.execute("SELECT clock_timestamp()")
    older = """
        SELECT FROM pg_stat_activity
        WHERE datname = current_database() AND usename = current_user AND xact_start < %s
          AND backend_type = 'client backend' AND pid <> pg_backend_pid()
    """
    while database.execute(older, [now]).rowcount:
        time.sleep(0.2)


def reencrypt(database: Database, tenant_id: int, vault: Vault) -> int:
    """Seal a tenant's values with its newest key, in short transactions. Returns their number."""
    count = 0
    for sealed in SEALED_COLUMNS:
        after: Row | None = None
        while keys := _next_keys(database, sealed, tenant_id, after):
            # A sale may hold one of these rows and want another, so no row is waited for while
            # others are held.
            done = _reseal(database, sealed, vault, keys, lock="SKIP LOCKED")
            for key in set(keys) - done:
                _reseal(database, sealed, vault, [key], lock="")
            count, after = count + len(keys), keys[-1]
    return count


def _key_columns(sealed: SealedColumn) -> list[Identifier]:
    return [Identifier(column.name) for column in Base.metadata.tables[sealed.table].primary_key]


def _statement(text: str, sealed: SealedColumn, **more: Composable) -> Composed:
    key = _key_columns(sealed)
    return SQL(text).format(
        table=Identifier(sealed.table),
        column=Identifier(sealed.column),
        key=SQL(", ").join(key),
        key_values=SQL(", ").join([SQL("%s")] * len(key)),
        **more,
    )


def _next_keys(
    database: Database, sealed: SealedColumn, tenant_id: int, after: Row | None
) -> list[Row]:
    onward = "AND ({key}) > ({key_values})" if after else ""
    # A value that was erased may be empty instead of null.
    listing = f"""
        SELECT {{key}} FROM {{table}} WHERE tenant_id = %s AND {{column}} <> '' {onward}
        ORDER BY {{key}} LIMIT %s
    """
    parameters = [tenant_id, *(after or ()), sealed.rows_at_once]
    return database.execute(_statement(listing, sealed), parameters).fetchall()


def _reseal(
    database: Database, sealed: SealedColumn, vault: Vault, keys: Sequence[Row], lock: str
) -> set[Row]:
    """Seal the rows from the first key to the last anew. Returns the keys of those it locked."""
    # A new fingerprint changes a unique key, and so would wait for a delivery that names the code.
    strength = "UPDATE" if sealed.table == "codes" else "NO KEY UPDATE"
    locking = f"""
        SELECT {{column}}, {sealed.purpose}, {{key}} FROM {{table}}
        WHERE tenant_id = %s AND ({{key}}) >= ({{key_values}}) AND ({{key}}) <= ({{key_values}})
          AND {{column}} <> ''
        FOR {strength} {lock}
    """
    tenant_id = keys[0][0]
    with database.transaction():
        if sealed.table == "codes":  # No import may look for duplicates while fingerprints change.
            database.execute(f"SELECT pg_advisory_xact_lock({STOCK_LOCK}, %s::int)", [tenant_id])
        rows = database.execute(_statement(locking, sealed), [tenant_id, *keys[0], *keys[-1]])
        opened = {
            tuple(key): (vault.unseal_bytes(value, purpose), purpose)
            for value, purpose, *key in rows
        }
        database.cursor().executemany(
            _statement("UPDATE {table} SET {column} = %s WHERE ({key}) = ({key_values})", sealed),
            [(vault.seal_bytes(*value), *key) for key, value in opened.items()],
        )
        if sealed.table == "codes":
            database.cursor().executemany(
                "UPDATE codes SET fingerprint = %s WHERE (tenant_id, id) = (%s, %s)",
                [
                    (vault.fingerprint(main_part(code.decode())), *key)
                    for key, (code, _) in opened.items()
                ],
            )
    return set(opened)
