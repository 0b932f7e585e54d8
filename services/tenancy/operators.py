"""Invites and removes operators, the people who run the installation.

They are the staff of the operator tenant: a row that is no shop, and holds their sign-ins and their
activity.
"""

from contextlib import suppress

from models import Tenant, User, db
from services.accounts import one_time_links, totp, users
from services.common.phrases import Phrase
from services.common.refusals import Conflict, NotFound
from services.events import activity
from services.tenancy import onboarding
from tenants import directory
from tenants.scope import acting_as

_OPERATOR_TENANT = onboarding.NewTenant.model_construct(
    slug=directory.OPERATOR_TENANT_SLUG, name="PaidOnce", currency="EUR", owner_email=""
)


def operator_tenant() -> Tenant:
    """Return the operator tenant, and create it on first use."""
    while (found := directory.by_slug(directory.OPERATOR_TENANT_SLUG)) is None:
        with suppress(Conflict):  # Somebody made it at the same moment.
            onboarding.add_tenant(_OPERATOR_TENANT)
    return found


def invite(email: str) -> str:
    """Return a link to choose a password. An existing operator's other credentials end."""
    with acting_as(operator_tenant()):
        if user := users.find(email, ["operator"]):
            void_credentials(user)
            what = Phrase("Reset the password and two-step sign-in of %(email)s.", email=email)
        else:
            one_time_links.withdraw(email, "operator")
            what = Phrase("Invited %(email)s to be an operator.", email=email)
        activity.record(
            _command_line_user(), "operator.reset" if user else "operator.invited", what
        )
        return one_time_links.issue(email, "operator", "join")


def remove(email: str) -> None:
    """Remove an operator, or withdraw an invitation that is still open."""
    with acting_as(operator_tenant()):
        if user := users.find(email, ["operator"]):
            users.remove(user)
        elif any(invitation.email == email for invitation in one_time_links.open_invitations()):
            one_time_links.withdraw(email, "operator")
        else:
            raise NotFound(f"There is no operator {email}.")
        what = Phrase("Removed the operator %(email)s.", email=email)
        activity.record(_command_line_user(), "operator.removed", what)


def void_credentials(user: User) -> None:
    """End a user's password, sign-ins, links and two-step sign-in. Only a new link lets them in."""
    users.set_password(user, directory.new_token())
    totp.turn_off(user)
    db.session.flush()


def _command_line_user() -> User:
    """Return the user that the command line's activity is recorded under. It is never stored."""
    return User(email="paidonce operator", role="operator")
