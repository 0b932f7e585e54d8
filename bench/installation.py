"""Starts a real `paidonce up` on a new data folder, and gives ways to look into it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg

from app import create_app
from bench.selling import stripe_checkout
from bench.waiting import Failure, wait_until
from cli.data_folder import DataFolder
from settings import Settings
from tenants import directory
from tenants.scope import tenant_scope

_WORKER_TITLES = ("paidonce worker", "rq:worker")
_SMALL_OR_GROWN = """
    SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
    WHERE relkind = 'r' AND relnamespace = to_regnamespace(current_schema())
      AND (relpages < 2000 OR pg_relation_size(oid) > 1.05 * 8192 * relpages)
"""
_IN_A_TRANSACTION = """
    SELECT count(*) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND xact_start IS NOT NULL AND pid <> pg_backend_pid()
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def started(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Installation:
    def __init__(self, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        self.folder.chmod(0o755)
        self.log_file, self.port = self.folder / "up.log", free_port()
        self.stripe_url = stack.enter_context(stripe_checkout.stand_in()).url
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if name == "PAIDONCE_SERVERS_DIR"
            or not name.startswith(("PAIDONCE_", "DATABASE_URL", "REDIS_URL"))
        } | {"PAIDONCE_DATA_DIR": str(self.folder), "PAIDONCE_ALLOW_PRIVATE_URLS": "1"}

        began = time.perf_counter()
        command = [sys.executable, "-m", "cli", "up", f"--port={self.port}"]
        log = stack.enter_context(self.log_file.open("ab"))
        up = stack.enter_context(
            started(command, env=self._environment, stdout=subprocess.PIPE, stderr=log)
        )
        if not (up.stdout and up.stdout.readline() and (note := DataFolder(self.folder).running())):
            raise Failure(f"`paidonce up` did not start.\n{self.log_file.read_text()}")
        self.ready_seconds = time.perf_counter() - began
        self._up = psutil.Process(up.pid)

        self.database_url = note.database_url
        self.database = stack.enter_context(psycopg.connect(note.database_url, autocommit=True))
        """A connection as the owner, to whom row-level security does not apply."""
        given: dict[str, Any] = {
            "DATABASE_URL": note.database_url,
            "REDIS_URL": note.redis_url,
            "base_url": note.base_url,
            "secret_key": DataFolder(self.folder).secret_key(),
            "allow_private_urls": True,
        }
        self.settings = Settings(**given)
        self.app = create_app(self.settings)
        """The application, for preparing and checking. Nothing timed runs in this process."""

    def command(self, *arguments: str) -> Any:
        command = [sys.executable, "-m", "cli", *arguments, "--json"]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        if done.returncode:
            raise Failure(f"`paidonce {arguments[0]}` failed.\n{done.stdout[:2000]}{done.stderr}")
        return json.loads(done.stdout)

    def value(self, sql: str, *parameters: object) -> Any:
        [(found,)] = self.database.execute(sql, parameters or None)
        return found

    @contextmanager
    def acting_for(self, slug: str) -> Iterator[None]:
        with self.app.app_context():
            if (tenant := directory.shop(slug)) is None:
                raise LookupError(slug)
            with tenant_scope(tenant):
                yield

    def vacuum_and_checkpoint(self) -> None:
        """Do now what PostgreSQL would otherwise do in the middle of somebody's run."""
        self.database.execute(f"VACUUM (ANALYZE) {self.value(_SMALL_OR_GROWN)}")
        self.database.execute("CHECKPOINT")

    def wait_for_totals(self) -> None:
        """Wait until the workers have added up a history that was written into the tables."""
        is_due = "SELECT EXISTS (SELECT FROM across_tenants_totals_due())"
        wait_until("the dashboard's totals", lambda: not self.value(is_due), 1800, gap=0.5)

    def processes(self) -> list[psutil.Process]:
        return [self._up, *self._up.children(recursive=True)]

    def workers(self) -> list[psutil.Process]:
        workers = [
            child for child in self._up.children() if child.name().startswith(_WORKER_TITLES)
        ]
        if not workers:
            raise Failure("`paidonce up` has no workers.")
        return workers

    @contextmanager
    def workers_stopped(self) -> Iterator[None]:
        """Pause the workers between two transactions, by SIGSTOP so that they stay warm."""
        workers = self.workers()

        def resume() -> None:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.resume()

        def stop() -> bool:
            for worker in workers:
                worker.suspend()
            time.sleep(0.02)
            if caught := self.value(_IN_A_TRANSACTION):
                resume()
            return not caught

        try:
            wait_until("a moment in which no worker is busy", stop, 300, gap=0.2)
            yield
        finally:
            resume()

    def logged_problems(self) -> list[str]:
        """Return the log's lines other than those of the level `info`."""
        with self.log_file.open() as log:
            return [line.rstrip() for line in log if '"level": "info"' not in line]


@contextmanager
def installed() -> Iterator[Installation]:
    with ExitStack() as stack:
        installation = Installation(stack)
        try:
            yield installation
        except Failure as failure:
            said = installation.logged_problems()[-10:]
            raise Failure("\n".join([str(failure), *said])) from None
