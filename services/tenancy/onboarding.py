"""Creates tenants."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BaseModel
from sqlalchemy.dialects.postgresql import insert

from models import Shop, Tenant, db
from providers.fields import Amount, Currency, Email, Name
from services.accounts import api_keys, one_time_links
from services.common.i18n import _
from services.common.money import decimal_places
from services.common.refusals import Conflict
from tenants.directory import shop_url
from tenants.root_key import keys_for_a_new_tenant
from tenants.scope import acting_as

DEFAULT_DEBT_LIMIT = Decimal(10)
_TIME_ZONES = {"TRY": "Europe/Istanbul", "PLN": "Europe/Warsaw"}


def _slug(text: str) -> str:
    if not re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise ValueError(
            _("use up to 63 lower-case letters, digits and inner hyphens, as in a host name")
        )
    return text


def _known_currency(currency: str) -> str:
    if decimal_places(currency) is None:
        raise ValueError(_("%(currency)s is not an ISO 4217 currency", currency=currency))
    return currency


class NewTenant(BaseModel):
    slug: Annotated[str, AfterValidator(_slug)]
    name: Name
    currency: Annotated[Currency, AfterValidator(_known_currency)]
    owner_email: Email
    live: bool = False
    debt_limit: Amount = DEFAULT_DEBT_LIMIT


@dataclass(frozen=True)
class CreatedTenant:
    """A new tenant's address and credentials. They are shown once, as only hashes are stored."""

    slug: str
    url: str
    api_key: str
    owner_setup_url: str


def create_tenant(new: NewTenant, *, is_demo: bool = False) -> CreatedTenant:
    """Create a tenant with an API key, and a link with which its owner joins."""
    tenant = add_tenant(new, is_demo=is_demo)
    with acting_as(tenant):
        setup_url = one_time_links.issue(new.owner_email, "owner", "join")
    return CreatedTenant(new.slug, shop_url(new.slug), issue_api_key(tenant), setup_url)


def add_tenant(
    new: NewTenant,
    *,
    is_demo: bool = False,
    is_drill: bool = False,
    test_tenant_id: int | None = None,
) -> Tenant:
    """Create a tenant with default shop settings, and no staff, invitation or key."""
    row = insert(Tenant).values(
        **new.model_dump(),
        is_demo=is_demo,
        is_drill=is_drill,
        test_tenant_id=test_tenant_id,
        wrapped_keys=keys_for_a_new_tenant(new.slug),
    )
    tenant: Tenant | None = db.session.scalar(row.on_conflict_do_nothing().returning(Tenant))
    if tenant is None:
        raise Conflict(_("there is already a tenant %(slug)r", slug=new.slug), field="slug")
    with acting_as(tenant):
        db.session.add(Shop(language="en", time_zone=_TIME_ZONES.get(new.currency, "UTC")))
    return tenant


def issue_api_key(tenant: Tenant) -> str:
    return api_keys.issue(tenant)
