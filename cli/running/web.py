"""Runs the production web server."""

import errno
import resource
import socket
from contextlib import suppress
from functools import partial
from typing import Any

from flask import Flask
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.log import LogLevels

from app import create_app
from blueprints.serving.front import Front
from cli import logs
from services.gate.gate_pool import CannotStore
from settings import Settings, SetupError

DEFAULT_PROCESSES = 2
CONNECTIONS = 2048
"""The most connections that one web process accepts."""
SERVER_OPTIONS: dict[str, Any] = {
    "interface": Interfaces.RSGI,
    "http": HTTPModes.http1,
    "websockets": False,
    "backlog": CONNECTIONS,
    "backpressure": CONNECTIONS,
}
"""Granian's options. The benchmark serves its peer with these too."""
HTTP_LIMITS = HTTP1Settings(
    # Also how long a connection may be idle. A proxy must give one up sooner, as ours does.
    header_read_timeout=25_000,
    max_buffer_size=128 * 1024,
)


def listening_address(host: str, port: int) -> str:
    """Check that the port is free, and return the host as an IP address.

    The server itself would not notice: it shares a port with another copy of itself.
    """
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        socket.create_server(address[:2], family=family).close()
    except UnicodeError:
        raise SetupError(f"{host!r} is not a host name or an IP address.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {port} is in use. Stop what has it, or pass --port.") from None
        raise SetupError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    return str(address[0])


def local_url(address: str, port: int) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def default_base_url(address: str, port: int) -> str:
    return local_url(address, port).replace("//127.0.0.1:", "//localhost:")


def _allow_enough_files() -> None:
    """Raise the limit on open files. A connection takes one of the 1,024, a large body another."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 4 * CONNECTIONS if most == resource.RLIM_INFINITY else min(4 * CONNECTIONS, most)
    if allowed != resource.RLIM_INFINITY and allowed < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def _load(app: Flask) -> Front:
    logs.configure(app.config["SETTINGS"].log_level)
    # Connected from the start, so that `paidonce restore` also sees a server that is idle.
    with suppress(CannotStore):
        app.extensions["gate"].pool.check()
    return Front(app)


def serve(
    settings: Settings, address: str, port: int, processes: int, app: Flask | None = None
) -> None:
    """Run the web server. Given the workers' `app`, it shares that memory with them."""
    app = app or create_app(settings)
    app.config["SETTINGS"] = settings.model_copy(update={"gate_url": local_url(address, port)})
    _allow_enough_files()
    Granian(
        "paidonce",
        address=address,
        port=port,
        workers=processes,
        **SERVER_OPTIONS,
        http1_settings=HTTP_LIMITS,
        respawn_failed_workers=True,
        respawn_interval=0,
        process_name="paidonce web",
        log_level=LogLevels.error,
        log_dictconfig={"loggers": {}},  # With no handler of its own, it writes through ours.
    ).serve(target_loader=partial(_load, app), wrap_loader=False)
