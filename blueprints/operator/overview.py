"""Looking over the tenants, and over what operators have done."""

from flask import abort, render_template

from blueprints.pages.areas import OPERATOR, operator
from blueprints.pages.lists import asked, paged
from models import Tenant
from providers.fields import lowered
from services.events import activity as activity_log
from services.tenancy import domains, going_live, tenant_admin, tenant_overview
from tenants import directory, hosts

TENANTS_PER_PAGE = 25
LATEST_DEEDS = 8


def named(slug: str) -> Tenant:
    return directory.shop(slug) or abort(404)


@operator.page("/", OPERATOR)
def home() -> str:
    page = paged(tenant_overview.tenants(asked("q"), asked("state")), TENANTS_PER_PAGE)
    return render_template(
        "operator/tenants.html",
        page=page,
        looks=tenant_overview.looks(page.rows),
        readable=domains.readable,
    )


@operator.page("/tenants/<slug>", OPERATOR)
def tenant(slug: str) -> str:
    it = named(slug)
    return render_template(
        "operator/tenant.html",
        it=it,
        look=tenant_overview.looks([it])[0],
        url=hosts.home_url(it),
        owners=tenant_admin.owners(it),
        twin=directory.by_id(it.test_tenant_id) if it.test_tenant_id else going_live.live_twin(it),
        suspension=activity_log.last("tenant.suspended", slug),
        deeds=activity_log.about(slug, LATEST_DEEDS),
        readable=domains.readable,
    )


@operator.page("/activity", OPERATOR)
def activity() -> str:
    entries = activity_log.by_or_about(lowered(asked("q")))
    return render_template("operator/activity.html", page=paged(entries))
