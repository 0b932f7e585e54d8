"""Pools the gate's own database connections, which no page can use up and no ORM sits on."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConfigurationLimitExceeded, DiskFull
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool

from models.base import CONNECT_OPTIONS
from models.driver import DriverConnection
from tenants.vault import CannotDecrypt

SIZE = 4
WAIT_SECONDS = 2
ANSWER_SECONDS = 3
DISK_SECONDS = 5
"""How long what was last learnt about the disk counts as true."""

# More rows than fit into this memory go to a temporary file. So it takes new blocks of the disk, as
# an insert may at any moment, and leaves nothing behind.
_WRITE_TO_DISK = """
    SELECT set_config('work_mem', '64kB', true); SELECT count(*) FROM generate_series(1, 10000)
"""

P = ParamSpec("P")
T = TypeVar("T")
Database = psycopg.Connection[Any]


class CannotStore(Exception):
    """The event could not be stored, so the provider must keep it and retry."""


class _TimedConnection(DriverConnection):
    """A connection that gives up on a stalled server, whose own timeouts would not end the wait."""

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or ANSWER_SECONDS)
        except Exception as error:
            if self.pgconn.transaction_status != TransactionStatus.ACTIVE:
                raise
            self.close()
            raise CannotStore("the database did not answer in time") from error


def _write_to_disk(database: Database) -> None:
    with suppress(ConfigurationLimitExceeded):  # `temp_file_limit` says nothing of the disk.
        database.execute(_WRITE_TO_DISK, prepare=False)


class GatePool:
    def __init__(self, database_url: str) -> None:
        self._opening = threading.Lock()
        self._disk_was_full, self._disk_known_until = False, 0.0
        self._pool: ConnectionPool[Database] = ConnectionPool(
            database_url,
            connection_class=_TimedConnection,
            kwargs={"autocommit": True, **CONNECT_OPTIONS},
            min_size=1,
            max_size=SIZE,
            timeout=WAIT_SECONDS,
            # It uses its connections in turn, so those that a burst opened would all stay warm.
            max_idle=20,
            # Give up soon and let the next request try, rather than back off for minutes.
            reconnect_timeout=1,
            # Opened on first use, since its threads would not survive the web server's fork.
            open=False,
        )

    def run(
        self, work: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` on a pooled connection, and again if that dies. Raises CannotStore."""
        if self._pool.closed:
            with self._opening:
                self._pool.open()
        try:
            # After a restart of PostgreSQL every pooled connection is dead, and only use shows it.
            for _ in range(SIZE + 1):
                with self._pool.connection() as database:
                    try:
                        return work(database, *args, **kwargs)
                    except psycopg.OperationalError:
                        if not database.broken:
                            raise
        except (psycopg.Error, CannotDecrypt) as error:
            if isinstance(error, DiskFull):
                self._remember_disk(is_full=True)
            raise CannotStore(str(error).partition("\n")[0]) from error
        raise CannotStore("the database keeps dropping connections")

    def check(self) -> None:
        """Raise CannotStore unless an event could be stored now."""
        [(read_only,)] = self.run(
            lambda database: database.execute("SHOW transaction_read_only").fetchall()
        )
        if read_only == "on":
            raise CannotStore("the database is read-only")

    def check_disk(self) -> None:
        """Raise CannotStore if the database's disk is full."""
        if time.monotonic() >= self._disk_known_until:
            self.run(_write_to_disk)
            self._remember_disk(is_full=False)
        if self._disk_was_full:
            raise CannotStore("the database's disk is full")

    def answers(self) -> bool:
        """Return whether the database answers a trivial statement."""
        try:
            self.run(lambda database: database.execute("SELECT"))
        except CannotStore:
            return False
        return True

    def _remember_disk(self, *, is_full: bool) -> None:
        self._disk_was_full, self._disk_known_until = is_full, time.monotonic() + DISK_SECONDS

    def close(self) -> None:
        self._pool.close()
