"""Lists, closes and reopens incidents, and takes finance's decision on a refund request."""

import wtforms
from flask import abort, render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms
from blueprints.pages.answers import done, refusal_shown_at
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.lists import Paged, paged
from blueprints.pages.visitors import signed_in
from services.common.i18n import _, lazy
from services.events import incident_lookup
from services.events.incidents import title
from services.finance import incident_closing
from services.payments import payment_lookup, refund_decisions


class Decision(forms.Form):
    decision = wtforms.RadioField(
        lazy("Decision"),
        choices=lambda: {
            "declined": _("Declined: no money goes back"),
            "refunded": _("Already paid, outside this console"),
        },
        default="declined",
    )
    reason = forms.Line(
        lazy("Reason"),
        longest=500,
        hint=lazy("The agent reads it in the thread. The buyer does not."),
    )


def _listed(page: Paged, **more: object) -> str:
    event_ids = [incident.event_id for incident in page.rows]
    return render_template(
        "console/incidents.html",
        page=page,
        title_of=title,
        payment_of=payment_lookup.credited_by_event(event_ids),
        **more,
    )


@console.page("/incidents", FINANCE)
def incidents() -> str:
    return _listed(paged(incident_lookup.still_open()))


@console.page("/incidents/closed", FINANCE)
def closed_incidents() -> str:
    page = paged(incident_lookup.closed())
    return _listed(
        page,
        decisions=refund_decisions.phrases_of(page.rows),
        can_be_reopened=incident_closing.can_be_reopened,
    )


@console.page("/incidents/<incident_id>/resolve", FINANCE, "POST")
def resolve_incident(incident_id: str) -> ResponseReturnValue:
    incident = incident_closing.lock(incident_id)
    if incident.kind == "refund_requested":
        return done(None, url_for(".decide_request", incident_id=incident_id))
    with refusal_shown_at(url_for(".incidents")):
        incident_closing.close(signed_in(), incident)
    message = _("The incident is closed. You can reopen it from the list of closed ones.")
    return done(message if incident.resolved_by else None, url_for(".incidents"))


@console.page("/incidents/<incident_id>/reopen", FINANCE, "POST")
def reopen_incident(incident_id: str) -> ResponseReturnValue:
    with refusal_shown_at(url_for(".closed_incidents")):
        incident_closing.reopen(signed_in(), incident_closing.lock(incident_id))
    return done(_("The incident is open again."), url_for(".incidents"))


@console.page("/incidents/<incident_id>/decision", FINANCE, "GET POST")
def decide_request(incident_id: str) -> ResponseReturnValue:
    incident, form = incident_lookup.find(incident_id) or abort(404), Decision.posted()
    if incident.kind != "refund_requested":
        return done(None, url_for(".incidents"))
    if form.accepted():
        with refusal_shown_at(url_for(".closed_incidents")):
            locked = incident_closing.lock(incident_id)
            refund_decisions.decide(signed_in(), locked, form.decision.data, form.reason.data)
        message = _("The request is closed, and the agent's thread has your decision.")
        return done(message if incident.thread_id else _("Saved."), url_for(".incidents"))
    if incident.status != "open":
        return done(_("This request has been closed already."), url_for(".closed_incidents"))
    return render_template("console/incident_decision.html", incident=incident, form=form)
