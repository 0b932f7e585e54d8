from typing import Literal

from pydantic import Field
from sqlalchemy import select

import models
from blueprints.api.operations import operation
from blueprints.api.shapes import Output, Page, Paging, Time, each, matching, one, page

Status = Literal["open", "resolved"]


class IncidentFilter(Paging):
    status: Status | None = None


class Incident(Output):
    id: str
    kind: str
    status: Status
    detail: str
    event_id: str | None
    order: str | None = Field(validation_alias="order_id")
    opened_at: Time


@operation("GET", "/incidents")
def list_incidents(query: IncidentFilter) -> Page[Incident]:
    """List incidents."""
    table = models.Incident
    wanted = matching(select(table), (table.status, query.status))
    return page(wanted, query, each(Incident), order=table.seq, public_id=table.id)


@operation("POST", "/incidents/<id>/resolve")
def resolve_incident(id: str) -> Incident:
    """Mark an incident as dealt with. It moves no money."""
    incident = one(select(models.Incident).filter_by(id=id), "incident")
    incident.status = "resolved"
    return Incident.model_validate(incident)
