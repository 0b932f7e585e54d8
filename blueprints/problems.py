"""Turns every error into an RFC 9457 problem+json response."""

import json
from collections.abc import Sequence
from http import HTTPStatus

import structlog
from flask import Blueprint, Response, request
from werkzeug.exceptions import HTTPException

from services.common import refusals, request_turns, sparse_log
from services.common.outages import describe, is_busy, is_outage

blueprint = Blueprint("problems", __name__)
log = structlog.get_logger()

BUSY = {
    429: "This key has too many requests under way. Nothing was done. Try again shortly.",
    503: "The server is busy. Nothing was done. Try again shortly.",
}

_STATUSES = {
    refusals.BalanceTooLow: 402,
    refusals.Forbidden: 403,
    refusals.TooMany: 429,
    refusals.NotFound: 404,
    refusals.Conflict: 409,
    refusals.Invalid: 422,
    refusals.ProviderFailed: 502,
    refusals.OnHold: 503,
}


def problem(
    status: int, detail: str, code: str | None = None, faults: Sequence[tuple[str, str]] = ()
) -> Response:
    """Build a problem+json response. `faults` are pairs of a field and its error message."""
    known = HTTPStatus(status)
    document = {
        "type": "about:blank",
        "title": known.phrase,
        "status": status,
        "code": code or known.name.lower(),
        "detail": detail,
        "errors": [{"field": field, "message": message} for field, message in faults],
    }
    response = Response(json.dumps(document), status, mimetype="application/problem+json")
    if status == 503:
        response.headers["Retry-After"] = "2"
    return response


def status_of(refusal: refusals.Refusal) -> int:
    return next(status for kind, status in _STATUSES.items() if isinstance(refusal, kind))


@blueprint.app_errorhandler(refusals.Refusal)
def _refused(refusal: refusals.Refusal) -> Response:
    status = 503 if request_turns.found_no_seat() else status_of(refusal)
    return problem(status, str(refusal), refusal.code, refusal.faults)


@blueprint.app_errorhandler(HTTPException)
def http_error(error: HTTPException) -> Response:
    response = problem(error.code or 500, error.description or error.name)
    response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
    return response


@blueprint.app_errorhandler(Exception)
def _any_other(error: Exception) -> Response:
    return unexpected(error, request.endpoint)


def unexpected(error: Exception, endpoint: str | None) -> Response:
    """Log an unhandled error, and answer 503 if the database is down or busy, or else 500."""
    if is_outage(error) or is_busy(error):
        sparse_log.write("warning", "the database does not answer", error=describe(error))
        return problem(503, "The database is unavailable or busy. Repeat the request shortly.")
    log.exception("request failed", endpoint=endpoint)
    return problem(500, "Something went wrong on our side. It has been logged.")
