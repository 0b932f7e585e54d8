"""Lists and shows the tenants, and what operators have done."""

from flask import abort, render_template

from blueprints.pages.areas import OPERATOR, operator
from blueprints.pages.lists import paged, query_arg
from models import Tenant
from providers.fields import lowered
from services.events import activity as activity_log
from services.tenancy import domains, going_live, tenant_admin, tenant_overview
from tenants import directory, hosts

TENANTS_PER_PAGE = 25
LATEST_ACTIONS = 8


def tenant_or_404(slug: str) -> Tenant:
    return directory.shop(slug) or abort(404)


@operator.page("/", OPERATOR)
def home() -> str:
    page = paged(tenant_overview.tenants(query_arg("q"), query_arg("state")), TENANTS_PER_PAGE)
    return render_template(
        "operator/tenants.html",
        page=page,
        summaries=tenant_overview.summaries(page.rows),
        readable=domains.readable,
    )


@operator.page("/tenants/<slug>", OPERATOR)
def tenant(slug: str) -> str:
    shop = tenant_or_404(slug)
    return render_template(
        "operator/tenant.html",
        shop=shop,
        summary=tenant_overview.summaries([shop])[0],
        url=hosts.home_url(shop),
        owners=tenant_admin.owners(shop),
        twin=directory.by_id(shop.test_tenant_id)
        if shop.test_tenant_id
        else going_live.live_tenant_of(shop),
        suspension=activity_log.last("tenant.suspended", slug),
        actions=activity_log.about(slug, LATEST_ACTIONS),
        readable=domains.readable,
    )


@operator.page("/activity", OPERATOR)
def activity() -> str:
    entries = activity_log.by_or_about(lowered(query_arg("q")))
    return render_template("operator/activity.html", page=paged(entries))
