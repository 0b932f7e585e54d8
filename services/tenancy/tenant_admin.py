"""Holds an operator's actions on a tenant.

They run in the operator tenant's scope, and are recorded in the activity of both.
"""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, func, select, update

from models import OneTimeLink, Tenant, User, db
from services.accounts import api_keys, one_time_links, users
from services.common import shop_settings
from services.common.i18n import _, use_locale
from services.common.phrases import Phrase
from services.common.refusals import Invalid
from services.events import activity, mail_queue
from services.tenancy import domains, onboarding, operators, team
from tenants.scope import acting_as

RESET_LIFETIME = timedelta(days=1)
"""The life of an owner's reset link: longer than a mailed one's, as a person must pass it on."""


def record(operator: User, tenant: Tenant, action: str, what: Phrase) -> None:
    """Record an action in the activity of the operators, and in that of the tenant."""
    activity.record(operator, action, what, tenant.slug)
    with acting_as(tenant):
        activity.record(operator, action, what)


def lock(tenant: Tenant) -> None:
    """Lock a tenant, so that operators' actions on it take turns. Its own work does not wait."""
    db.session.refresh(tenant, with_for_update={"key_share": True})


def create(operator: User, new: onboarding.NewTenant, language: str, time_zone: str | None) -> str:
    """Create a tenant, and return the link that invites its owner."""
    tenant = onboarding.add_tenant(new)
    what = Phrase(
        "Created the tenant %(slug)s and invited %(email)s as its owner.",
        slug=new.slug,
        email=new.owner_email,
    )
    record(operator, tenant, "tenant.created", what)
    with acting_as(tenant):
        shop = shop_settings.current()
        shop.language, shop.time_zone = language, time_zone or shop.time_zone
    return invite_owner(tenant)


def invite_owner(tenant: Tenant) -> str:
    """Mail the owner's invitation in the shop's language, and return it. Earlier ones end."""
    with acting_as(tenant), use_locale(shop_settings.current().language):
        db.session.execute(delete(OneTimeLink).filter_by(role="owner"))
        link = one_time_links.issue(tenant.owner_email, "owner", "join")
        mail_queue.queue("invitation", tenant.owner_email, link)
    return link


def owners(tenant: Tenant) -> Sequence[User]:
    with acting_as(tenant):
        return db.session.scalars(select(User).filter_by(role="owner").order_by(User.email)).all()


def count_keys(tenant: Tenant) -> dict[str, int]:
    """Count the API keys that would end with each owner, by the owner's address."""
    with acting_as(tenant):
        return {owner.email: len(api_keys.made_by(owner)) for owner in owners(tenant)}


def reset_owner(
    operator: User, tenant: Tenant, email: str, reason: str, keeps_keys: bool = False
) -> str:
    """End an owner's credentials, and return a link to choose a new password.

    While no owner has accepted, invite one anew instead, also at another address.
    """
    lock(tenant)
    if not owners(tenant):
        tenant.owner_email = email
        what = Phrase(
            "Invited %(email)s anew as the owner. Reason: %(reason)s", email=email, reason=reason
        )
        record(operator, tenant, "owner.invited", what)
        return invite_owner(tenant)

    with acting_as(tenant):
        if (owner := users.find(email, ["owner"])) is None:
            raise Invalid(_("This is not an owner of this tenant."), field="email")
        operators.void_credentials(owner)
        one_time_links.withdraw_invitations()
        if keeps_keys:
            kept = Phrase("Kept the API keys of %(email)s working through a reset.", email=email)
            activity.record(operator, "staff.keys_kept", kept, email)
        else:
            team.revoke_keys(operator, owner)
        # Not mailed: a lost or stolen mailbox may be why the owner is locked out.
        link = one_time_links.issue(email, "owner", "reset", RESET_LIFETIME)
    what = Phrase(
        "Reset the password and two-step sign-in of %(email)s. Reason: %(reason)s",
        email=email,
        reason=reason,
    )
    record(operator, tenant, "owner.reset", what)
    return link


def suspend(operator: User, tenant: Tenant, reason: str) -> None:
    lock(tenant)
    if tenant.suspended_at is None:
        db.session.execute(update(Tenant).filter_by(id=tenant.id).values(suspended_at=func.now()))
        what = Phrase("Suspended the tenant. Reason: %(reason)s", reason=reason)
        record(operator, tenant, "tenant.suspended", what)
        with acting_as(tenant):
            if mail_queue.has_server():  # Nobody could read it in a console that is closed.
                mail_queue.queue_to_owners("suspended")


def lift_suspension(operator: User, tenant: Tenant) -> None:
    lock(tenant)
    if tenant.suspended_at:
        tenant.suspended_at = None
        record(operator, tenant, "tenant.resumed", Phrase("Lifted the suspension."))


def vouch_for_domain(operator: User, tenant: Tenant, host: str) -> None:
    """Mark a domain as verified on the operator's word, with no DNS look-up."""
    if domains.mark_verified(domains.get(tenant, host)):
        what = Phrase("Marked the domain %(host)s as verified, by hand.", host=host)
        record(operator, tenant, "domain.verified", what)


def remove_domain(operator: User, tenant: Tenant, host: str) -> None:
    if domains.remove(tenant, host):
        what = Phrase("Removed the domain %(host)s.", host=host)
        record(operator, tenant, "domain.removed", what)
