"""Runs dj-stripe in an environment of its own, on PaidOnce's PostgreSQL server."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict

from bench import load, stripe
from bench.installation import Installation
from bench.serving import SERVED, serving
from bench.waiting import Failure
from services.gate.gate_pool import SIZE

PEER = "dj-stripe"
DATABASE = "peer"
FEW_THREADS = 4
SHARED = ("granian", "psycopg", "psycopg-binary", "psycopg-pool")
TOOLS = Path(__file__).parent.parent / ".tools"


def _python() -> str:
    """Return the peer's interpreter, from an environment that is kept until a version changes."""
    pins = SERVED / "peer-requirements.txt"
    shared = [f"{name}=={version(name)}" for name in SHARED]
    named = hashlib.sha256(str([pins.read_text(), shared, sys.version]).encode()).hexdigest()[:12]
    folder = TOOLS / f"peer-{named}"
    python, finished = str(folder / "bin" / "python"), folder / "finished"
    if not finished.exists():
        print(f"Installing dj-stripe from PyPI into {folder}", file=sys.stderr)
        uv = shutil.which("uv") or str(TOOLS / "bin" / "uv")
        for arguments in (
            ["venv", "--clear", "--python", sys.executable, str(folder)],
            ["pip", "install", "--compile-bytecode", "--python", python, "-r", str(pins), *shared],
        ):
            if subprocess.run([uv, "--quiet", *arguments]).returncode:
                raise Failure("dj-stripe could not be installed.")
        finished.touch()
    return python


@dataclass(frozen=True)
class Peer:
    name: str
    port: int
    hook: str
    database: psycopg.Connection[tuple[int]]

    def _count(self, rows: str) -> int:
        [(count,)] = self.database.execute(f"SELECT count(*) FROM {rows}")
        return count

    def answer(self, events: int, connections: int = load.CONNECTIONS) -> load.Answers:
        requests = [stripe.signed(self.hook, stripe.balance_available()) for _ in range(events)]
        before = self._count("djstripe_event")
        answers = load.stream(self.port, requests, connections).all("200")
        if (stored := self._count("djstripe_event") - before) != events:
            raise Failure(f"{self.name} stored {stored} of {events} events.")
        return answers

    def effects_of(self, copies: int) -> int:
        """Return how often a handler's write commits for simultaneous copies of one event."""
        before = self._count("effects")
        request = stripe.signed(self.hook, stripe.balance_available("evt_copied"))
        load.burst(self.port, [request] * copies)
        return self._count("effects") - before


@contextmanager
def peers(installation: Installation) -> Iterator[list[Peer]]:
    """Serve dj-stripe with PaidOnce's settings, and with few threads in case that is faster."""
    python, where = _python(), conninfo_to_dict(installation.database_url)
    installation.database.execute(f"CREATE DATABASE {DATABASE}")

    def environment(**pooling: object) -> dict[str, str]:
        database = {"NAME": DATABASE, "USER": where["user"], "HOST": where["host"]}
        given = {"database": database | {"PORT": where["port"]} | pooling}
        keys = {"api_key": stripe.API_KEY, "secret": stripe.SECRET}
        peer = json.dumps(given | keys | {"stripe_url": installation.stripe_url})
        # It warns at every start that Stripe's address is not the real one.
        return {**os.environ, "PEER": peer, "PYTHONWARNINGS": "ignore"}

    made = subprocess.run(
        [python, SERVED / "peer_site.py"], env=environment(), capture_output=True, text=True
    )
    if made.returncode:
        raise Failure(f"dj-stripe could not be set up.\n{made.stderr}")
    pooled = environment(OPTIONS={"pool": {"min_size": SIZE, "max_size": SIZE}})
    servers = {
        f"{PEER}, our settings": serving(python, "peer_site", pooled),
        f"{PEER}, {FEW_THREADS} threads": serving(
            python, "peer_site", environment(CONN_MAX_AGE=None), blocking_threads=FEW_THREADS
        ),
    }
    with ExitStack() as stack:
        database = psycopg.connect(installation.database_url, dbname=DATABASE, autocommit=True)
        stack.enter_context(database)
        yield [
            Peer(name, stack.enter_context(server), made.stdout.strip(), database)
            for name, server in servers.items()
        ]
