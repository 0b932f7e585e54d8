"""The record of who did what. An entry commits with the deed, or not at all."""

from models import Activity, User, db
from services import phrases
from services.phrases import Phrase


def record(user: User, action: str, what: Phrase, subject: str | None = None) -> None:
    """`action` is for programs, such as `code.revealed`; `subject` is what it was done to."""
    entry = phrases.stored([what])
    db.session.add(
        Activity(actor=user.email, role=user.role, action=action, subject=subject, phrase=entry)
    )
