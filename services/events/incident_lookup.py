"""Finds and lists incidents, without locking them."""

from sqlalchemy import Select, func, select

from models import Incident, db
from services.common.paging import Listing, matching


def find(incident_id: str) -> Incident | None:
    """Return the incident, whether it is open or closed."""
    return db.session.scalar(select(Incident).filter_by(id=incident_id))


def still_open() -> Select[Incident]:
    """Select the open incidents, the newest first."""
    return select(Incident).filter_by(status="open").order_by(Incident.seq.desc())


def closed() -> Select[Incident]:
    """Select the closed incidents, the last to be closed first."""
    ended = func.coalesce(Incident.resolved_at, Incident.opened_at)
    return select(Incident).filter_by(status="resolved").order_by(ended.desc(), Incident.seq)


def listing(*, status: str | None) -> Listing[Incident]:
    """List the incidents that have this status, or all of them."""
    return Listing(matching(select(Incident), (Incident.status, status)), Incident.seq, Incident.id)
