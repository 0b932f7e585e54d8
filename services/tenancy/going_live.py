"""Takes a test tenant live.

A tenant's mode never changes, so this makes a new tenant and copies what the owner has set up. No
code, wallet, connection, number or key is copied: play money never meets real money.
"""

from typing import Any, TypeVar

from sqlalchemy import inspect, select, update
from sqlalchemy.dialects.postgresql import distinct_on

from models import (
    Activity,
    AutoReply,
    CannedReply,
    Domain,
    FreePage,
    Group,
    Image,
    LegalPage,
    Product,
    ProductSource,
    Rate,
    Redirect,
    Seller,
    Tenant,
    Tier,
    TierPrice,
    TierRate,
    User,
    db,
)
from models.base import TenantTable, new_id
from models.users import STAFF_ROLES
from services.catalogue import products
from services.common import shop_settings
from services.common.i18n import _
from services.common.phrases import Phrase
from services.common.refusals import Conflict
from services.common.validation import validated
from services.events import mail_queue
from services.mail import own_server
from services.tenancy import onboarding, tenant_admin
from tenants import hosts
from tenants.scope import acting_as, current_tenant, current_vault

PRODUCTS_AT_ONCE = 200
"""How many products are copied together. Their pictures are all in memory at once."""

Row = TypeVar("Row", bound=TenantTable)


def live_tenant_of(test: Tenant) -> Tenant | None:
    """Return the live tenant that a test tenant went live as, if it did."""
    return db.session.scalar(select(Tenant).filter_by(test_tenant_id=test.id))


def live_shop_url() -> str | None:
    """Return the address of the shop that the test shop in scope went live as, if it did."""
    twin = None if current_tenant().live else live_tenant_of(current_tenant())
    return hosts.home_url(twin) if twin else None


def awaits_opening() -> bool:
    """Tell whether the live shop in scope is still as going live left it: never opened."""
    switches = select(Activity.seq).filter_by(action="settings.maintenance")
    return db.session.scalar(switches.limit(1)) is None


def obstacle(tenant: Tenant) -> str | None:
    """Return why the tenant cannot go live, or None if it can."""
    if tenant.live:
        return _("This tenant is live already.")
    if twin := live_tenant_of(tenant):
        return _("This tenant has gone live already, as %(slug)s.", slug=twin.slug)
    if tenant.suspended_at:
        return _("This tenant is suspended. Lift the suspension first.")
    return None


def owners_to_copy(test: Tenant) -> list[str]:
    """Return the addresses of the owners who are copied. A demo's are not."""
    return [] if test.is_demo else [owner.email for owner in tenant_admin.owners(test)]


def take_live(operator: User, test: Tenant, slug: str, new_owner: str | None = None) -> str:
    """Create a live tenant from a test tenant's settings.

    If no owner is copied, invite `new_owner` and return the link. Otherwise return an empty string.
    """
    tenant_admin.lock(test)
    if why := obstacle(test):
        raise Conflict(why)
    owners = owners_to_copy(test)
    owner = owners[0] if owners and test.owner_email not in owners else test.owner_email
    new = {
        "slug": slug,
        "name": test.name,
        "currency": test.currency,
        "owner_email": owner if owners else new_owner,
        "debt_limit": test.debt_limit,
        "live": True,
    }
    live = onboarding.add_tenant(validated(onboarding.NewTenant, new), test_tenant_id=test.id)

    _copy_shop(test, live)
    _copy_catalogue(test, live)
    _copy_sms(test, live)
    _copy_canned_replies(test, live)
    # A demo's passwords are public. So anybody may have joined its staff, or have led its mail or
    # its links to a server of their own.
    if not test.is_demo:
        _copy_staff(test, live)
        _copy_mail_server(test, live)
        db.session.execute(update(Domain).filter_by(tenant_id=test.id).values(tenant_id=live.id))

    what = Phrase("Took %(test)s live as %(live)s.", test=test.slug, live=live.slug)
    for tenant in (test, live):
        tenant_admin.record(operator, tenant, "tenant.went_live", what)
    if not owners:
        return tenant_admin.invite_owner(live)
    with acting_as(live):
        mail_queue.queue_to_owners("went_live")
    return ""


def _values(row: TenantTable, *left_out: str) -> dict[str, Any]:
    names = {column.key for column in inspect(type(row)).columns} - {"tenant_id", *left_out}
    return {name: getattr(row, name) for name in names}


def _copy(row: Row, *left_out: str, **changes: object) -> Row:
    """Copy a row into the tenant in scope. The columns that are left out take their defaults."""
    copy = type(row)(**_values(row, *left_out) | changes)
    db.session.add(copy)
    return copy


