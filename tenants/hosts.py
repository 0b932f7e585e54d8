"""Finds the shop that a host name belongs to, and the address that links to a shop use."""

from urllib.parse import urlsplit

from sqlalchemy import select

from models import Domain, Tenant, db
from settings import current_settings
from tenants import directory, shop_cache

_THIS_MACHINE = {"localhost", "127.0.0.1", "::1"}


def base_host() -> str:
    return urlsplit(current_settings().base_url).hostname or ""


def is_base(host: str) -> bool:
    return host == base_host() or {host, base_host()} <= _THIS_MACHINE


def is_this_machine(host: str) -> bool:
    return host in _THIS_MACHINE


def shops_suffix() -> str:
    """Return what follows the slug in a shop's subdomain."""
    return (urlsplit(directory.shop_url("x")).hostname or "").removeprefix("x")


def tenant_at(host: str) -> Tenant | None:
    """Return the tenant whose subdomain or verified domain this is, if there is one."""
    slug = host.removesuffix(shops_suffix())
    if slug != host:
        return directory.shop(slug)
    verified = (
        select(Tenant).join(Domain).where(Domain.host == host, Domain.verified_at.is_not(None))
    )
    return db.session.scalar(verified)


def url_of(host: str) -> str:
    """Return a host's URL, with the installation's scheme and port and never the request's."""
    base = urlsplit(current_settings().base_url)
    return f"{base.scheme}://{host}" + (f":{base.port}" if base.port else "")


def home_url(tenant: Tenant) -> str:
    """Return the URL of the tenant's first verified domain, or else of its subdomain."""
    if tenant.slug == directory.OPERATOR_TENANT_SLUG:
        return current_settings().base_url
    host = _first_verified_host(tenant.id)
    return url_of(host) if host else directory.shop_url(tenant.slug)


@shop_cache.cached
def _first_verified_host(tenant_id: int) -> str | None:
    verified = select(Domain.host).where(
        Domain.tenant_id == tenant_id, Domain.verified_at.is_not(None)
    )
    return db.session.scalar(verified.order_by(Domain.verified_at).limit(1))


def is_verified(tenant: Tenant, host: str) -> bool:
    domain = db.session.get(Domain, (tenant.id, host))
    return bool(domain and domain.verified_at)
