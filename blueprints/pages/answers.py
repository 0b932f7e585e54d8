"""Builds pages' responses: redirects with a message, errors, files and security headers."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import structlog
from flask import (
    Response,
    abort,
    flash,
    g,
    make_response,
    redirect,
    render_template,
    request,
    session,
)
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as Redirect

from blueprints.problems import status_of
from services.catalogue import redirects
from services.common.i18n import _, current_language
from services.common.outages import is_busy, is_outage
from services.common.refusals import NotFound, Refusal
from settings import current_settings

log = structlog.get_logger()

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'{styles}; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "form-action 'self'"
)


def done(message: str | None, url: str) -> Redirect:
    """Redirect to the URL, and show a success message there if one is given."""
    if message:
        flash(message, "good")
    return redirect(url, 303)


def not_done(why: str, url: str) -> Redirect:
    """Redirect to the URL, and show an error message there."""
    flash(why, "bad")
    return redirect(url, 303)


@contextmanager
def refusal_shown_at(url: str) -> Iterator[None]:
    """Roll back a refusal raised inside, and show it at the URL of the page with the button."""
    try:
        yield
    except NotFound:
        raise
    except Refusal as refusal:
        abort(not_done(refusal_text(refusal), url))


def download(content: str | bytes, name: str, mimetype: str) -> Response:
    response = Response(content, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response


def allow_external_redirect() -> None:
    """Let this page's forms be redirected to another site, such as a provider's pay page."""
    g.forms_leave = True


def allow_frame(url: str) -> None:
    """Let this page frame a provider's form, and any bank that 3-D Secure then leads to."""
    parts = urlsplit(url)
    g.frames = "https:" if parts.scheme == "https" else f"https: http://{parts.netloc}"


def allow_inline_style(css: str) -> None:
    """Let this page have a `<style>` element with exactly this text."""
    g.style_hash = base64.b64encode(hashlib.sha256(css.encode()).digest()).decode()


def with_security_headers(response: Response) -> Response:
    """Add the security headers to a response, and give it a refused form's status."""
    response.headers["Content-Security-Policy"] = (
        _POLICY.format(styles=f" 'sha256-{g.style_hash}'" if "style_hash" in g else "")
        + (" https: http:" if "forms_leave" in g else "")
        + (f"; frame-src {g.frames}" if "frames" in g else "")
    )
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    response.headers.setdefault("Cache-Control", "no-store")
    if current_settings().base_url.startswith("https:"):
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    if response.status_code == 200:
        response.status_code = g.get("form_status", 200)
    return response


def unknown_host() -> Response:
    return with_security_headers(
        Response("There is nothing at this address.\n", 404, mimetype="text/plain")
    )


def error_page(status: int, title: str, text: str) -> Response:
    return make_response(
        render_template("error.html", status=status, title=title, text=text), status
    )


def as_sentence(text: str) -> str:
    """Capitalise a text and end it with a stop, since a refusal may be worded as a fragment."""
    first = "İ" if text[:1] == "i" and current_language() == "tr" else text[:1].upper()
    return first + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


def refusal_text(refusal: Refusal) -> str:
    """Return a refusal's messages as whole sentences, without their field names."""
    return " ".join(as_sentence(why) for _field, why in refusal.faults) or str(refusal)


def page_for_error(error: Exception) -> Response:
    """Return the error page for an exception. A database outage is raised again."""
    if moved := _moved_to(error):
        return make_response(redirect(moved, 301))
    if isinstance(error, Refusal):
        status = status_of(error)
        title = _("Page not found") if status == 404 else _("That could not be done")
        return error_page(status, title, refusal_text(error))
    if isinstance(error, CSRFError):
        text = _(
            "Go back, reload the page and send it again. Cookies must be allowed for this site."
        )
        return error_page(400, _("The form has expired"), text)
    if isinstance(error, HTTPException):
        return make_response(error.response or _http_error(error.code or 400))
    if is_outage(error) or is_busy(error):
        raise error  # No branded page can be made without the database.
    session.pop("_flashes", None)  # A "Saved" message from this request would be false.
    log.exception("page failed", endpoint=request.endpoint)
    return error_page(500, _("Something went wrong"), _("The fault is ours. Please try again."))


def _moved_to(error: Exception) -> str | None:
    """Return where the shop redirects an address at which the storefront has found no page."""
    is_missing = isinstance(error, HTTPException) and error.code == 404
    if is_missing and g.area.name == "storefront" and request.method in ("GET", "HEAD"):
        return redirects.find(request.path, request.query_string.decode(errors="replace"))
    return None


def _http_error(status: int) -> Response:
    match status:
        case 403:
            return error_page(
                403, _("Not for your role"), _("Ask the shop's owner if you need this page.")
            )
        case 404 | 405:
            return error_page(status, _("Page not found"), _("The link may be old, or mistyped."))
        case 413:
            most = (request.max_content_length or 0) // 2**20
            return error_page(
                413, _("That is too large"), _("This form takes less than %(most)s MB.", most=most)
            )
        case _:
            return error_page(
                status, _("That could not be done"), _("The request could not be read.")
            )
