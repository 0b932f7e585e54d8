"""Writes files that only their owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def written(path: Path) -> Iterator[BinaryIO]:
    """Open a private file, which replaces `path` atomically and durably when the block ends."""
    descriptor, draft = tempfile.mkstemp(".unfinished", f".{path.name[:50]}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if path.exists() and os.geteuid() == 0:  # Root must not lock its owner out.
                os.fchown(descriptor, path.stat().st_uid, path.stat().st_gid)
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
