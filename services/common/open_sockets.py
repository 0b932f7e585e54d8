"""Looks after the connections of outbound calls: those in use, and those kept for the next call."""

import contextlib
import socket
import threading
import time
from collections.abc import Hashable, Iterator

from urllib3.connection import HTTPConnection

TICK_SECONDS = 0.1
IDLE_SECONDS = 1.5
"""Less than servers keep an idle connection, so that none closes one just as it is used."""


class OpenSockets:
    """Hangs up on calls at their deadline and closes idle connections, in one thread for all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._deadlines: dict[socket.socket, float] = {}
        self._idle: dict[HTTPConnection, tuple[Hashable, float]] = {}
        self._watcher: threading.Thread | None = None

    @contextlib.contextmanager
    def until(self, deadline: float, sock: socket.socket) -> Iterator[None]:
        """Hang up if the block lasts until the deadline.

        A socket's own timeout starts anew with each byte, so a server that drips would outlast it.
        """
        with self._lock:
            self._deadlines[sock] = deadline
            self._start_watching()
        try:
            yield
        finally:
            with self._lock:
                del self._deadlines[sock]

    def keep(self, origin: Hashable, connection: HTTPConnection) -> None:
        """Keep a connection whose answer has been read to its end."""
        with self._lock:
            self._idle[connection] = origin, time.monotonic() + IDLE_SECONDS
            self._start_watching()

    def take(self, origin: Hashable) -> HTTPConnection | None:
        """Return the newest kept connection to this origin that is still open, if there is one."""
        while connection := self._pop(origin):
            if connection.is_connected:
                return connection
            connection.close()
        return None

    def _pop(self, origin: Hashable) -> HTTPConnection | None:
        with self._lock:
            for connection, (its_origin, _until) in reversed(self._idle.items()):
                if its_origin == origin:
                    del self._idle[connection]
                    return connection
        return None

    def _start_watching(self) -> None:
        if not (self._watcher and self._watcher.is_alive()):
            self._watcher = threading.Thread(target=self._watch, daemon=True)
            self._watcher.start()

    def _watch(self) -> None:
        while True:
            time.sleep(TICK_SECONDS)
            with self._lock:
                self._end_overdue()
                if not (self._deadlines or self._idle):
                    self._watcher = None
                    return

    def _end_overdue(self) -> None:
        now = time.monotonic()
        for sock, deadline in self._deadlines.items():
            if deadline <= now:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)
        for connection, (_origin, until) in list(self._idle.items()):
            if until <= now:
                del self._idle[connection]
                connection.close()
