"""Remembers what a buyer typed into a payment form, so that leaving its page loses nothing.

The values have their own cookie, since they include a name and an address and should expire within
the hour.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from flask import Response, after_this_request, current_app, g, request
from itsdangerous import BadData, URLSafeTimedSerializer

from blueprints.pages import visitors
from blueprints.storefront.paying import DETAILS

KEPT_SECONDS = 3600
LONGEST_TEXT = 200
TEXTS = ("email", "coupon", "pay_with", "amount", *DETAILS)


def _cookie() -> str:
    return str(current_app.config["SESSION_COOKIE_NAME"]).replace("session", "typed")


def _signer() -> URLSafeTimedSerializer:
    return URLSafeTimedSerializer(visitors.browser_key(), salt="typed")


def _account() -> str | None:
    return str(g.user.id) if g.user else None


def recalled() -> dict[str, Any]:
    """Return the remembered values by field. What an account typed is shown to no one else."""
    if "typed" in g:
        return dict(g.typed)
    if _cookie() not in request.cookies:
        return {}
    try:
        account, values = _signer().loads(request.cookies[_cookie()], max_age=KEPT_SECONDS)
    except BadData:
        return {}
    return dict(values) if account in (None, _account()) else {}


def keep(values: Mapping[str, Any]) -> None:
    """Remember these values on top of the earlier ones. An empty value is forgotten."""
    if "typed" not in g:
        after_this_request(partial(_set_cookie, _signer(), _account()))
    g.typed = {name: value for name, value in {**recalled(), **values}.items() if value}


def keep_posted() -> None:
    """Remember the posted texts as they are, whether or not they are valid."""
    keep({name: request.form[name][:LONGEST_TEXT] for name in TEXTS if name in request.form})


def _set_cookie(
    signer: URLSafeTimedSerializer, account: str | None, response: Response
) -> Response:
    response.set_cookie(
        _cookie(),
        signer.dumps([account, g.typed]),
        max_age=KEPT_SECONDS,
        secure=current_app.config["SESSION_COOKIE_SECURE"],
        httponly=True,
        samesite="Lax",
    )
    return response
