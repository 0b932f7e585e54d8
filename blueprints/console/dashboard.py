"""Shows the dashboard, and sends the other roles on to their own work."""

from flask import redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.console.filters import PERIODS, chosen_period
from blueprints.console.monitoring.events import repeat_warning_parts
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.visitors import signed_in
from services.connections import connection_store
from services.events import mail_queue
from services.finance import dashboard_stats, sales_totals
from services.fulfilment import purchase_lists
from services.orders import legal
from services.sms import carriers
from tenants.scope import current_tenant


@console.page("/", console.roles)
def home() -> ResponseReturnValue:
    if signed_in().role not in FINANCE:
        return redirect(url_for(".inbox" if signed_in().role == "agent" else ".products"))
    period = chosen_period()
    standing = dashboard_stats.overview()
    return render_template(
        "console/dashboard.html",
        periods=PERIODS,
        days=dashboard_stats.daily_figures(period),
        best_sellers=dashboard_stats.best_sellers(period),
        wallets=sales_totals.wallets(),
        low_stock=dashboard_stats.low_stock(),
        standing=standing,
        purchases=purchase_lists.waiting(),
        routes=carriers.with_queues() if standing.has_blocked_route else [],
        has_terms="terms" in legal.for_the_reader(),
        takes_payments=bool(connection_store.on_offer()),
        can_mail=mail_queue.has_server() or not current_tenant().live,
        **repeat_warning_parts(),
    )
