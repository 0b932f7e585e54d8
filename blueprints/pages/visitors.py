"""Tracks who is signed in at a browser, which can be a customer and staff member at once."""

import hashlib
import hmac
import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import psycopg
from flask import Flask, Request, Response, current_app, g, request, session
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface, SessionMixin
from flask_login import LoginManager, UserMixin, current_user, login_user
from flask_wtf.csrf import generate_csrf
from itsdangerous import URLSafeTimedSerializer

from blueprints.pages import known_browsers
from models import User
from services.accounts import logins
from services.connections import buyer_details
from settings import Settings
from tenants.root_key import root_key

FOR_PROGRAMS = ("/api/", "/2010-04-01/", "/hooks/", "/healthz", "/readyz", "/static/")


def read_signing_key(app: Flask) -> None:
    """Derive the key that signs cookies from the current root key."""
    with suppress(psycopg.OperationalError):  # A page meets the outage too, and says so.
        app.secret_key = _signing_key(root_key(app.config["SETTINGS"]))


@lru_cache(maxsize=2)
def _signing_key(root: str) -> bytes:
    return hmac.digest(root.encode(), b"cookies", "sha256")


class _Cookies(SecureCookieSessionInterface):
    """Session cookies signed by the root key, so a new secret key ends none, and a new root key
    ends all.
    """

    _signing: tuple[object, URLSafeTimedSerializer | None] = (None, None)

    def get_signing_serializer(self, app: Flask) -> URLSafeTimedSerializer | None:
        """Return the serializer for the current key, which Flask would make twice a request."""
        if app.secret_key != self._signing[0]:
            self._signing = app.secret_key, super().get_signing_serializer(app)
        return self._signing[1]

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        if not request.path.startswith(FOR_PROGRAMS):
            read_signing_key(app)
        return super().open_session(app, request)

    def save_session(self, app: Flask, session: SessionMixin, response: Response) -> None:
        """Save the session, unless the request failed and its work was rolled back.

        After a failure no form is marked as used, and no "Saved" waits for the next page.
        """
        if response.status_code < 500 or g.get("has_committed"):
            super().save_session(app, session, response)


@dataclass
class Visitor(UserMixin):  # type: ignore[misc]
    users: dict[str, User]
    """The signed-in users, keyed by the revocable token of each sign-in."""

    def get_id(self) -> str:
        return " ".join(self.users)

    @property
    def customer(self) -> User | None:
        return next((user for user in self.users.values() if user.role == "customer"), None)

    @property
    def staff(self) -> User | None:
        return next((user for user in self.users.values() if user.role != "customer"), None)


def init_app(app: Flask, settings: Settings) -> None:
    is_https = settings.base_url.startswith("https:")
    app.session_interface = _Cookies()
    app.config.update(
        # With this prefix, no other shop's subdomain can plant or read the cookie.
        SESSION_COOKIE_NAME="__Host-session" if is_https else "session",
        SESSION_COOKIE_SECURE=is_https,
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=logins.CUSTOMER_LIFETIME,
    )
    manager = LoginManager(app, add_context_processor=False)
    manager.session_protection = None
    manager.anonymous_user = lambda: Visitor({})
    manager.user_loader(lambda tokens: Visitor(logins.users_of(tokens.split())))


def visitor() -> Visitor:
    return cast(Visitor, current_user) if "_user_id" in session else Visitor({})


def sign_in_tokens() -> list[str]:
    return str(session.get("_user_id", "")).split()


def signed_in() -> User:
    """Return the signed-in user, on a page that requires a role."""
    user: User = g.user
    return user


def sign_in(user: User) -> None:
    others = _end_sign_in(as_customer=user.role == "customer")
    login_user(Visitor({**others, logins.start(user): user}))
    session.permanent = True
    known_browsers.remember(user)


def sign_out(user: User) -> None:
    login_user(Visitor(_end_sign_in(as_customer=user.role == "customer")))
    if user.role == "customer":
        session.pop("orders", None)


def _end_sign_in(*, as_customer: bool) -> dict[str, User]:
    """End this browser's sign-in as a customer or as staff, and return the others."""
    kept = {}
    for token, user in visitor().users.items():
        if (user.role == "customer") == as_customer:
            logins.end(token)
        else:
            kept[token] = user
    return kept


def browser_key() -> bytes:
    """Return a key for this browser, which lasts as long as its cookie and is never sent to it."""
    if "csrf_token" not in session:
        generate_csrf()
    return hmac.digest(current_app.config["SECRET_KEY"], session["csrf_token"].encode(), "sha256")


def form_event_id(token: str | None = None) -> str:
    """Return the event id that makes a submitted form idempotent.

    It is the same for a double click, and differs between browsers.
    """
    parts = (session["csrf_token"], request.path, token or request.form.get("form_token", ""))
    return "form:" + hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def network() -> str:
    """Return the IP address or network by which rate limits count this visitor."""
    address = buyer_details.ip_address(request.remote_addr)
    if not address:
        return request.remote_addr or ""
    return str(buyer_details.network(ipaddress.ip_address(address))).removesuffix("/32")
