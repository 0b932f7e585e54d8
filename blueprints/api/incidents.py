"""Defines the API operations that list, resolve, reopen and decide incidents."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from blueprints.api.operations import operation
from blueprints.api.shapes import Input, Output, Page, Paging, Time, page, rows_as
from providers.fields import without_controls
from services.events import incident_lookup
from services.finance import incident_closing
from services.payments import refund_decisions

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
    resolved_at: Time | None
    resolved_by: str | None = Field(description="Null if its cause went away.")
    decision: refund_decisions.Decision | None = Field(description="On a refund request.")


class RequestDecision(Input):
    decision: refund_decisions.Decision
    reason: Annotated[
        str,
        StringConstraints(strip_whitespace=True, min_length=1, max_length=500),
        AfterValidator(without_controls),
    ]


@operation("GET", "/incidents")
def list_incidents(query: IncidentFilter) -> Page[Incident]:
    """List incidents."""
    return page(incident_lookup.listing(status=query.status), query, rows_as(Incident))


@operation("POST", "/incidents/<id>/resolve", refusals=(409,))
def resolve_incident(id: str) -> Incident:
    """Mark an incident as dealt with. It moves no money."""
    incident = incident_closing.lock(id)
    incident_closing.close(None, incident)
    return Incident.model_validate(incident)


@operation("POST", "/incidents/<id>/reopen", refusals=(409,))
def reopen_incident(id: str) -> Incident:
    """Reopen an incident that was marked as dealt with."""
    incident = incident_closing.lock(id)
    incident_closing.reopen(None, incident)
    return Incident.model_validate(incident)


@operation("POST", "/incidents/<id>/decision", refusals=(409,))
def decide_refund_request(id: str, body: RequestDecision) -> Incident:
    """Decline an agent's refund request, or say that it was paid in another way.

    It moves no money. The decision and its reason reopen the agent's thread.
    """
    incident = incident_closing.lock(id)
    refund_decisions.decide(None, incident, body.decision, body.reason)
    return Incident.model_validate(incident)
