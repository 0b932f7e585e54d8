"""Recognises browsers that have signed in to an account before.

Each gets an allowance of wrong tries of its own, so that a stranger who guesses at an account does
not lock its holder out. The cookie itself grants no access.
"""

import hmac
import secrets
from datetime import timedelta

from flask import Response, after_this_request, current_app, request

from models import User

LIFETIME = timedelta(days=365)
ACCOUNTS_REMEMBERED = 5


def recognise(user: User | None) -> str | None:
    """Return this browser's mark for the account, if it has one that still counts."""
    for mark in _marks():
        nonce = mark.partition(".")[0]
        if user and hmac.compare_digest(mark.encode(), _mark(user, nonce).encode()):
            return mark
    return None


def remember(user: User) -> None:
    """Mark this browser, once it has passed every step of a sign-in."""
    mark = recognise(user) or _mark(user, secrets.token_hex(8))
    marks = [mark, *(other for other in _marks() if other != mark)][:ACCOUNTS_REMEMBERED]

    @after_this_request
    def set_cookie(response: Response) -> Response:
        response.set_cookie(
            _cookie_name(),
            "-".join(marks),
            LIFETIME,
            secure=current_app.config["SESSION_COOKIE_SECURE"],
            httponly=True,
            samesite="Lax",
        )
        return response


def _cookie_name() -> str:
    return "__Host-known" if current_app.config["SESSION_COOKIE_SECURE"] else "known"


def _marks() -> list[str]:
    marks = request.cookies.get(_cookie_name(), "").split("-")[:ACCOUNTS_REMEMBERED]
    return [mark for mark in marks if mark.isascii() and 0 < len(mark) < 100]


def _mark(user: User, nonce: str) -> str:
    """Return a signed mark for the account, which stops counting when its credentials change.

    Otherwise someone who once stole them would keep many allowances for guessing the new ones.
    """
    signed = repr(("known browser", nonce, user.id, user.password_hash, user.sealed_totp))
    signature = hmac.digest(current_app.config["SECRET_KEY"], signed.encode(), "sha256")
    return f"{nonce}.{signature.hex()[:32]}"
