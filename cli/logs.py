"""One line of `key=value` for each thing that happens, on standard error."""

import logging
import sys

import structlog


def configure() -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            # A plain traceback: a rich one would print local variables, and so secrets and codes.
            structlog.processors.format_exc_info,
            structlog.processors.KeyValueRenderer(key_order=["time", "level", "event"]),
        ],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    # These tell of every failed try to reconnect. We say once what it means.
    for name in ("psycopg.pool", "requests_hardened"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("rq.worker").addFilter(
        lambda record: "could not connect to Redis" not in str(record.msg)
    )
