"""Manages the data folder: its lock, a running `paidonce up`'s addresses, and the secret key."""

import fcntl
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from cli import private_files
from settings import KEY_FILE_NAME, SetupError
from tenants.vault import key_fingerprint


@dataclass(frozen=True)
class Running:
    """The addresses of a running `paidonce up`."""

    database_url: str
    redis_url: str
    base_url: str
    local_url: str
    """The address on which the web server listens, behind any proxy."""


def new_secret_key() -> str:
    return secrets.token_urlsafe(48)


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = path / "up.lock"
        self._note = path / "running.json"
        self.key_file = path / KEY_FILE_NAME
        self._export_note = path / "exported-key.txt"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder for one process. The kernel holds the lock, so no power cut leaves it."""
        self._make()
        with self._lock.open("a+") as lock:
            # Twice, because a command that only looks holds the lock for an instant too.
            if not _try_lock(lock, fcntl.LOCK_EX):
                time.sleep(0.2)
            if not _try_lock(lock, fcntl.LOCK_EX):
                raise SetupError(
                    f"The data folder {self.path} is in use by another `paidonce up` "
                    f"(process {self._lock.read_text()}). Stop it, or set PAIDONCE_DATA_DIR."
                )
            os.register_at_fork(after_in_child=lock.close)
            lock.truncate(0)
            lock.write(str(os.getpid()))
            lock.flush()
            self._note.unlink(missing_ok=True)
            try:
                yield
            finally:
                self._note.unlink(missing_ok=True)

    def announce(self, running: Running) -> None:
        """Write down the addresses, so that other commands find this installation."""
        with private_files.written(self._note) as file:
            file.write(json.dumps(asdict(running)).encode())

    def running(self) -> Running | None:
        """Return the addresses of the `paidonce up` that holds the folder, if one does."""
        try:
            with self._lock.open() as lock:
                if _try_lock(lock, fcntl.LOCK_SH):
                    return None
            return Running(**json.loads(self._note.read_text()))
        except FileNotFoundError:
            return None

    def secret_key(self) -> str | None:
        return self.key_file.read_text().strip() if self.key_file.exists() else None

    def make_secret_key(self) -> str:
        key = new_secret_key()
        self.keep_secret_key(key)
        return key

    def keep_secret_key(self, key: str) -> None:
        self._make()
        with private_files.written(self.key_file.resolve()) as file:
            file.write(f"{key}\n".encode())

    def keep_old_key(self, key: str) -> Path:
        """Keep a key that is being replaced, since it may be all that opens earlier backups."""
        path = self.path / f"old-{key_fingerprint(key).hex()[:8]}.key"
        with private_files.written(path) as file:
            file.write(f"{key}\n".encode())
        return path

    def note_export(self, key: str) -> None:
        """Remember that the operator has a copy of this key outside the folder."""
        with private_files.written(self._export_note) as file:
            file.write(key_fingerprint(key).hex().encode())

    def was_exported(self, key: str) -> bool:
        note = self._export_note
        return note.exists() and note.read_text() == key_fingerprint(key).hex()

    def _make(self) -> None:
        if self.path.is_file():
            raise SetupError(f"PAIDONCE_DATA_DIR names {self.path}, which is a file, not a folder.")
        self.path.mkdir(parents=True, exist_ok=True)
