"""Tells from a storefront request's signed cookies how far its buyer has come, with no database."""

import secrets
import time
from contextlib import suppress
from typing import NamedTuple
from wsgiref.types import WSGIEnvironment

from flask import Flask, Request
from flask.sessions import SecureCookieSessionInterface
from itsdangerous import BadData, URLSafeTimedSerializer
from werkzeug.http import dump_cookie

from blueprints.pages import crowds
from blueprints.serving.shares import Rank

LIFETIME_SECONDS = 15 * 60
"""How long a ticket counts after the last waiting page, or after its holder was let in."""

_ORDER_PAGES = ("/orders/", "/account/orders/", "/account/top-ups/", "/pay/", "/sandbox/")


class Ticket(NamedTuple):
    """A visitor's place in line. It is a time, so all processes agree on it without talking."""

    arrived_at: float
    id: str
    is_let_in: bool = False

    @classmethod
    def new(cls) -> "Ticket":
        return cls(round(time.time(), 4), secrets.token_urlsafe(9))


class Tickets:
    def __init__(self, app: Flask) -> None:
        self._app = app
        self._is_https = bool(app.config["SESSION_COOKIE_SECURE"])
        self._name = "__Host-line" if self._is_https else "line"

    def is_in(self, environ: WSGIEnvironment) -> bool:
        """Tell cheaply whether the request may have a ticket."""
        return f"{self._name}=" in environ.get("HTTP_COOKIE", "")

    def cookie(self, ticket: Ticket, host: str) -> list[tuple[str, str]]:
        """Return the header that gives the ticket, or none while the root key cannot be read."""
        if not self._app.secret_key:
            return []
        cookie = dump_cookie(
            self._name,
            self._signer(host).dumps(ticket),
            LIFETIME_SECONDS,
            secure=self._is_https,
            httponly=True,
            samesite="Lax",
        )
        return [("Set-Cookie", cookie)]

    def rank_and_ticket(self, environ: WSGIEnvironment, host: str) -> tuple[Rank, Ticket | None]:
        request = Request(environ, populate_request=False)
        ticket = self._read(request, host)
        least = Rank.UNDER_WAY if ticket and ticket.is_let_in else Rank.NEWCOMER
        return min(self._rank_by_session(request, host), least), ticket

    def _read(self, request: Request, host: str) -> Ticket | None:
        if self._app.secret_key and (value := request.cookies.get(self._name)):
            with suppress(BadData):
                return Ticket(*self._signer(host).loads(value, LIFETIME_SECONDS))
        return None

    def _signer(self, host: str) -> URLSafeTimedSerializer:
        return URLSafeTimedSerializer(self._app.secret_key or "", salt=f"line at {host}")

    def _rank_by_session(self, request: Request, host: str) -> Rank:
        """Return the rank that the session proves. It only sorts: each page checks for itself."""
        path = request.path
        if path.startswith("/checkout/return"):  # A provider's POST brings no cookie.
            return Rank.HAS_ORDER
        session = SecureCookieSessionInterface().open_session(self._app, request)
        if session and path.startswith(_ORDER_PAGES):
            own = {entry.partition("/")[0] for entry in session.get("orders", ())}
            if session.get("_user_id") or not own.isdisjoint(path.split("/")):
                return Rank.HAS_ORDER
        is_a_mailed_link = path.startswith("/orders/") and "/open/" in path
        if is_a_mailed_link or path.startswith(crowds.OPEN_TO_ANYONE):
            return Rank.UNDER_WAY
        if session and crowds.has_been_in(session, host):
            is_buying = request.method == "POST" or path.startswith(("/cart", "/account"))
            if is_buying or session.get("cart"):
                return Rank.UNDER_WAY
        return Rank.NEWCOMER
