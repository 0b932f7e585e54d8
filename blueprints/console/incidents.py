from flask import render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from blueprints.pages.answers import done
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.lists import one, paged
from blueprints.pages.visitors import signed_in
from models import Incident
from services import activity
from services.doorbell import ring_after_commit
from services.incidents import title
from services.phrases import Phrase


@console.page("/incidents", FINANCE)
def incidents() -> str:
    page = paged(select(Incident).filter_by(status="open").order_by(Incident.seq.desc()))
    return render_template("console/incidents.html", page=page, title_of=title)


@console.page("/incidents/<incident_id>/resolve", FINANCE, "POST")
def resolve_incident(incident_id: str) -> ResponseReturnValue:
    incident = one(select(Incident).filter_by(id=incident_id).with_for_update(key_share=True))
    if incident.status == "open":
        incident.status = "resolved"
        what = Phrase("Marked the incident %(incident)s as dealt with.", incident=incident.id)
        activity.record(signed_in(), "incident.resolved", what, incident.order_id or incident.id)
        ring_after_commit("sweep")
    return done(None, url_for(".incidents"))
