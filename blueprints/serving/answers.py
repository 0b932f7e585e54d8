"""Runs the WSGI application on a thread, and hands its response to Granian."""

import errno
import os
import select
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from wsgiref.types import WSGIApplication, WSGIEnvironment

import structlog
from granian.rsgi import HTTPProtocol
from werkzeug.wsgi import ClosingIterator

from blueprints.serving import sockets
from services.common import request_turns, sparse_log

WHOLE_BYTES = 256 * 1024
"""A response up to this size is handed over in one piece, and its thread is free at once."""
READER_SECONDS = 20.0
"""How long a client may read nothing before it is dropped."""
_OPENING_SECONDS = 5
_MORE_HEADERS = "paidonce.more_headers"

Headers = list[tuple[str, str]]

log = structlog.get_logger()


def add_headers(environ: WSGIEnvironment, headers: Headers) -> None:
    """Have these headers added to whatever the application answers to the request."""
    environ.setdefault(_MORE_HEADERS, []).extend(headers)


class Answer:
    """One response, sent in one piece if it is short and streamed if it is long."""

    def __init__(self, protocol: HTTPProtocol, reader_seconds: float) -> None:
        self._protocol, self._reader_seconds = protocol, reader_seconds
        self._status = 500
        self._headers: Headers = []

    def give(self, app: WSGIApplication, environ: WSGIEnvironment) -> None:
        """Run the application, and send its response."""
        start = partial(self._start, environ.get(_MORE_HEADERS, []))
        parts = ClosingIterator(app(environ, start))  # type: ignore[arg-type]
        try:
            beginning = bytearray()
            for part in parts:
                if len(beginning) + len(part) > WHOLE_BYTES:
                    return self._stream(chain([bytes(beginning), part], parts), environ)
                beginning += part
        finally:
            parts.close()
        return self._protocol.response_bytes(self._status, self._headers, bytes(beginning))

    def _start(self, more: Headers, status: str, headers: Headers, _error: object = None) -> None:
        self._status, self._headers = int(status[:3]), headers + more

    def _stream(self, parts: Iterable[bytes], environ: WSGIEnvironment) -> None:
        """Send a long response as fast as it is read, and break the connection if it fails."""
        with self._pipe() as pipe:
            if pipe is None:
                sockets.hang_up(*environ["paidonce.peer"])
                return
            try:
                for part in parts:
                    self._write(pipe, memoryview(part))
            except Exception as error:
                if isinstance(error, TimeoutError):
                    sparse_log.write("warning", "a stalled reader was dropped")
                elif not isinstance(error, BrokenPipeError):
                    log.exception("a download failed")
                sockets.hang_up(*environ["paidonce.peer"])

    @contextmanager
    def _pipe(self) -> Iterator[int | None]:
        """Yield the end of a pipe that Granian sends as a file, or None if the client has gone.

        Granian's own streams would buffer without limit what a slow reader has not taken.
        """
        with TemporaryDirectory(prefix="paidonce-") as folder:
            path = Path(folder, "answer")
            os.mkfifo(path)
            self._protocol.response_file(self._status, self._headers, str(path))
            pipe = _open_when_read(path)
        try:
            yield pipe
        finally:
            if pipe is not None:
                os.close(pipe)

    def _write(self, pipe: int, rest: memoryview) -> None:
        while rest:
            try:
                rest = rest[os.write(pipe, rest) :]
            except BlockingIOError:
                room = select.poll()
                room.register(pipe, select.POLLOUT)
                with request_turns.waiting_for("its reader", needs_a_seat=False):
                    if not room.poll(self._reader_seconds * 1000):
                        raise TimeoutError from None


def _open_when_read(path: Path) -> int | None:
    """Open the pipe for writing once it has a reader, or return None if none comes in time."""
    deadline = time.monotonic() + _OPENING_SECONDS
    while time.monotonic() < deadline:
        try:
            return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
        request_turns.sleep(0.005)
    return None