def _copy_shop(test: Tenant, live: Tenant) -> None:
    with acting_as(test):
        shop = shop_settings.current()
        logo = db.session.scalar(select(Image).filter_by(id=shop.logo_id))
        seller = db.session.scalar(select(Seller).order_by(Seller.id.desc()).limit(1))
        legal_pages = db.session.scalars(
            select(LegalPage)
            .ext(distinct_on(LegalPage.kind, LegalPage.language))
            .order_by(LegalPage.kind, LegalPage.language, LegalPage.seq.desc())
        ).all()
        free_pages = db.session.scalars(select(FreePage)).all()
    with acting_as(live):
        if logo:
            _copy(logo)
        if seller:
            _copy(seller, "id", "since")
        for page in (*legal_pages, *free_pages):
            _copy(page, "seq")
        db.session.flush()
        live_shop = shop_settings.current()
        for name, value in _values(shop, "sealed_smtp", "logo_id").items():
            setattr(live_shop, name, value)
        live_shop.logo_id = logo.id if logo else None
        live_shop.in_maintenance = True  # Its domains lead to it before it has anything to sell.


def _copy_catalogue(test: Tenant, live: Tenant) -> None:
    with acting_as(test):
        products.lock_catalogue()  # So no price is read without its tier or its corridor.
        tiers = db.session.scalars(select(Tier)).all()
        prices = db.session.scalars(select(TierPrice)).all()
        by_hand = db.session.scalars(select(ProductSource).filter_by(connection=None)).all()
    _copy_groups(test, live)
    new_ids = _copy_products(test, live)
    with acting_as(live):
        for tier in tiers:
            _copy(tier)
        db.session.flush()
        for tier_price in prices:
            _copy(tier_price, product_id=new_ids[tier_price.product_id])
        for source in by_hand:  # Those at suppliers stay behind, as connections do.
            _copy(source, product_id=new_ids[source.product_id])


def _copy_groups(test: Tenant, live: Tenant) -> None:
    """Copy the groups, which keep their ids, and the redirects that lead to their pages."""
    with acting_as(test):
        groups = db.session.execute(select(Group, Image).outerjoin(Image).order_by(Group.seq)).all()
        redirects = db.session.scalars(select(Redirect)).all()
    with acting_as(live):
        for row in (*redirects, *(image for _group, image in groups if image)):
            _copy(row)
        db.session.flush()
        for group, _image in groups:
            _copy(group, "seq")


def _copy_products(test: Tenant, live: Tenant) -> dict[int, int]:
    """Copy the products and their pictures, and return each new id by the old one."""
    in_order = select(Product, Image).outerjoin(Image).order_by(Product.id).limit(PRODUCTS_AT_ONCE)
    new_ids: dict[int, int] = {}
    while True:
        with acting_as(test):
            batch = db.session.execute(in_order.where(Product.id > max(new_ids, default=0))).all()
        if not batch:
            return new_ids
        with acting_as(live):
            pictures = {
                product.id: _copy(image, id=new_id("img")).id for product, image in batch if image
            }
            db.session.flush()
            copies = {
                product.id: _copy(product, "id", image_id=pictures.get(product.id))
                for product, _image in batch
            }
        new_ids |= {old_id: copy.id for old_id, copy in copies.items()}


def _copy_sms(test: Tenant, live: Tenant) -> None:
    with acting_as(test):
        rates = db.session.scalars(select(Rate)).all()
        tier_rates = db.session.scalars(select(TierRate)).all()
        replies = db.session.scalars(select(AutoReply)).all()
    with acting_as(live):
        for row in (*rates, *replies):
            _copy(row, "seq", "second_route")
        db.session.flush()
        for tier_rate in tier_rates:
            _copy(tier_rate)


def _copy_canned_replies(test: Tenant, live: Tenant) -> None:
    with acting_as(test):
        replies = db.session.scalars(select(CannedReply)).all()
    with acting_as(live):
        for reply in replies:
            _copy(reply)


def _copy_staff(test: Tenant, live: Tenant) -> None:
    with acting_as(test):
        staff = db.session.scalars(select(User).where(User.role.in_(STAFF_ROLES))).all()
        old_vault = current_vault()
    with acting_as(live):
        for member in staff:
            secret = member.sealed_totp and old_vault.unseal(member.sealed_totp, "totp")
            resealed = current_vault().seal(secret, "totp") if secret else None
            _copy(member, id=new_id("usr"), sealed_totp=resealed)


def _copy_mail_server(test: Tenant, live: Tenant) -> None:
    with acting_as(test):
        server = own_server.current()
    with acting_as(live):
        own_server.change(server)
