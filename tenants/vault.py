"""Encrypts data at rest.

Each tenant has random keys of its own, stored wrapped by the installation's root key. That is
stored wrapped by the secret key, which is not in the database. So a change of the secret key
rewraps one value, and leaves every ciphertext and every code's fingerprint as it is.
"""

import hmac
import os
from contextlib import suppress
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_FORMAT = b"\x01"
_NONCE_BYTES = 12
_KEY_BYTES = 32
_GENERATION_BYTES = 2 * _KEY_BYTES
"""A key that encrypts, and one that makes fingerprints."""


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


def backup_private_key(root_key: str) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(_derive(root_key, b"backups"))


def backup_public_key(root_key: str) -> bytes:
    """Return the key that backups are encrypted to. It opens none, so it is stored as it is."""
    return backup_private_key(root_key).public_key().public_bytes_raw()


def new_wrapped_keys(root_key: str, slug: str) -> bytes:
    return Vault(b"").with_new_keys().wrap(root_key, slug)


class Vault:
    """One tenant's keys. A value opens only for the tenant and the purpose that sealed it.

    Each rotation puts a new generation of keys first. Only the newest seals. The older ones still
    open what they sealed, so a rotation can go on beside sales and be interrupted at any point.
    """

    def __init__(self, keys: bytes) -> None:
        self._keys = keys
        starts = range(0, len(keys), _GENERATION_BYTES)
        self._ciphers = [AESGCM(keys[start : start + _KEY_BYTES]) for start in starts]
        self._fingerprint_keys = [
            keys[start + _KEY_BYTES : start + _GENERATION_BYTES] for start in starts
        ]

    @classmethod
    def unwrap(cls, root_key: str, slug: str, wrapped_keys: bytes) -> Self:
        return cls(_unseal(_wrapper(root_key), wrapped_keys, f"keys of {slug}"))

    def wrap(self, root_key: str, slug: str) -> bytes:
        return _seal(_wrapper(root_key), self._keys, f"keys of {slug}")

    def with_new_keys(self) -> Self:
        return type(self)(os.urandom(_GENERATION_BYTES) + self._keys)

    @property
    def was_rotated(self) -> bool:
        return len(self._ciphers) > 1

    def seal_bytes(self, plain: bytes, purpose: str) -> bytes:
        return _seal(self._ciphers[0], plain, purpose)

    def unseal_bytes(self, sealed: bytes, purpose: str) -> bytes:
        *newer, oldest = self._ciphers
        for cipher in newer:
            with suppress(CannotDecrypt):
                return _unseal(cipher, sealed, purpose)
        return _unseal(oldest, sealed, purpose)

    def seal(self, text: str, purpose: str) -> bytes:
        return self.seal_bytes(text.encode(), purpose)

    def unseal(self, sealed: bytes, purpose: str) -> str:
        return self.unseal_bytes(sealed, purpose).decode()

    def fingerprint(self, text: str) -> bytes:
        """Return a hash that finds a duplicate. It is keyed, or a short PIN could be guessed."""
        return hmac.digest(self._fingerprint_keys[0], text.encode(), "sha256")

    def fingerprints(self, text: str) -> list[bytes]:
        """Return each fingerprint that the text may have been stored under, the newest first."""
        return [hmac.digest(key, text.encode(), "sha256") for key in self._fingerprint_keys]
