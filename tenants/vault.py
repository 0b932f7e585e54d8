"""Encryption at rest.

Each tenant has random keys of its own, stored wrapped by the installation's root key. That is
stored wrapped by the secret key, which is not in the database. So a change of the secret key
rewraps one value, and leaves every ciphertext and every code's fingerprint as it is.
"""

import hmac
import os
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = b"\x01"
_NONCE_BYTES = 12


class CannotDecrypt(Exception):
    pass


def _derive(secret_key: str, purpose: bytes) -> bytes:
    return hmac.digest(secret_key.encode(), purpose, "sha256")


def _seal(cipher: AESGCM, plain: bytes, purpose: str) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return _FORMAT + nonce + cipher.encrypt(nonce, plain, purpose.encode())


def _unseal(cipher: AESGCM, sealed: bytes, purpose: str) -> bytes:
    nonce, rest = sealed[1 : 1 + _NONCE_BYTES], sealed[1 + _NONCE_BYTES :]
    try:
        return cipher.decrypt(nonce, rest, purpose.encode())
    except (InvalidTag, ValueError):
        raise CannotDecrypt(f"cannot decrypt {purpose}") from None


def key_fingerprint(secret_key: str) -> bytes:
    return _derive(secret_key, b"fingerprint")


def _wrapper(key: str) -> AESGCM:
    return AESGCM(_derive(key, b"wrap"))


def wrap_root(secret_key: str, root_key: str) -> bytes:
    return _seal(_wrapper(secret_key), root_key.encode(), "the root key")


def unwrap_root(secret_key: str, wrapped_root: bytes) -> str:
    return _unseal(_wrapper(secret_key), wrapped_root, "the root key").decode()


def new_wrapped_keys(root_key: str, slug: str) -> bytes:
    return _seal(_wrapper(root_key), os.urandom(64), f"keys of {slug}")


class Vault:
    """One tenant's keys. A value opens only for the tenant and the purpose that sealed it."""

    def __init__(self, keys: bytes) -> None:
        self._cipher = AESGCM(keys[:32])
        self._fingerprint_key = keys[32:]

    @classmethod
    def unwrap(cls, root_key: str, slug: str, wrapped_keys: bytes) -> Self:
        return cls(_unseal(_wrapper(root_key), wrapped_keys, f"keys of {slug}"))

    def seal(self, text: str, purpose: str) -> bytes:
        return _seal(self._cipher, text.encode(), purpose)

    def unseal(self, sealed: bytes, purpose: str) -> str:
        return _unseal(self._cipher, sealed, purpose).decode()

    def fingerprint(self, text: str) -> bytes:
        """Finds a duplicate without decrypting. Keyed, or a short PIN could be guessed."""
        return hmac.digest(self._fingerprint_key, text.encode(), "sha256")
