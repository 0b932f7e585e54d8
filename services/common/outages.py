"""Tells a database outage from an error in the work itself."""

import psycopg
from psycopg.errors import DeadlockDetected, LockNotAvailable
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

# Connection lost, out of disk or memory, shutting down, I/O error, read-only after a failover.
_OUTAGE_STATES = ("08", "53", "57P", "58", "25006")


def _cause(error: BaseException) -> BaseException:
    return error.orig if isinstance(error, DBAPIError) and error.orig else error


def is_outage(error: BaseException) -> bool:
    cause = _cause(error)
    if isinstance(cause, psycopg.Error) and cause.sqlstate:
        return cause.sqlstate.startswith(_OUTAGE_STATES)
    return isinstance(cause, psycopg.OperationalError | PoolTimeout)


def is_busy(error: BaseException) -> bool:
    """Return whether the error is a lock that could not be had, or a deadlock."""
    return isinstance(_cause(error), LockNotAvailable | DeadlockDetected)


def describe(error: BaseException) -> str:
    """Describe an error in one line that is safe to show a tenant: no SQL, and no row's values."""
    cause = _cause(error)
    first_line = str(cause).partition("\n")[0]
    return f"{type(cause).__name__}: {first_line}"[:300]
