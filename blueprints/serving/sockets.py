"""What Granian has no setting for, done on its sockets, which are this process's own."""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _own_sockets() -> Iterator[socket.socket]:
    """Yield a duplicate of each, which cannot come to mean another socket while it is looked at."""
    for entry in Path("/dev/fd").iterdir():
        try:
            duplicate = os.dup(int(entry.name))
        except OSError:
            continue
        if not stat.S_ISSOCK(os.fstat(duplicate).st_mode):
            os.close(duplicate)
            continue
        with socket.socket(fileno=duplicate) as own:
            if own.family in (socket.AF_INET, socket.AF_INET6):
                yield own


def drop_stalled_readers(after_seconds: float) -> bool:
    """Have Linux end each connection whose peer takes nothing of an answer for so long.

    Connections inherit that from the socket that listens. Returns False while there is none.
    """
    if (option := getattr(socket, "TCP_USER_TIMEOUT", None)) is None:
        return True
    is_listening = False
    for own in _own_sockets():
        if own.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            own.setsockopt(socket.IPPROTO_TCP, option, int(after_seconds * 1000))
            is_listening = True
    return is_listening


def hang_up(address: str, port: int) -> None:
    """Break the connection to a client. Granian would end half an answer as if it were whole."""
    for own in _own_sockets():
        with suppress(OSError):
            if own.getpeername()[:2] == (address, port):
                own.shutdown(socket.SHUT_RDWR)
