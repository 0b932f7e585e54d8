"""API keys. Their table is outside row-level security, so each statement names the tenant."""

from collections.abc import Sequence

from sqlalchemy import select

from models import ApiKey, Tenant, db
from models.base import new_id
from services.refusals import NotFound
from services.words import _
from tenants.directory import hash_token, new_token
from tenants.scope import current_tenant


def issue(tenant: Tenant, label: str | None = None, customer_id: str | None = None) -> str:
    api_key = new_token("key_live_" if tenant.live else "key_test_")
    db.session.add(
        ApiKey(
            key_hash=hash_token(api_key),
            id=new_id("key"),
            tenant_id=tenant.id,
            customer_id=customer_id,
            label=label,
            ending=api_key[-4:],
        )
    )
    return api_key


def of(customer_id: str | None) -> Sequence[ApiKey]:
    """A dealer's keys, or with None the tenant's own."""
    keys = select(ApiKey).filter_by(tenant_id=current_tenant().id, customer_id=customer_id)
    return db.session.scalars(keys.order_by(ApiKey.created_at)).all()


def revoke(key_id: str, customer_id: str | None) -> ApiKey:
    mine = {"id": key_id, "tenant_id": current_tenant().id, "customer_id": customer_id}
    if key := db.session.scalar(select(ApiKey).filter_by(**mine)):
        db.session.delete(key)
        return key
    raise NotFound(_("There is no such key."))
