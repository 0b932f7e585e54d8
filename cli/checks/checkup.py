"""Runs the doctor's checks, and turns their results and errors into findings."""

from collections.abc import Callable, Iterator

from psycopg.errors import UndefinedFunction, UndefinedTable

from cli.checks.check_context import RUN_MIGRATE, Check, CheckContext, Finding, Skipped
from cli.checks.doctor_checks import CHECKS
from services.gate.gate_pool import CannotStore


def run_checks() -> Iterator[tuple[str, Finding]]:
    """Run every check, and yield at least one finding for each, with the check's name."""
    context = CheckContext()
    for check in CHECKS:
        for finding in _findings(check, context):
            yield check.__name__.removeprefix("_"), finding
    for pool in filter(None, (context.pool, context.gate_pool)):
        pool.close()


def _findings(check: Callable[[CheckContext], Check], context: CheckContext) -> list[Finding]:
    """Run one check and return its findings. A database or file error becomes a finding."""
    findings, steps = [], check(context)
    try:
        while True:
            findings.append(next(steps))
    except StopIteration as end:
        return findings or [Finding("ok", end.value)]
    except Skipped as why:
        return findings or [Finding("skipped", str(why))]
    except CannotStore as error:
        if isinstance(error.__cause__, UndefinedTable | UndefinedFunction):
            if not context.is_migrated:
                return findings or [Finding("skipped", "It needs the database's tables.")]
            return [
                *findings,
                Finding("failed", f"The database lacks a part: {error}.", RUN_MIGRATE),
            ]
        fix = "See PostgreSQL's log. DATABASE_URL must name the database's owner."
        return [*findings, Finding("failed", f"The database could not be asked: {error}.", fix)]
    except (OSError, UnicodeError) as error:
        fix = "Run this as the user who runs PaidOnce, and check PAIDONCE_DATA_DIR."
        return [*findings, Finding("failed", f"A file cannot be read: {error}.", fix)]
