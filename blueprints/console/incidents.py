from flask import render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from blueprints.pages.answers import done
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.lists import one, paged
from blueprints.pages.visitors import signed_in
from models import Incident, query
from services import activity
from services.doorbell import ring_after_commit
from services.incidents import title
from services.phrases import Phrase

_PAYMENTS = """
    SELECT e.id, p.id FROM events e
    JOIN payments p ON (p.transaction_id, p.provider_code) = (substr(e.subject, 9), e.provider_code)
    WHERE e.id = ANY (CAST(:events AS text[])) AND starts_with(e.subject, 'payment:')
      AND p.customer_id IS NOT NULL
"""


@console.page("/incidents", FINANCE)
def incidents() -> str:
    page = paged(select(Incident).filter_by(status="open").order_by(Incident.seq.desc()))
    paid = query.rows(_PAYMENTS, events=[it.event_id for it in page.rows])
    return render_template(
        "console/incidents.html", page=page, title_of=title, payment_of=dict(map(tuple, paid))
    )


@console.page("/incidents/<incident_id>/resolve", FINANCE, "POST")
def resolve_incident(incident_id: str) -> ResponseReturnValue:
    incident = one(select(Incident).filter_by(id=incident_id).with_for_update(key_share=True))
    if incident.status == "open":
        incident.status = "resolved"
        what = Phrase("Marked the incident %(incident)s as dealt with.", incident=incident.id)
        activity.record(signed_in(), "incident.resolved", what, incident.order_id or incident.id)
        ring_after_commit("sweep")
    return done(None, url_for(".incidents"))
