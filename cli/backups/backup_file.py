"""Writes and reads backup files.

A backup is a zip of `manifest.json`, a part for each table, and perhaps `secret.key`.

A table is in COPY's text format. Format 1 holds it as it is. Format 2 gzips it and encrypts it as
a Cobblestone-256 stream under a key made for that file, which the manifest holds encrypted (HPKE)
to the installation's backup key. So making a backup takes no secret, and opening one takes the
secret key. The zip's directory comes last and each part has a checksum, so damage is noticed.
"""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey
from pydantic import AwareDatetime, BaseModel

from cli import private_files
from settings import SetupError
from tenants.vault import CannotDecrypt, backup_private_key, key_fingerprint, unwrap_root

CHUNK_BYTES = 256 * 1024
_MANIFEST, _KEY = "manifest.json", "secret.key"
_HPKE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_GZIP = 16 + zlib.MAX_WBITS

# Whatever the server's or the role's own settings are, values are spelt alike, and no limit that
# was meant for a page ends the work. With `row_security` off, a policy is an error, not a filter.
COPY_SETTINGS = """
    SET LOCAL row_security = off; SET LOCAL client_encoding = 'UTF8'; SET LOCAL datestyle = 'ISO';
    SET LOCAL intervalstyle = 'postgres'; SET LOCAL extra_float_digits = 3;
    SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0
"""


class Table(BaseModel):
    columns: list[str]
    rows: int


class Encryption(BaseModel):
    """The wrapped keys that lead from a secret key to the file's key. All values are in hex."""

    wrapped_roots: dict[str, str]
    """The root key, by the fingerprint of each secret key that unwraps it."""
    file_key: str


class Manifest(BaseModel):
    format: Literal["paidonce backup 1", "paidonce backup 2"]
    made_at: AwareDatetime
    schema_version: str
    has_secret_key: bool
    key_fingerprints: list[str]
    """The fingerprints of the secret keys that open it, in hex."""
    encryption: Encryption | None = None
    tables: dict[str, Table]
    sequences: dict[str, int]

    def opens_with(self, secret_key: str) -> bool:
        return key_fingerprint(secret_key).hex() in self.key_fingerprints


class Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._file_key = Cobblestone256Encryptor.generate_key()

    def add_table(self, name: str, rows: Iterable[bytes]) -> None:
        packer = zlib.compressobj(level=1, wbits=_GZIP)
        cipher = Cobblestone256Encryptor(self._file_key, context=name.encode())
        with self._archive.open(_encrypted_part(name), "w", force_zip64=True) as part:
            for row in rows:
                if packed := packer.compress(row):
                    part.write(cipher.update(packed))
            part.write(cipher.update(packer.flush()) + cipher.finalize())

    def encryption(self, backup_key: bytes, wrapped_roots: dict[bytes, bytes]) -> Encryption:
        file_key = _HPKE.encrypt(self._file_key, X25519PublicKey.from_public_bytes(backup_key))
        return Encryption(
            wrapped_roots={key.hex(): root.hex() for key, root in wrapped_roots.items()},
            file_key=file_key.hex(),
        )

    def finish(self, manifest: Manifest, secret_key: str | None) -> None:
        self._archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
        if secret_key:
            self._archive.writestr(_KEY, secret_key)


class Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.manifest = Manifest.model_validate_json(archive.read(_MANIFEST))
        self.secret_key = archive.read(_KEY).decode() if self.manifest.has_secret_key else None
        self._file_key: bytes | None = None

    def unlock(self, secret_key: str) -> None:
        """Decrypt the tables and read them through, so that damage is found before work begins."""
        damaged = f"{self._archive.filename} is damaged"
        if encryption := self.manifest.encryption:
            try:
                self._file_key = _file_key(encryption, secret_key)
            except _UNREADABLE:
                raise SetupError(f"{damaged}: its manifest holds no usable key.") from None
        for name in self.manifest.tables:
            try:
                for _chunk in self.table(name):
                    pass
            except _UNREADABLE:
                raise SetupError(f"{damaged}: the table {name} cannot be read.") from None

    def table(self, name: str) -> Iterator[bytes]:
        if self._file_key is None:
            yield from self._chunks(f"tables/{name}.tsv")
            return
        unpacker = zlib.decompressobj(wbits=_GZIP)
        for packed in self._decrypted(name, self._file_key):
            while chunk := unpacker.decompress(packed, CHUNK_BYTES):
                yield chunk
                packed = unpacker.unconsumed_tail

    def _decrypted(self, name: str, file_key: bytes) -> Iterator[bytes]:
        cipher = Cobblestone256Decryptor(file_key, context=name.encode())
        yield from map(cipher.update, self._chunks(_encrypted_part(name)))
        yield cipher.finalize()

    def _chunks(self, part_name: str) -> Iterator[bytes]:
        with self._archive.open(part_name) as part:
            while chunk := part.read(CHUNK_BYTES):
                yield chunk


def _encrypted_part(table: str) -> str:
    return f"tables/{table}.tsv.gz.enc"


def _file_key(encryption: Encryption, secret_key: str) -> bytes:
    wrapped_root = bytes.fromhex(encryption.wrapped_roots[key_fingerprint(secret_key).hex()])
    private_key = backup_private_key(unwrap_root(secret_key, wrapped_root))
    return _HPKE.decrypt(bytes.fromhex(encryption.file_key), private_key)


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """Open a new backup file. It replaces only an earlier backup or an empty file."""
    if not path.parent.is_dir():
        raise SetupError(f"There is no folder {path.parent}.")
    if path.exists() and not _may_be_replaced(path):
        raise SetupError(f"{path} is there already, and is no backup. Choose another name.")
    try:
        with private_files.written(path) as file, zipfile.ZipFile(file, "w") as archive:
            yield Writer(archive)
    except OSError as error:
        raise SetupError(f"{path} could not be written: {error.strerror}.") from None


def _may_be_replaced(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            Reader(archive)
    except _UNREADABLE:
        return path.stat().st_size == 0
    return True


_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(KeyError, ValueError, InvalidTag, CannotDecrypt),
)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """Open a backup file and read its manifest. Its tables need `Reader.unlock` first."""
    with path.open("rb") as file:
        try:
            reader = Reader(zipfile.ZipFile(file))
        except _UNREADABLE:
            raise SetupError(
                f"{path} is not a whole PaidOnce backup: it is cut short, another kind of file, or "
                "in the format of a newer version."
            ) from None
        yield reader
