"""Sets up the log on standard error: JSON lines, or `key=value` on a terminal."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from tenants import log_context

_FIRST_KEYS = ("time", "level", "event", "tenant", "event_id")


def configure(level: str | None = None) -> None:
    """Set up logging. The default level is `warning` on a terminal, and otherwise `info`."""
    on_terminal = sys.stderr.isatty()
    steps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        _add_error_context,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        # A plain traceback: a rich one would print local variables, and so secrets and codes.
        structlog.processors.format_exc_info,
        _in_order,
    ]
    render: Processor = (
        structlog.processors.KeyValueRenderer()
        if on_terminal
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*steps, render],
        wrapper_class=structlog.make_filtering_bound_logger(
            level or ("warning" if on_terminal else "info")
        ),
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),  # Read late: it may change.
    )

    libraries = logging.StreamHandler(sys.stderr)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=render, foreign_pre_chain=[structlog.stdlib.add_logger_name, *steps]
        )
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    # These log every failed try to connect, and urllib3 adds the URL, which may hold a token.
    # We log the failure once ourselves.
    for name in ("psycopg.pool", "requests_hardened", "urllib3"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("rq.worker").addFilter(_is_not_about_reconnecting)


def _is_not_about_reconnecting(record: logging.LogRecord) -> bool:
    return "could not connect to Redis" not in str(record.msg)


def _add_error_context(logger: WrappedLogger, method: str, line: EventDict) -> EventDict:
    """Add the log context in which the error was raised, since it is often caught outside it."""
    return {**log_context.of_error(sys.exception()), **line}


def _in_order(logger: WrappedLogger, method: str, line: EventDict) -> EventDict:
    ordered = {**dict.fromkeys(_FIRST_KEYS), **line}
    return {name: value for name, value in ordered.items() if value is not None}
