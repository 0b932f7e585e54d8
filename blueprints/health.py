from flask import Blueprint, Response, current_app, jsonify

from blueprints.problems import problem
from services.gate_pool import CannotStore

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def lives() -> Response:
    return jsonify(status="alive")


@blueprint.get("/readyz")
def takes_events() -> Response:
    """Redis is not asked: the gate stores events without it."""
    try:
        current_app.extensions["gate"].pool.check()
    except CannotStore:
        return problem(503, "The database cannot store events.")
    return jsonify(status="ready")
