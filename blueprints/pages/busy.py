"""Renders the busy page and the waiting page, for requests that cannot be served just now.

Neither needs the database.
"""

import random
from contextlib import suppress

from flask import Response, g, make_response, render_template, request
from werkzeug.exceptions import HTTPException

from blueprints.bodies import MIB
from blueprints.pages import brands
from blueprints.pages.answers import (
    allow_external_redirect,
    allow_inline_style,
    with_security_headers,
)
from blueprints.pages.areas import chosen_language
from blueprints.pages.visitors import FOR_PROGRAMS
from services.common.i18n import _, use_locale

TURNED_AWAY = "paidonce.turned_away"
"""The key that marks the WSGI environment of a request that got no turn."""
IN_LINE = "paidonce.in_line"
"""The key of a newcomer's place in line, if it is known, and the seconds until the next try."""
PAUSE_SECONDS = (3, 8)
"""The range of the random pause before a retry, so that browsers do not all retry at once."""


def is_for_a_person(path: str) -> bool:
    return not path.startswith((*FOR_PROGRAMS, "/metrics"))


def if_turned_away() -> Response | None:
    """Return the busy page or the waiting page if the request got no turn.

    No view has run and nothing was done, so the page resubmits a form by itself.
    """
    if TURNED_AWAY not in request.environ:
        return None
    with use_locale(_language()):
        if IN_LINE in request.environ:
            return _page(_("You are in line"), may_repeat=True)
        return _page(_("We are very busy right now"), may_repeat=True)


def after_an_outage(status: int) -> Response:
    """Return the page for a view that failed midway.

    The view may have done its work, so a form is resubmitted only when the person presses a button.
    """
    with use_locale(_language()):
        return _page(_("We will be back soon"), may_repeat=False, status=status)


def when_provider_is_busy(response: Response) -> Response:
    """Mark a view's response as busy, because too many calls were waiting for its provider.

    The view has handled the call that was not made, so the busy page leads on to its redirect.
    """
    g.has_committed = True  # So the browser's cookie still learns of its order.
    if response.location:
        with use_locale(_language()):
            title = _("We are very busy right now")
            return _page(title, may_repeat=False, onward=response.location)
    response.status_code, response.headers["Retry-After"] = 503, "2"
    return response


def _language() -> str:
    brand = brands.last_seen()
    return chosen_language(brand.language if brand else "en")


def _page(title: str, *, may_repeat: bool, status: int = 503, onward: str = "") -> Response:
    is_a_form = request.method == "POST" and not onward
    place, seconds = request.environ.get(IN_LINE) or (None, random.randint(*PAUSE_SECONDS))
    if brand := brands.last_seen():
        allow_inline_style(brand.css)
    allow_external_redirect()
    page = render_template(
        "busy.html",
        title=title,
        brand=brand,
        is_in_line=IN_LINE in request.environ,
        place=place,
        is_a_form=is_a_form,
        typed=_posted_fields() if is_a_form else None,
        may_repeat=may_repeat,
        onward=onward,
        seconds=seconds,
        comes_back=status == 503,
    )
    response = make_response(page, status)
    if status == 503:
        response.headers["Retry-After"] = str(seconds)
    if status == 503 and not is_a_form:
        response.headers["Refresh"] = f"{seconds}; url={onward}" if onward else str(seconds)
    return with_security_headers(response)


def _posted_fields() -> list[tuple[str, str]] | None:
    """Return the posted fields, or None if a page cannot resubmit them, as with a file."""
    request.max_content_length = request.max_form_memory_size = MIB
    with suppress(HTTPException):
        if not any(file for _name, file in request.files.items(multi=True)):
            return list(request.form.items(multi=True))
    return None
