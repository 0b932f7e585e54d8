from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from blueprints.pages.answers import done
from blueprints.pages.areas import FINANCE, STAFF, console
from blueprints.pages.lists import one
from blueprints.pages.visitors import signed_in
from models import Incident, db
from services import activity, connections, figures, incidents, legal, mail_sending
from services.doorbell import ring_after_commit
from services.phrases import Phrase
from tenants.scope import current_tenant

PERIODS = (7, 30, 90)
INCIDENTS_LISTED = 5


@console.page("/", STAFF)
def home() -> ResponseReturnValue:
    if signed_in().role not in FINANCE:
        return redirect(url_for(".inbox"))
    period = request.args.get("days", type=int)
    period = period if period in PERIODS else 30
    standing = figures.standing()
    unresolved = select(Incident).filter_by(status="open").order_by(Incident.seq.desc())
    return render_template(
        "console/dashboard.html",
        periods=PERIODS,
        days=figures.days(period),
        best_sellers=figures.best_sellers(period),
        low_stock=figures.low_stock(),
        standing=standing,
        incidents=db.session.scalars(unresolved.limit(INCIDENTS_LISTED)).all(),
        incident_title=incidents.title,
        has_terms="terms" in legal.for_the_reader(),
        takes_payments=bool(connections.on_offer()),
        can_mail=mail_sending.has_server() or not current_tenant().live,
    )


@console.page("/incidents/<incident_id>/resolve", FINANCE, "POST")
def resolve_incident(incident_id: str) -> ResponseReturnValue:
    incident = one(select(Incident).filter_by(id=incident_id).with_for_update(key_share=True))
    if incident.status == "open":
        incident.status = "resolved"
        what = Phrase("Marked the incident %(incident)s as dealt with.", incident=incident.id)
        activity.record(signed_in(), "incident.resolved", what, incident.order_id or incident.id)
        ring_after_commit("sweep")
    return done(None, url_for(".home"))
