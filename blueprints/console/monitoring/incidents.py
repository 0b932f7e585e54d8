"""Incidents: the open ones, the closed ones, and finance's decision on a refund request."""

from collections.abc import Sequence
from typing import Any

import wtforms
from flask import render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import func, select

from blueprints.pages import forms
from blueprints.pages.answers import done, refusal_shown_at
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.lists import Paged, one, paged
from blueprints.pages.visitors import signed_in
from models import Incident, Line, db, query
from services.common.i18n import _, lazy
from services.events.incidents import title
from services.finance import incident_closing
from services.payments import refund_decisions

_PAYMENTS = """
    SELECT e.id, p.id FROM events e
    JOIN payments p ON (p.transaction_id, p.provider_code) = (substr(e.subject, 9), e.provider_code)
    WHERE e.id = ANY (CAST(:events AS text[])) AND starts_with(e.subject, 'payment:')
      AND p.customer_id IS NOT NULL
"""


class Decision(forms.Form):
    decision = wtforms.RadioField(
        lazy("Decision"),
        choices=[
            ("declined", lazy("Declined: no money goes back")),
            ("refunded", lazy("Already paid, outside this console")),
        ],
        default="declined",
    )
    reason = forms.Line(
        lazy("Reason"),
        longest=500,
        hint=lazy("The agent reads it in the thread. The buyer does not."),
    )


def _listed(page: Paged, **more: object) -> str:
    paid = query.rows(_PAYMENTS, events=[incident.event_id for incident in page.rows])
    return render_template(
        "console/incidents.html",
        page=page,
        title_of=title,
        payment_of=dict(map(tuple, paid)),
        **more,
    )


@console.page("/incidents", FINANCE)
def incidents() -> str:
    return _listed(paged(select(Incident).filter_by(status="open").order_by(Incident.seq.desc())))


@console.page("/incidents/closed", FINANCE)
def closed_incidents() -> str:
    ended = func.coalesce(Incident.resolved_at, Incident.opened_at)
    page = paged(select(Incident).filter_by(status="resolved").order_by(ended.desc(), Incident.seq))
    return _listed(
        page, decisions=_decisions(page.rows), can_be_reopened=incident_closing.can_be_reopened
    )


def _decisions(closed: Sequence[Incident]) -> dict[str, Any]:
    """Return, by incident, the phrase that the agent was told."""
    asked = {refund_decisions.event_of(incident.id): incident.id for incident in closed}
    lines = db.session.scalars(select(Line).where(Line.event_id.in_(asked)))
    return {asked[line.event_id]: line.phrase for line in lines}


@console.page("/incidents/<incident_id>/resolve", FINANCE, "POST")
def resolve_incident(incident_id: str) -> ResponseReturnValue:
    incident = incident_closing.lock(incident_id)
    if incident.kind == "refund_requested":
        return done(None, url_for(".decide_request", incident_id=incident_id))
    with refusal_shown_at(url_for(".incidents")):
        incident_closing.close(signed_in(), incident)
    word = _("The incident is closed. You can reopen it from the list of closed ones.")
    return done(word if incident.resolved_by else None, url_for(".incidents"))


@console.page("/incidents/<incident_id>/reopen", FINANCE, "POST")
def reopen_incident(incident_id: str) -> ResponseReturnValue:
    with refusal_shown_at(url_for(".closed_incidents")):
        incident_closing.reopen(signed_in(), incident_closing.lock(incident_id))
    return done(_("The incident is open again."), url_for(".incidents"))


@console.page("/incidents/<incident_id>/decision", FINANCE, "GET POST")
def decide_request(incident_id: str) -> ResponseReturnValue:
    request, form = one(select(Incident).filter_by(id=incident_id)), Decision.posted()
    if request.kind != "refund_requested":
        return done(None, url_for(".incidents"))
    if form.accepted():
        with refusal_shown_at(url_for(".closed_incidents")):
            locked = incident_closing.lock(incident_id)
            refund_decisions.decide(signed_in(), locked, form.decision.data, form.reason.data)
        word = _("The request is closed, and the agent's thread has your decision.")
        return done(word if request.thread_id else _("Saved."), url_for(".incidents"))
    if request.status != "open":
        return done(_("This request has been closed already."), url_for(".closed_incidents"))
    return render_template("console/incident_decision.html", incident=request, form=form)
