"""Opens the root key, from which the installation's other keys derive.

It is random, and is stored once for each secret key that may open it. A process keeps it once it
has opened it, so secret keys come and go without a running process, a sign-in or a link noticing.
`paidonce key rotate --all` replaces it, which a process notices within `RECHECK_SECONDS`.
"""

import threading
import time
from contextlib import suppress
from functools import cache, lru_cache

import psycopg

from models import driver, query
from settings import Settings, current_settings
from tenants.vault import (
    CannotDecrypt,
    Vault,
    backup_public_key,
    key_fingerprint,
    new_wrapped_keys,
    unwrap_root,
)

RECHECK_SECONDS = 3
ROTATION_LOCK = "hashtext('root key')"


class _RootKeys:
    """The root keys that this process has opened, the newest first."""

    def __init__(self) -> None:
        self.opened: list[str] = []
        self._read_at = 0.0
        self._reading = threading.Lock()

    def refresh(self, settings: Settings, *, unless_read_since: float) -> None:
        """Read the stored root key again, unless it was read after that monotonic time."""
        with self._reading:
            if self.opened and self._read_at > unless_read_since:
                return
            self._read_at = time.monotonic()
            if (root := _read(settings)) and root not in self.opened:
                self.opened = [root, *self.opened]
        if not self.opened:
            raise CannotDecrypt("cannot decrypt with this secret key")


@cache  # Forks inherit it, so a part that is started again needs no key that was dropped since.
def _keys_for(database_url: str, secret_key: str) -> _RootKeys:
    return _RootKeys()


def _opened_keys(settings: Settings) -> _RootKeys:
    keys = _keys_for(settings.database_url, settings.require_secret_key())
    if not keys.opened:
        keys.refresh(settings, unless_read_since=0)
    return keys


def _read(settings: Settings) -> str | None:
    """Open the stored root key with our secret key, or with the one that has replaced it."""
    with driver.connect(settings.database_url) as database:
        wrapped = dict(database.execute("SELECT fingerprint, wrapped_root FROM secret_keys"))
    secret_key = settings.require_secret_key()
    is_running = bool(_keys_for(settings.database_url, secret_key).opened)
    if key_fingerprint(secret_key) not in wrapped and is_running and settings.key_file.exists():
        secret_key = settings.key_file.read_text().strip()
    wrapped_root = wrapped.get(key_fingerprint(secret_key))
    return unwrap_root(secret_key, wrapped_root) if wrapped_root else None


def root_key(settings: Settings | None = None) -> str:
    """Return the root key. Raises CannotDecrypt if the database does not know the secret key."""
    settings = settings or current_settings()
    keys = _opened_keys(settings)
    with suppress(psycopg.OperationalError):  # The caller's own work meets the outage.
        keys.refresh(settings, unless_read_since=time.monotonic() - RECHECK_SECONDS)
    return keys.opened[0]


_unwrap = lru_cache(maxsize=256)(Vault.unwrap)


def open_vault(slug: str, wrapped_keys: bytes) -> Vault:
    """Open a tenant's keys, whether they were read before a rotation or after it."""
    settings = current_settings()
    keys, began = _opened_keys(settings), time.monotonic()
    for root in keys.opened:
        with suppress(CannotDecrypt):
            return _unwrap(root, slug, wrapped_keys)
    keys.refresh(settings, unless_read_since=began)
    return Vault.unwrap(keys.opened[0], slug, wrapped_keys)


def keys_for_a_new_tenant(slug: str) -> bytes:
    """Make and wrap a tenant's keys. No rotation can begin before this transaction has ended."""
    query.run(f"SELECT pg_advisory_xact_lock_shared({ROTATION_LOCK})")
    settings = current_settings()
    keys = _opened_keys(settings)
    keys.refresh(settings, unless_read_since=time.monotonic())
    root = keys.opened[0]
    if query.value("SELECT backup_key FROM installation") != backup_public_key(root):
        raise CannotDecrypt("this process has a secret key that was dropped; start it again")
    return new_wrapped_keys(root, slug)
