"""Defines what a kind of background work is made of. `registry.py` lists the kinds."""

from collections.abc import Callable
from dataclasses import dataclass

from services.common.job_queue import QueueName
from services.common.retries import Backoff


@dataclass(frozen=True)
class Threads:
    """A set of threads in a worker process, which several kinds of work may share."""

    name: str
    size: int
    delays_stop: bool = True
    """Whether a stopping worker waits for the steps that are under way."""
    rest_seconds: int = 0
    """How long a step that raised an error is left alone."""


@dataclass(frozen=True)
class WorkKind:
    """One kind of background work: how to find it, and how to take one step of it."""

    name: str
    """The label in the metrics and the logs."""
    queue: QueueName
    """The RQ queue whose job starts it."""
    due: str
    """A call of an SQL function in `models/sql/` that finds the work of every tenant.

    Each row has a `tenant_id`, then the arguments of `step`, and may end in a count named `due`.
    """
    step: Callable[..., bool | None]
    """Does a little of one row's work in its tenant's scope. True means that more may be due."""
    threads: Threads | None = None
    """Where the steps run. Without threads the job runs them, so they must not call the outside."""
    at_once: int = 1
    """The most threads that work for one row, such as one destination or one connection."""
    backoff: Backoff | None = None
    """The waits between the tries of one row. Its step gets them from `retries.backoff()`."""
    every_seconds: int = 0
    """The least time between two searches, for work that is costly to find.

    It does not apply after a step that says more may be due. An idle worker waits longer still
    where the search is slow, as it is among many tenants.
    """
    runs_on_hold: bool = False
    """Whether it goes on between a restore and the release. Nothing that sells or sends may."""
