"""Where providers ring. No login, locale, host check or redirect stands in the way."""

import time
from typing import Any
from urllib.parse import quote

import structlog
from flask import Blueprint, Response, current_app, g, request

from blueprints.bodies import read_body
from blueprints.problems import problem
from providers.hook_token import TOKEN_HASH, hashed
from services.connections import hook_path
from services.gate import Gate, Knock, UnknownHook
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


@blueprint.route("/hooks/<slug>/<name>", **_ROUTE)
@blueprint.route("/hooks/<slug>/<name>/<token>", **_ROUTE)
def receive(slug: str, name: str, token: str | None = None) -> Response:
    """A token goes no further than this function. The gate gets its hash."""

    def header(wanted: str) -> str | None:
        return token and hashed(token) if wanted == TOKEN_HASH else request.headers.get(wanted)

    g.arrived = time.monotonic()
    gate: Gate = current_app.extensions["gate"]
    query = quote(request.query_string, safe=_ASCII)
    path = hook_path(slug, name) if token else request.path
    target = f"{path}?{query}" if query else path
    knock = Knock(request.method, target, header, read_body(max_mib=1), g.arrived)
    try:
        answer = gate.receive(slug, name, knock)
    except UnknownHook:
        return problem(404, "There is no such tenant or connection.")
    except CannotStore as error:
        log.error("a notification could not be stored", error=str(error))
        return problem(503, "The notification could not be stored. Send it again.")

    g.is_drill = answer.is_drill
    if status := _REFUSAL_STATUSES.get(answer.verdict):
        response = problem(status, answer.reason or "", answer.verdict)
    else:
        content_type, body = answer.acknowledgement
        response = Response(body, content_type=content_type)
    response.headers["Webhook-Verdict"] = answer.verdict
    return response


@blueprint.after_request
def _count(response: Response) -> Response:
    """Errors pass through here too."""
    counts: GateCounts = current_app.extensions["gate_counts"]
    outcome = response.headers.get("Webhook-Verdict") or str(response.status_code)
    now = time.monotonic()
    counts.count(outcome, g.get("is_drill", False), now - g.get("arrived", now))
    return response
