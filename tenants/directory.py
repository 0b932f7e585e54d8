"""Finds a tenant by its id, slug or API key, and builds its public address."""

import hashlib
import ipaddress
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from sqlalchemy import select

from models import ApiKey, Tenant, db
from settings import current_settings

OPERATOR_TENANT_SLUG = "_operators"
"""The slug of the operator tenant, which holds their sign-ins and activity. No shop can have it."""


def hash_token(token: str) -> bytes:
    # A token is 128 random bits or more, so a fast hash protects it as well as a slow one.
    return hashlib.sha256(token.encode()).digest()


def new_token(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def by_id(tenant_id: int) -> Tenant:
    return db.session.get_one(Tenant, tenant_id)


def by_slug(slug: str) -> Tenant | None:
    return db.session.scalar(select(Tenant).where(Tenant.slug == slug))


def shop(slug: str) -> Tenant | None:
    """Find a shop by a slug that came from outside. The operator tenant is never returned."""
    return None if slug == OPERATOR_TENANT_SLUG else by_slug(slug)


def key_and_tenant(api_key: str, kind: str = "bearer") -> tuple[ApiKey, Tenant] | None:
    both = select(ApiKey, Tenant).join(Tenant).where(ApiKey.key_hash == hash_token(api_key))
    found = db.session.execute(both.where(ApiKey.kind == kind)).first()
    return (found[0], found[1]) if found else None


def all_tenants() -> Sequence[Tenant]:
    """Return every tenant but the operator tenant, the oldest first."""
    shops = select(Tenant).where(Tenant.slug != OPERATOR_TENANT_SLUG)
    return db.session.scalars(shops.order_by(Tenant.id)).all()


def demo_shops() -> Sequence[Tenant]:
    """Return the shops that `paidonce up --demo` has made, unless they are suspended."""
    shops = select(Tenant).filter_by(is_demo=True, suspended_at=None)
    return db.session.scalars(shops.order_by(Tenant.id)).all()


def shop_url(slug: str) -> str:
    """Return a shop's subdomain of the base address, or of `localhost` if that is an IP address."""
    base = urlsplit(current_settings().base_url)
    try:
        ipaddress.ip_address(base.hostname or "")
    except ValueError:
        return f"{base.scheme}://{slug}.{base.netloc}"
    return f"{base.scheme}://{slug}.localhost" + (f":{base.port}" if base.port else "")
