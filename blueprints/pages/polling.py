"""Supports pages that poll for changes, and send the state that they show as `seen`."""

import hashlib
from collections.abc import Sequence

from flask import Response, abort, request


def is_a_poll() -> bool:
    """Return whether htmx made this request, rather than a person who opens the page."""
    return "HX-Request" in request.headers


def state_of(rows: Sequence[Sequence[object]]) -> str:
    """Return a short digest of what a page shows."""
    return hashlib.sha256(repr([tuple(row) for row in rows]).encode()).hexdigest()[:16]


def unless_seen(state: str, *, is_a_page: bool = True) -> str:
    """Return the state, or end the request with a 204 if the poll has seen it already.

    A person who opens a page always gets all of it.
    """
    if request.args.get("seen") == state and (is_a_poll() or not is_a_page):
        abort(Response(status=204))
    return state
