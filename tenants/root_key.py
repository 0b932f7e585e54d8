"""The root key, from which the installation's other keys derive.

It is random, never changes, and is stored once for each secret key that may open it. A process
opens it once. So secret keys come and go without a running process, a sign-in or a link noticing.
"""

from functools import cache

from models import driver
from settings import Settings, current_settings
from tenants.vault import CannotDecrypt, key_fingerprint, unwrap_root


def root_key(settings: Settings | None = None) -> str:
    """Raises CannotDecrypt if the database does not know the secret key."""
    settings = settings or current_settings()
    return _opened(settings.database_url, settings.require_secret_key())


@cache  # Forks inherit it, so a part that is started again needs no key that was dropped since.
def _opened(database_url: str, secret_key: str) -> str:
    with driver.connect(database_url) as database:
        found = database.execute(
            "SELECT wrapped_root FROM secret_keys WHERE fingerprint = %s",
            [key_fingerprint(secret_key)],
        ).fetchone()
    if found is None:
        raise CannotDecrypt("cannot decrypt with this secret key")
    return unwrap_root(secret_key, found[0])
