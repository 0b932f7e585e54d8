from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages.areas import FINANCE, STAFF, console
from blueprints.pages.visitors import signed_in
from services import connections, figures, legal, mail_sending
from tenants.scope import current_tenant

PERIODS = (7, 30, 90)


@console.page("/", STAFF)
def home() -> ResponseReturnValue:
    if signed_in().role not in FINANCE:
        return redirect(url_for(".inbox"))
    period = request.args.get("days", type=int)
    period = period if period in PERIODS else 30
    standing = figures.standing()
    return render_template(
        "console/dashboard.html",
        periods=PERIODS,
        days=figures.days(period),
        best_sellers=figures.best_sellers(period),
        low_stock=figures.low_stock(),
        standing=standing,
        has_terms="terms" in legal.for_the_reader(),
        takes_payments=bool(connections.on_offer()),
        can_mail=mail_sending.has_server() or not current_tenant().live,
    )
