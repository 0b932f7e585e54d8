"""Records whether a provider answers our polling, for its connection's page."""

import structlog

from models import db, query
from providers.adapter import Adapter, CallFailed

log = structlog.get_logger()


def record_failure(connection: str, adapter: Adapter, error: CallFailed) -> None:
    """Record on the connection why polling failed, and commit."""
    why = adapter.without_secrets(str(error))[:400].rstrip(".")
    log.warning("polling failed", connection=connection, error=why)
    query.run(
        """
        UPDATE connections
        SET poll_error = :why, poll_failing_since = coalesce(poll_failing_since, now())
        WHERE name = :name AND poll_error IS DISTINCT FROM :why
        """,
        name=connection,
        why=why,
    )
    db.session.commit()


def record_success(connection: str) -> None:
    """Clear the connection's polling error, and commit."""
    query.run(
        """
        UPDATE connections SET poll_error = NULL, poll_failing_since = NULL
        WHERE name = :name AND poll_error IS NOT NULL
        """,
        name=connection,
    )
    db.session.commit()
