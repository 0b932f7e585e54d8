"""Crowds and stalled clients, for a web server that the test has started."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from copy import copy

import psutil

from tests.support.installation import free_port, is_ready
from tests.support.visitors import customer
from tests.support.waiting import eventually

_IMPATIENT_SERVER = """
import json, sys
from functools import partial
from dataclasses import replace
from blueprints.serving import front, uploads
from cli import __main__
from cli.running import web

seconds = json.loads(sys.argv.pop())
hasty = replace(
    front.LaneLimits().api_and_pages,
    standstill_seconds=seconds["standstill"],
    newcomer_seconds=seconds["newcomer"],
)
web.Front = partial(
    front.Front,
    uploads=uploads.Uploads(seconds["sender"]),
    reader_seconds=seconds["reader"],
    limits=front.LaneLimits(api_and_pages=hasty),
    line_limits=front.LineLimits(**json.loads(sys.argv.pop())),
)
__main__.run()
"""


@contextmanager
def one_web_process(
    installation, standstill=4, sender=20, reader=20, newcomer=50, line=None, planted="", **settings
):
    """Yield the installation behind a `paidonce web` of one process, with these deadlines.

    `line` has the waiting line's limits, and `planted` is Python that runs in it first.
    """
    through = copy(installation)
    through.port = free_port()
    through.url = f"http://127.0.0.1:{through.port}"
    seconds = {"standstill": standstill, "sender": sender, "reader": reader, "newcomer": newcomer}
    limits = json.dumps(line or {}), json.dumps(seconds)
    arguments = ["web", "--processes=1", f"--port={through.port}", *limits]
    with installation.log_file.open("ab") as log:
        through.process = subprocess.Popen(
            [sys.executable, "-c", planted + _IMPATIENT_SERVER, *arguments],
            env=installation.environment | settings,
            cwd=installation.root,
            stdout=log,
            stderr=log,
        )
    try:
        eventually(lambda: through.process.poll() is not None or is_ready(through.url), 120)
        assert through.process.poll() is None, installation.log
        yield through
    finally:
        through.process.terminate()
        through.process.wait(60)


def served_by(server, shop):
    through = copy(shop)
    through.installation = server
    return through


def worker_of(server):
    return psutil.Process(server.process.pid).children(recursive=True)[-1]


def head(method, path, **headers):
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode()


@contextmanager
def connections(server, sent):
    """Open one for each of these bytes, send them, and read nothing."""
    with ExitStack() as stack:
        opened = []
        for content in sent:
            opened.append(stack.enter_context(socket.socket()))
            opened[-1].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            opened[-1].settimeout(60)
            opened[-1].connect(("127.0.0.1", server.port))
            opened[-1].sendall(content)
        yield opened


def until_closed(connection):
    received = bytearray()
    try:
        while part := connection.recv(2**16):
            received += part
    except ConnectionResetError:
        pass
    return bytes(received)


@contextmanager
def stuck_inserts(shop, table):
    """While inside, the shop's inserts into the table wait. Yields a count of those that do."""
    wait = f"SET LOCAL lock_timeout = 0; PERFORM pg_advisory_xact_lock_shared({shop.id}, 0)"
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND classid = %s"
    with shop.sabotaged(table, wait), shop.installation.connect() as blocker:
        blocker.execute(f"SELECT pg_advisory_xact_lock({shop.id}, 0)")
        yield lambda: shop.installation.sql(waiting, shop.id)[0][0]


@contextmanager
def busy_shop(shop):
    """Keep all the turns of the shop's pages taken, by sign-ins that are stuck."""
    with ThreadPoolExecutor(4) as visitors, stuck_inserts(shop, "logins") as stuck:
        for number in range(4):
            visitors.submit(customer, shop, f"stuck-{number}@example.com")
        eventually(lambda: stuck() == 4)
        yield
