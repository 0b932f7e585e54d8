from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.console.events import repeat_warning_parts
from blueprints.pages.areas import FINANCE, STAFF, console
from blueprints.pages.visitors import signed_in
from services import carriers, connections, figures, legal, mail
from tenants.scope import current_tenant

PERIODS = (7, 30, 90)


def chosen_period() -> int:
    days = request.args.get("days", type=int)
    return days if days in PERIODS else 30


@console.page("/", STAFF)
def home() -> ResponseReturnValue:
    if signed_in().role not in FINANCE:
        return redirect(url_for(".inbox"))
    period = chosen_period()
    standing = figures.standing()
    return render_template(
        "console/dashboard.html",
        periods=PERIODS,
        days=figures.days(period),
        best_sellers=figures.best_sellers(period),
        low_stock=figures.low_stock(),
        standing=standing,
        routes=carriers.with_queues() if standing.has_blocked_route else [],
        has_terms="terms" in legal.for_the_reader(),
        takes_payments=bool(connections.on_offer()),
        can_mail=mail.has_server() or not current_tenant().live,
        **repeat_warning_parts(),
    )
