"""Finds tenants and sums up how each is doing. Of their own tables, only counts are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Select, func, select

from models import Domain, Tenant, db, query
from services.common.formats import folded
from services.tenancy import domains
from tenants.directory import OPERATOR_TENANT_SLUG

_STATES = {"live": Tenant.live, "test": ~Tenant.live, "suspended": Tenant.suspended_at.is_not(None)}


@dataclass(frozen=True)
class TenantSummary:
    """A tenant with its domains and the counts that the operator sees."""

    tenant: Tenant
    domains: Sequence[Domain]
    orders: int
    stock: int
    pending_events: int
    failed_events: int
    open_incidents: int


def tenants(words: str = "", state: str = "") -> Select[Tenant]:
    """Return the query for the tenants that match the words and the state, the newest first."""
    found = select(Tenant).where(Tenant.slug != OPERATOR_TENANT_SLUG).order_by(Tenant.id.desc())
    if state in _STATES:
        found = found.where(_STATES[state])
    return found.where(Tenant.id.in_(_matching(words))) if words else found


def _matching(words: str) -> list[int]:
    """Return the ids of the tenants whose name, slug, owner or domains hold all the words.

    This runs in Python: tenants are few, and PostgreSQL would not find Çiçek by cicek.
    """
    everyone = db.session.execute(
        select(
            Tenant.id,
            func.concat_ws(" ", Tenant.name, Tenant.slug, Tenant.owner_email),
            func.array_remove(func.array_agg(Domain.host), None),
        )
        .outerjoin(Domain)
        .group_by(Tenant.id)
    )
    wanted, found = folded(words).split(), []
    for tenant_id, names, hosts in everyone:
        text = folded(" ".join([names, *hosts, *map(domains.readable, hosts)]))
        if all(word in text for word in wanted):
            found.append(tenant_id)
    return found


def summaries(listed: Sequence[Tenant]) -> list[TenantSummary]:
    """Return a summary of each tenant, in the order given."""
    ids = [tenant.id for tenant in listed]
    counted = query.rows("SELECT * FROM across_tenants_counts(CAST(:ids AS bigint[]))", ids=ids)
    counts = {tenant_id: rest for tenant_id, *rest in counted}
    claimed = domains.for_tenants(*listed)
    return [
        TenantSummary(
            tenant,
            [domain for domain in claimed if domain.tenant_id == tenant.id],
            *counts[tenant.id],
        )
        for tenant in listed
    ]
