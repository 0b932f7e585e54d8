"""Serves `/metrics` to the operator's Prometheus."""

import hmac

from flask import Blueprint, Response, current_app, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from blueprints.problems import problem
from services.common.job_queue import current_job_queue
from services.work.metrics import Scrape
from settings import current_settings

blueprint = Blueprint("metrics", __name__)


@blueprint.get("/metrics")
def scrape() -> Response:
    token = current_settings().metrics_token
    if token is None:
        return problem(
            403,
            "The metrics are closed. To open them, set PAIDONCE_METRICS_TOKEN, restart the web "
            "server, and send the token as `Authorization: Bearer <token>`.",
        )
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    is_ours = hmac.compare_digest(given.strip().encode(), token.get_secret_value().encode())
    if scheme.lower() != "bearer" or not is_ours:
        refusal = problem(401, "Send the metrics token as `Authorization: Bearer <token>`.")
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal
    return Response(
        generate_latest(Scrape(current_app.extensions["gate_counts"], current_job_queue().redis)),
        content_type=CONTENT_TYPE_PLAIN_0_0_4,
        headers={"Cache-Control": "no-store"},
    )
