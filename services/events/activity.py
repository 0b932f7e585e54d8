"""The record of who did what. An entry commits with the deed, or not at all."""

from models import Activity, User, db
from services.common import phrases
from services.common.phrases import Phrase


def record(user: User | None, action: str, what: Phrase, subject: str | None = None) -> None:
    """`action` is for programs, such as `code.revealed`; `subject` is what it was done to.

    With no user, it was done with the tenant's API key.
    """
    actor, role = (user.email, user.role) if user else ("API", "api")
    entry = phrases.stored([what])
    db.session.add(Activity(actor=actor, role=role, action=action, subject=subject, phrase=entry))
