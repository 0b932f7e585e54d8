"""Closes an incident by hand, and reopens it."""

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from models import Incident, User, db
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.phrases import Phrase
from services.common.refusals import Conflict, NotFound
from services.events import activity, incidents
from services.payments import refund_decisions


def lock(incident_id: str) -> Incident:
    wanted = select(Incident).filter_by(id=incident_id).with_for_update(key_share=True)
    if incident := db.session.scalar(wanted.execution_options(populate_existing=True)):
        return incident
    raise NotFound(f"There is no incident {incident_id!r}.")


def close(user: User | None, incident: Incident) -> None:
    """Mark a locked incident as dealt with. A repeat changes nothing."""
    if incident.status != "open":
        return
    if incident.kind == "maybe_served":
        raise Conflict(_("Say first whether this order got its codes before the restore."))
    if incident.kind == "refund_requested":
        refund_decisions.close_undecided(incident)
    else:
        incidents.mark_closed(incident, incidents.actor(user))
    what = Phrase("Marked the incident %(incident)s as dealt with.", incident=incident.id)
    activity.record(user, "incident.resolved", what, incident.order_id or incident.id)
    wake_after_commit("sweep")  # An order may have been waiting for this.


def can_be_reopened(incident: Incident) -> bool:
    """Say whether a person closed it. A refund request is asked for anew instead."""
    return bool(incident.resolved_by) and incident.kind != "refund_requested"


def reopen(user: User | None, incident: Incident) -> None:
    """Take back the closing of a locked incident. A repeat changes nothing."""
    if incident.status == "open":
        return
    if incident.kind == "refund_requested":
        raise Conflict(_("The agent has the answer to this request, and can ask anew."))
    if not can_be_reopened(incident):
        raise Conflict(_("Only an incident that a person marked as dealt with can be reopened."))
    try:
        with db.session.begin_nested():
            incident.status, incident.resolved_at, incident.resolved_by = "open", None, None
    except IntegrityError:
        raise Conflict(_("A newer incident about the same trouble is open already.")) from None
    what = Phrase("Reopened the incident %(incident)s.", incident=incident.id)
    activity.record(user, "incident.reopened", what, incident.order_id or incident.id)
