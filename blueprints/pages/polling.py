"""For a page that keeps asking for news, and names the state that it has `seen`."""

import hashlib
from collections.abc import Sequence

from flask import Response, abort, request


def is_a_poll() -> bool:
    """As against a person who opens the page."""
    return "HX-Request" in request.headers


def state_of(rows: Sequence[Sequence[object]]) -> str:
    return hashlib.sha256(repr([tuple(it) for it in rows]).encode()).hexdigest()[:16]


def unless_seen(state: str, *, is_a_page: bool = True) -> str:
    """Ends a poll with 204 if it shows this state already. Whoever opens a page gets all of it."""
    if request.args.get("seen") == state and (is_a_poll() or not is_a_page):
        abort(Response(status=204))
    return state
