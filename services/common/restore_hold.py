"""Holds a restored installation, whose books do not know what was sold since the backup.

Three places enforce the hold, so that no service needs to check for it:

- `across_tenants` finds no work for the workers, but for imports and audits;
- the database refuses a new ledger row, delivery, order, top-up, refund or SMS;
- `outbound.call` calls nobody.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from flask import current_app
from sqlalchemy import Engine, event
from sqlalchemy.engine import ExceptionContext

from models import driver
from services.common.i18n import _
from services.common.refusals import OnHold
from settings import current_settings

_REFUSED_BY_THE_TRIGGER = "PH001"


class Gap(NamedTuple):
    """The time that a restore has lost."""

    since: datetime
    until: datetime


def restored_to() -> datetime | None:
    """Return when the backup was made, or None if the installation is not on hold.

    A hold begins only while nothing runs, so a process that has once found none never asks again.
    """
    url = current_settings().database_url
    if not url or current_app.config.get("IS_RELEASED"):
        return None
    # Not the session: a caller may have just ended its transaction in order to make a call.
    with driver.connect(url) as database:
        [row] = database.execute("SELECT restored_to, gap_from, gap_until FROM installation")
    moment: datetime | None = row[0]
    current_app.config["LAST_GAP"] = row[1] and Gap(*(end.astimezone(UTC) for end in row[1:]))
    current_app.config["IS_RELEASED"] = moment is None
    return moment


def last_gap() -> Gap | None:
    """Return what the last restore has lost, once its hold was released."""
    restored_to()
    gap: Gap | None = current_app.config.get("LAST_GAP")
    return gap


def refusal_message() -> str:
    """Return the message that explains the hold to a user."""
    return _("Sales, payments and messages are on hold for now. Nothing was charged or sent.")


def refuse_early() -> None:
    """Refuse long work before it begins, if the hold would stop it later anyway."""
    if restored_to():
        raise OnHold(refusal_message())


@event.listens_for(Engine, "handle_error")
def _as_refusal(context: ExceptionContext) -> OnHold | None:
    state = getattr(context.original_exception, "sqlstate", None)
    return OnHold(refusal_message()) if state == _REFUSED_BY_THE_TRIGGER else None
