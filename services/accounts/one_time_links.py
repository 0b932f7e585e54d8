"""Issues the one-time links with which a person chooses a password, to join or to reset it."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Literal

from sqlalchemy import ColumnElement, delete, func, select

from models import Event, OneTimeLink, db, query
from services.events import event_store
from tenants import hosts
from tenants.directory import hash_token, new_token
from tenants.scope import current_tenant, current_vault

RESET_LIFETIME = timedelta(hours=1)
CONFIRMATION_LIFETIME = timedelta(days=1)
INVITATION_LIFETIME = timedelta(days=7)

_AREAS = {"customer": "account", "operator": "operator"}


def issue(
    email: str, role: str, purpose: Literal["join", "reset"], lifetime: timedelta | None = None
) -> str:
    """Make a link and return it. Only a hash of its token is stored."""
    db.session.execute(delete(OneTimeLink).where(OneTimeLink.expires_at < func.now()))
    joining = CONFIRMATION_LIFETIME if role == "customer" else INVITATION_LIFETIME
    lifetime = lifetime or (RESET_LIFETIME if purpose == "reset" else joining)
    token = new_token()
    db.session.add(
        OneTimeLink(
            token_hash=hash_token(token),
            email=email,
            role=role,
            purpose=purpose,
            expires_at=func.now() + lifetime,
        )
    )
    return f"{hosts.home_url(current_tenant())}/{_AREAS.get(role, 'console')}/setup/{token}"


def find(token: str, roles: Sequence[str], *, lock: bool = False) -> OneTimeLink | None:
    """Return the valid link with this token and one of these roles, if there is one."""
    wanted = select(OneTimeLink).where(
        OneTimeLink.token_hash == hash_token(token),
        OneTimeLink.role.in_(roles),
        OneTimeLink.expires_at > func.now(),
    )
    if lock and (link := db.session.scalar(wanted)):
        # Lock the address and not the row, since using one link withdraws the others.
        query.run(
            "SELECT pg_advisory_xact_lock(hashtext('ticket'), hashtext(:email))", email=link.email
        )
    return db.session.scalar(wanted)


def _same_kind_of_account(role: str) -> ColumnElement[bool]:
    return OneTimeLink.role == "customer" if role == "customer" else OneTimeLink.role != "customer"


def withdraw(email: str, role: str) -> None:
    """Withdraw all of an address's customer links, or for any other role all its staff links."""
    db.session.execute(
        delete(OneTimeLink).where(OneTimeLink.email == email, _same_kind_of_account(role))
    )


def open_invitations() -> Sequence[OneTimeLink]:
    invitations = select(OneTimeLink).where(
        OneTimeLink.role != "customer",
        OneTimeLink.purpose == "join",
        OneTimeLink.expires_at > func.now(),
    )
    return db.session.scalars(invitations.order_by(OneTimeLink.email)).all()


def withdraw_invitations() -> None:
    """Withdraw all staff invitations, since one may let an owner who was removed back in."""
    db.session.execute(
        delete(OneTimeLink).where(OneTimeLink.role != "customer", OneTimeLink.purpose == "join")
    )


def issue_once(event_id: str, type: str, content: object, action: Callable[[], str]) -> str:
    """Run an action that makes a link once for this event id, and return the link.

    A double click or a reload gets the same link again.
    """
    claimed = event_store.claim(event_id, type, "link", content)
    event = db.session.get_one(Event, (current_tenant().id, event_id))
    if claimed:
        event.fact = {"sealed_link": current_vault().seal(action(), "link").hex()}
        event_store.close(claimed)
    assert event.fact
    return current_vault().unseal(bytes.fromhex(event.fact["sealed_link"]), "link")
