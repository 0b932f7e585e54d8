"""Receives providers' webhooks, with no login, locale, host check or redirect in the way."""

import re
import time
from collections.abc import Iterable
from functools import lru_cache
from io import BytesIO
from typing import Any
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Blueprint, Flask, Response, current_app, request
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Request

from blueprints import problems
from blueprints.bodies import read_body, refuse_if_larger
from blueprints.problems import problem
from providers.hook_token import TOKEN_HASH, hashed
from providers.mail import hook_forms
from services.common import sparse_log
from services.connections.connection_store import hook_path
from services.gate.gate_counts import GateCounts
from services.gate.gate_pool import CannotStore
from services.gate.intake import (
    Answer,
    Gate,
    HandshakeRefused,
    InboundRequest,
    TooManyEvents,
    UnknownHook,
)
from services.mail_in import mail_hook

blueprint = Blueprint("hooks", __name__)

ORDINARY_BYTES = 32 * 1024
"""A larger body is left to a thread, since reading it would block the event loop."""

_REFUSAL_STATUSES = {"malformed": 400, "stale": 400, "bad_signature": 401}
_ASCII = "".join(map(chr, range(33, 127)))
_ROUTE: dict[str, Any] = {
    "methods": ["GET", "POST"],
    "strict_slashes": False,
    "provide_automatic_options": False,
}
_PATH = re.compile("/hooks/([^/]+)/([^/]+)(?:/([^/]+))?/?")

Sendable = tuple[int, list[tuple[str, str]], bytes]
"""A response's status, headers and body."""


class Shortcut:
    """WSGI middleware that answers a webhook without Flask's routing and request context.

    Those cost as much as the gate's own work. Other methods and other paths are passed on to Flask.
    """

    def __init__(self, app: Flask, rest: WSGIApplication) -> None:
        self._app, self._rest = app, rest

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        http_request = Request(environ, populate_request=False)
        hook = _PATH.fullmatch(http_request.path)
        if http_request.method not in _ROUTE["methods"] or not hook:
            return self._rest(environ, start_response)
        with self._app.app_context():
            response = _answer(http_request, *hook.groups())
        start_response(response.status, response.headers.to_wsgi_list())
        return [response.get_data()]


@blueprint.route("/hooks/<slug>/<name>", **_ROUTE)
@blueprint.route("/hooks/<slug>/<name>/<token>", **_ROUTE)
def receive(slug: str, name: str, token: str | None = None) -> Response:
    return _answer(request, slug, name, token)


async def answer_if_ordinary(app: Flask, environ: WSGIEnvironment) -> Sendable | None:
    """Answer an ordinary webhook in the event loop, or return None to leave it to a thread.

    The environ is the one that `serving/front.py` makes, with the whole body and its true length.
    """
    arrived = time.monotonic()
    if not (
        int(environ.get("CONTENT_LENGTH") or 0) <= ORDINARY_BYTES
        and environ["REQUEST_METHOD"] in _ROUTE["methods"]
        and (hook := _PATH.fullmatch(_path(environ)))
    ):
        return None
    slug, name, token = hook.groups()
    gate: Gate = app.extensions["gate"]
    counts: GateCounts = app.extensions["gate_counts"]
    try:
        body = environ["wsgi.input"].read()
        inbound = _inbound_request(environ, slug, name, token, arrived, body)
        answer = await gate.receive_if_ordinary(slug, name, inbound)
    except Exception as error:
        with app.app_context():
            return sendable(_counted(_error_response(error), arrived))
    if answer is None:
        return None
    counts.count(answer.verdict, False, time.monotonic() - arrived)
    return _sendable_answer(answer)


def sendable(response: Response) -> Sendable:
    return response.status_code, response.headers.to_wsgi_list(), response.get_data()


@lru_cache(maxsize=128)
def _sendable_answer(answer: Answer) -> Sendable:
    return sendable(_response(answer))


def _answer(http_request: Request, slug: str, name: str, token: str | None) -> Response:
    arrived = time.monotonic()
    gate: Gate = current_app.extensions["gate"]
    try:
        if token and gate.hook(slug, name).provider_code == "mail":
            answer = _receive_mail(http_request, slug, name, token, arrived)
        else:
            body = read_body(max_mib=1, http_request=http_request)
            inbound = _inbound_request(http_request.environ, slug, name, token, arrived, body)
            answer = gate.receive(slug, name, inbound)
    except Exception as error:
        return _counted(_error_response(error), arrived)
    return _counted(_response(answer), arrived, is_drill=answer.is_drill)


def _receive_mail(
    http_request: Request, slug: str, name: str, token: str, arrived: float
) -> Answer:
    """Hand the body over as a file, since a mail may be far larger than any other webhook."""
    refuse_if_larger(hook_forms.MAX_MIB, http_request)
    inbound = _inbound_request(http_request.environ, slug, name, token, arrived, body=b"")
    body = http_request.input_stream if http_request.content_length else BytesIO()
    return mail_hook.receive(slug, name, inbound, body)


def most_mib(path: str) -> int:
    """Return how large a body to receive. An address that ends in a token may be a mailbox's."""
    return hook_forms.MAX_MIB if (hook := _PATH.fullmatch(path)) and hook[3] else 1


def _error_response(error: Exception) -> Response:
    match error:
        case UnknownHook():
            return problem(404, "There is no such tenant or connection.")
        case HandshakeRefused():
            return problem(403, "This is no subscription with the connection's verify token.")
        case TooManyEvents() | mail_hook.TooLarge():
            return problem(413, str(error))
        case CannotStore():
            sparse_log.write("error", "a notification could not be stored", error=str(error))
            return problem(503, "The notification could not be stored. Send it again.")
        case HTTPException():
            return problems.http_error(error)
    return problems.unexpected(error, "hooks.receive")


def _counted(response: Response, arrived: float, *, is_drill: bool = False) -> Response:
    """Count the response in the gate's metrics, and return it."""
    counts: GateCounts = current_app.extensions["gate_counts"]
    outcome = response.headers.get("Webhook-Verdict") or str(response.status_code)
    counts.count(outcome, is_drill, time.monotonic() - arrived)
    return response


def _path(environ: WSGIEnvironment) -> str:
    path: str = environ["PATH_INFO"].encode("latin-1").decode(errors="replace")
    return "/" + path.lstrip("/")


def _inbound_request(
    environ: WSGIEnvironment, slug: str, name: str, token: str | None, arrived: float, body: bytes
) -> InboundRequest:
    """Build the request for the gate, which gets only the hash of the URL's secret token."""

    def header(wanted: str) -> str | None:
        if wanted == TOKEN_HASH:
            return token and hashed(token)
        key = wanted.upper().replace("-", "_")
        return environ.get(key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}")

    target = hook_path(slug, name) if token else _path(environ)
    if query := environ.get("QUERY_STRING"):
        target += "?" + quote(query, safe=_ASCII, encoding="latin-1")
    sender = environ.get("REMOTE_ADDR") or ""
    return InboundRequest(environ["REQUEST_METHOD"].upper(), target, header, body, arrived, sender)


def _response(answer: Answer) -> Response:
    if status := _REFUSAL_STATUSES.get(answer.verdict):
        response = problem(status, answer.reason or "", answer.verdict)
    else:
        content_type, body = answer.acknowledgement
        response = Response(body, content_type=content_type)
    response.headers["Webhook-Verdict"] = answer.verdict
    return response
