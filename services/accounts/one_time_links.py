"""Links that let their holder choose a password: to join, or after losing one."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Literal

from sqlalchemy import ColumnElement, delete, func, select

from models import Event, Ticket, db, query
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
    """Returns the link. Only a hash of it is stored."""
    db.session.execute(delete(Ticket).where(Ticket.expires_at < func.now()))
    joining = CONFIRMATION_LIFETIME if role == "customer" else INVITATION_LIFETIME
    lifetime = lifetime or (RESET_LIFETIME if purpose == "reset" else joining)
    token = new_token()
    db.session.add(
        Ticket(
            token_hash=hash_token(token),
            email=email,
            role=role,
            purpose=purpose,
            expires_at=func.now() + lifetime,
        )
    )
    return f"{hosts.home_url(current_tenant())}/{_AREAS.get(role, 'console')}/setup/{token}"


def find(token: str, roles: Sequence[str], *, lock: bool = False) -> Ticket | None:
    wanted = select(Ticket).where(
        Ticket.token_hash == hash_token(token),
        Ticket.role.in_(roles),
        Ticket.expires_at > func.now(),
    )
    if lock and (ticket := db.session.scalar(wanted)):
        # The address's, not the row's: using one link withdraws the others.
        query.run(
            "SELECT pg_advisory_xact_lock(hashtext('ticket'), hashtext(:email))", email=ticket.email
        )
    return db.session.scalar(wanted)


def _for_the_same_side(role: str) -> ColumnElement[bool]:
    return Ticket.role == "customer" if role == "customer" else Ticket.role != "customer"


def withdraw(email: str, role: str) -> None:
    """All of an address's links: as a customer, or else as staff."""
    db.session.execute(delete(Ticket).where(Ticket.email == email, _for_the_same_side(role)))


def open_invitations() -> Sequence[Ticket]:
    invitations = select(Ticket).where(
        Ticket.role != "customer", Ticket.purpose == "join", Ticket.expires_at > func.now()
    )
    return db.session.scalars(invitations.order_by(Ticket.email)).all()


def withdraw_invitations() -> None:
    """When an owner loses their place: one of them may be that owner's way back in."""
    db.session.execute(delete(Ticket).where(Ticket.role != "customer", Ticket.purpose == "join"))


def once(event_id: str, type: str, content: object, deed: Callable[[], str]) -> str:
    """For a deed that gives a link. A double click or a reload gets the first one's link again."""
    claimed = event_store.claim(event_id, type, "link", content)
    event = db.session.get_one(Event, (current_tenant().id, event_id))
    if claimed:
        event.fact = {"sealed_link": current_vault().seal(deed(), "link").hex()}
        event_store.close(claimed)
    assert event.fact
    return current_vault().unseal(bytes.fromhex(event.fact["sealed_link"]), "link")
