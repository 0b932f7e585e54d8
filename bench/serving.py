"""Runs another application under PaidOnce's web server, with the same settings."""

import json
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bench.installation import free_port, started
from bench.waiting import Failure, wait_until
from cli.running.web import DEFAULT_PROCESSES, SERVER_OPTIONS

SERVED = Path(__file__).with_name("served")


@contextmanager
def serving(
    python: str, site: str, environment: Mapping[str, str], **changes: int
) -> Iterator[int]:
    """Serve a module of `bench/served`, and yield its port."""
    port = free_port()
    options = SERVER_OPTIONS | {"workers": DEFAULT_PROCESSES, "workers_kill_timeout": 2}
    options |= {"interface": "wsgi", "blocking_threads": 160}
    command = [python, str(SERVED / "serve.py"), f"{site}:app"]
    command.append(json.dumps(options | changes | {"port": port}))

    def listens() -> bool:
        if server.poll() is not None:
            raise Failure(f"{site} did not start.")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with started(command, env=environment, cwd=SERVED, stdout=subprocess.DEVNULL) as server:
        wait_until(site, listens, 120, gap=0.1)
        yield port
