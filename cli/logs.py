"""One line for each thing that happens, on standard error: JSON, or `key=value` on a terminal."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from tenants import log_context

_FIRST = ("time", "level", "event", "tenant", "event_id")


def configure(level: str | None = None) -> None:
    """Without a level, a terminal is spared the lines that tell of things going well."""
    on_terminal = sys.stderr.isatty()
    steps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        _add_where_it_was_raised,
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
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),  # Whichever it is by then.
    )

    libraries = logging.StreamHandler(sys.stderr)
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=render, foreign_pre_chain=[structlog.stdlib.add_logger_name, *steps]
        )
    )
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    # These tell of every failed try to connect, the last with the address that was called, which
    # may hold a token. We say once what it means.
    for name in ("psycopg.pool", "requests_hardened", "urllib3"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("rq.worker").addFilter(_is_not_about_reconnecting)


def _is_not_about_reconnecting(record: logging.LogRecord) -> bool:
    return "could not connect to Redis" not in str(record.msg)


def _add_where_it_was_raised(logger: WrappedLogger, method: str, line: EventDict) -> EventDict:
    """An error is often caught outside the tenant's scope."""
    return {**log_context.of(sys.exception()), **line}


def _in_order(logger: WrappedLogger, method: str, line: EventDict) -> EventDict:
    ordered = {**dict.fromkeys(_FIRST), **line}
    return {name: value for name, value in ordered.items() if value is not None}
