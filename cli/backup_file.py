"""A backup as a file: a zip of `manifest.json`, each table in COPY's text format, and perhaps
`secret.key`. Its directory comes last and each part has a checksum, so damage is always noticed.
"""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from pydantic import AwareDatetime, BaseModel, ValidationError

from cli import private_files
from settings import SetupError
from tenants.vault import key_fingerprint

CHUNK_BYTES = 256 * 1024
_MANIFEST, _KEY = "manifest.json", "secret.key"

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


class Manifest(BaseModel):
    format: Literal["paidonce backup 1"]
    made_at: AwareDatetime
    schema_version: str
    has_secret_key: bool
    key_fingerprints: list[str]
    """Of the secret keys that open it, in hex."""
    tables: dict[str, Table]
    sequences: dict[str, int]

    def opens_with(self, secret_key: str) -> bool:
        return key_fingerprint(secret_key).hex() in self.key_fingerprints


def _part(table: str) -> str:
    return f"tables/{table}.tsv"


class Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def table(self, name: str) -> IO[bytes]:
        # Buffered, since COPY gives a row at a time.
        part = self._archive.open(_part(name), "w", force_zip64=True)
        return io.BufferedWriter(part, CHUNK_BYTES)

    def finish(self, manifest: Manifest, secret_key: str | None) -> None:
        self._archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
        if secret_key:
            self._archive.writestr(_KEY, secret_key)


class Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.manifest = Manifest.model_validate_json(archive.read(_MANIFEST))
        self.secret_key = archive.read(_KEY).decode() if self.manifest.has_secret_key else None

    def table(self, name: str) -> Iterator[bytes]:
        with self._archive.open(_part(name)) as part:
            while chunk := part.read(CHUNK_BYTES):
                yield chunk


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    if not path.parent.is_dir():
        raise SetupError(f"There is no folder {path.parent}.")
    if path.exists() and not _may_be_replaced(path):
        raise SetupError(f"{path} is there already, and is no backup. Choose another name.")
    try:
        with (
            private_files.written(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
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
    *(KeyError, UnicodeError, ValidationError),
)


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    """Reads it through once first, so that a damaged file is refused before anything is begun."""
    with path.open("rb") as file:
        try:
            reader = Reader(zipfile.ZipFile(file))
        except _UNREADABLE:
            raise SetupError(
                f"{path} is not a whole PaidOnce backup: it is cut short, another kind of file, or "
                "in the format of a newer version."
            ) from None
        for name in reader.manifest.tables:
            try:
                for _chunk in reader.table(name):
                    pass
            except _UNREADABLE:
                raise SetupError(f"{path} is damaged: the table {name} cannot be read.") from None
        yield reader
