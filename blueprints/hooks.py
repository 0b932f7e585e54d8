"""Where providers ring. No login, locale, host check or redirect stands in the way."""

import re
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import structlog
from flask import Blueprint, Flask, Response, current_app, request
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Request

from blueprints import problems
from blueprints.bodies import read_body
from blueprints.problems import problem
from providers.hook_token import TOKEN_HASH, hashed
from services.connections import hook_path
from services.gate import Answer, Gate, Knock, UnknownHook
from services.gate_counts import GateCounts
from services.gate_pool import CannotStore

blueprint = Blueprint("hooks", __name__)
log = structlog.get_logger()

_REFUSAL_STATUSES = {"malformed": 400, "stale": 400, "bad_signature": 401}
_ASCII = "".join(map(chr, range(33, 127)))
_ROUTE: dict[str, Any] = {
    "methods": ["GET", "POST"],
    "strict_slashes": False,
    "provide_automatic_options": False,
}
_PATH = re.compile("/hooks/([^/]+)/([^/]+)(?:/([^/]+))?/?")


class Shortcut:
    """Takes a notification past Flask's routing and request context, which cost as much as the
    gate's own work. Other methods, and paths that are no hook's, get Flask's answers."""

    def __init__(self, app: Flask, rest: WSGIApplication) -> None:
        self._app, self._rest = app, rest

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        asked = Request(environ, populate_request=False)
        if asked.method not in _ROUTE["methods"] or not (hook := _PATH.fullmatch(asked.path)):
            return self._rest(environ, start_response)
        with self._app.app_context():
            response = _counted(asked, *hook.groups())
        start_response(response.status, response.headers.to_wsgi_list())
        return [response.get_data()]


@blueprint.route("/hooks/<slug>/<name>", **_ROUTE)
@blueprint.route("/hooks/<slug>/<name>/<token>", **_ROUTE)
def receive(slug: str, name: str, token: str | None = None) -> Response:
    return _counted(request, slug, name, token)


def _counted(asked: Request, slug: str, name: str, token: str | None) -> Response:
    arrived, is_drill, extensions = time.monotonic(), False, current_app.extensions
    gate: Gate = extensions["gate"]
    try:
        answer = gate.receive(slug, name, _knock(asked, slug, name, token, arrived))
        response, is_drill = _response(answer), answer.is_drill
    except UnknownHook:
        response = problem(404, "There is no such tenant or connection.")
    except CannotStore as error:
        log.error("a notification could not be stored", error=str(error))
        response = problem(503, "The notification could not be stored. Send it again.")
    except HTTPException as error:
        response = problems.http_error(error)
    except Exception as error:
        response = problems.unexpected(error, "hooks.receive")
    counts: GateCounts = extensions["gate_counts"]
    outcome = response.headers.get("Webhook-Verdict") or str(response.status_code)
    counts.count(outcome, is_drill, time.monotonic() - arrived)
    return response


def _knock(asked: Request, slug: str, name: str, token: str | None, arrived: float) -> Knock:
    """A token goes no further than this function. The gate gets its hash."""

    def header(wanted: str) -> str | None:
        return token and hashed(token) if wanted == TOKEN_HASH else asked.headers.get(wanted)

    query = quote(asked.query_string, safe=_ASCII)
    path = hook_path(slug, name) if token else asked.path
    target = f"{path}?{query}" if query else path
    return Knock(asked.method, target, header, read_body(max_mib=1, of=asked), arrived)


def _response(answer: Answer) -> Response:
    if status := _REFUSAL_STATUSES.get(answer.verdict):
        response = problem(status, answer.reason or "", answer.verdict)
    else:
        content_type, body = answer.acknowledgement
        response = Response(body, content_type=content_type)
    response.headers["Webhook-Verdict"] = answer.verdict
    return response
