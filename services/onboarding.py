"""Creating a tenant."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BaseModel
from sqlalchemy.dialects.postgresql import insert

from models import ApiKey, Tenant, db
from providers.fields import Amount, Currency, Email, Name
from services.money import decimal_places
from services.refusals import Conflict
from settings import current_settings
from tenants.directory import hash_token, new_token, shop_url
from tenants.vault import new_wrapped_keys

DEFAULT_DEBT_LIMIT = Decimal(10)


def _slug(text: str) -> str:
    if not re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise ValueError("is part of a host name: use lower-case letters, digits and inner hyphens")
    return text


def _known(currency: str) -> str:
    if decimal_places(currency) is None:
        raise ValueError(f"{currency} is not an ISO 4217 currency")
    return currency


class NewTenant(BaseModel):
    slug: Annotated[str, AfterValidator(_slug)]
    name: Name
    currency: Annotated[Currency, AfterValidator(_known)]
    owner_email: Email
    live: bool = False
    debt_limit: Amount = DEFAULT_DEBT_LIMIT


@dataclass(frozen=True)
class Welcome:
    """Shown once: only hashes of the key and of the set-up token are stored."""

    slug: str
    url: str
    api_key: str
    owner_setup_url: str


def create_tenant(new: NewTenant) -> Welcome:
    setup_token = new_token()
    row = insert(Tenant).values(
        **new.model_dump(),
        owner_setup_token_hash=hash_token(setup_token),
        wrapped_keys=new_wrapped_keys(current_settings().require_secret_key(), new.slug),
    )
    tenant = db.session.scalar(row.on_conflict_do_nothing().returning(Tenant))
    if tenant is None:
        raise Conflict(f"there is already a tenant {new.slug!r}", field="slug")
    url = shop_url(new.slug)
    return Welcome(new.slug, url, issue_api_key(tenant), f"{url}/console/setup/{setup_token}")


def issue_api_key(tenant: Tenant) -> str:
    api_key = new_token("key_live_" if tenant.live else "key_test_")
    db.session.add(ApiKey(key_hash=hash_token(api_key), tenant_id=tenant.id))
    return api_key
