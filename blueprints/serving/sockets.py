"""Works directly on Granian's sockets in this process, for what it has no setting for."""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def _own_sockets() -> Iterator[socket.socket]:
    """Yield a duplicate of each of this process's IP sockets.

    Unlike the original descriptor, a duplicate cannot be reused for another socket meanwhile.
    """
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
    """Have Linux end each connection whose peer reads nothing of a response for this long.

    Connections inherit that from the listening socket. Return False if there is none yet.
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
    """Break the connection to a client. Granian would end half a response as if it were whole."""
    for own in _own_sockets():
        with suppress(OSError):
            if own.getpeername()[:2] == (address, port):
                own.shutdown(socket.SHUT_RDWR)
