"""Counts the gate's answers without slowing them.

A web process counts in memory, and a thread adds that to the installation's totals a second later.
So the totals are the same from every process and machine, and no restart lowers them. A process
that is killed loses what it held; a commit whose answer is lost may be added twice.
"""

import threading
import time
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from math import inf
from typing import NamedTuple

from services.gate.gate_pool import CannotStore, Database, GatePool

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, inf)
SAVE_AFTER_SECONDS = 1


class Tally(NamedTuple):
    """A row of `gate_counts`."""

    outcome: str
    is_drill: bool
    bucket: float
    requests: int
    seconds: float


class GateCounts:
    def __init__(self, database_url: str) -> None:
        self.pool = GatePool(database_url)
        """A pool of its own, apart from the gate's and the pages'."""
        self._held: dict[tuple[str, bool, float], Tally] = {}
        self._holding = threading.Lock()
        self._has_saver = False

    def count(self, outcome: str, is_drill: bool, seconds: float) -> None:
        self._hold([Tally(outcome, is_drill, BUCKETS[bisect_left(BUCKETS, seconds)], 1, seconds)])

    def unsaved(self, outcome: str) -> int:
        with self._holding:
            return sum(tally.requests for tally in self._held.values() if tally.outcome == outcome)

    def save(self) -> None:
        """Add the held counts to the totals. If that raises CannotStore, they stay held."""
        with self._holding:
            tallies, self._held = sorted(self._held.values()), {}
        if tallies:
            try:
                self.pool.run(_add, tallies)
            except CannotStore:
                self._hold(tallies)
                raise

    def _hold(self, tallies: Iterable[Tally]) -> None:
        with self._holding:
            for tally in tallies:
                key = tally.outcome, tally.is_drill, tally.bucket
                held = self._held.get(key) or Tally(*key, 0, 0)
                self._held[key] = Tally(
                    *key, held.requests + tally.requests, held.seconds + tally.seconds
                )
            if not self._has_saver and threading.main_thread().is_alive():
                # No daemon, so a process that is stopped waits for its last counts to be saved.
                threading.Thread(target=self._save_while_any, daemon=False).start()
                self._has_saver = True

    def _save_while_any(self) -> None:
        while True:
            time.sleep(SAVE_AFTER_SECONDS)
            with suppress(CannotStore):
                self.save()
            with self._holding:
                if not (self._held and threading.main_thread().is_alive()):
                    self._has_saver = False
                    return


def _add(database: Database, tallies: list[Tally]) -> None:
    """Add tallies to the totals. They come sorted, so that two processes cannot deadlock."""
    with database.transaction():
        database.execute("SELECT enter_scope(NULL)")
        database.execute(
            """
            INSERT INTO gate_counts AS c (outcome, is_drill, bucket, requests, seconds)
            SELECT * FROM unnest(%s::text[], %s::bool[], %s::float8[], %s::int8[], %s::float8[])
            ON CONFLICT (outcome, is_drill, bucket) DO UPDATE
            SET requests = c.requests + excluded.requests, seconds = c.seconds + excluded.seconds
            """,
            [list(column) for column in zip(*tallies, strict=True)],
        )


def totals(database: Database) -> list[Tally]:
    found = database.execute("SELECT outcome, is_drill, bucket, requests, seconds FROM gate_counts")
    return [Tally(*row) for row in found]
