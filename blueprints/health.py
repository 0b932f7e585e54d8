"""Serves the liveness and readiness checks, `/healthz` and `/readyz`."""

from flask import Blueprint, Response, current_app, jsonify

from blueprints.problems import problem
from services.common import sparse_log
from services.gate.gate_pool import CannotStore, GatePool

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def lives() -> Response:
    return jsonify(status="alive")


@blueprint.get("/readyz")
def takes_events() -> Response:
    """Report whether the database can store events. The gate does not need Redis for that."""
    pool: GatePool = current_app.extensions["gate"].pool
    try:
        pool.check()
        pool.check_disk()
    except CannotStore as error:
        sparse_log.write("warning", "not ready", error=str(error))
        return problem(503, "The database cannot store events.")
    return jsonify(status="ready")
