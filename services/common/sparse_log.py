"""Limits the rate of log lines that a stranger or an outage can cause without end."""

import threading
import time
from dataclasses import dataclass

import structlog
from structlog.contextvars import get_contextvars

LINES = 10
SECONDS = 60

log = structlog.get_logger()


@dataclass
class _Period:
    began: float
    lines: int = 0
    left_out: int = 0


_periods: dict[tuple[object, ...], _Period] = {}
_counting = threading.Lock()


def write(level: str, event: str, **values: object) -> None:
    """Write a line, unless ten of this event, tenant and connection were written this minute.

    The next line that is written says in `left_out` how many were not.
    """
    context, now = get_contextvars(), time.monotonic()
    kind = event, context.get("tenant"), context.get("connection")
    with _counting:
        period = _periods.setdefault(kind, _Period(now))
        if now - period.began >= SECONDS:
            period.began, period.lines = now, 0
        if period.lines >= LINES:
            period.left_out += 1
            return
        left_out, period.left_out = period.left_out, 0
        period.lines += 1
    getattr(log, level)(event, **values, left_out=left_out or None)
