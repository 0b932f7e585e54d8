"""Builds the Flask application from its settings, extensions and blueprints."""

from collections.abc import Callable
from functools import cache, partial
from wsgiref.types import WSGIApplication

from flask import Flask
from sqlalchemy.orm import configure_mappers
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import Rule

from blueprints import (
    api,
    checkout,
    console,
    health,
    hooks,
    metrics,
    operator,
    pages,
    problems,
    storefront,
    twilio,
)
from models import db
from services.common import stalls
from services.common.job_queue import JobQueue
from services.gate.gate_counts import GateCounts
from services.gate.intake import Gate
from settings import Settings
from tenants import scope


class _LazyRule(Rule):
    """A route whose URL builders are compiled on first use, and not at every start."""

    def _compile_builder(self, append_unknown: bool = True) -> Callable[..., tuple[str, str]]:
        compiled = cache(partial(super()._compile_builder, append_unknown))
        return lambda rule, /, **values: compiled()(rule, **values)


def create_app(settings: Settings | None = None) -> Flask:
    """Build the application.

    It connects and starts threads only when it is used, so until then it may be forked.
    """
    settings = settings or Settings()
    job_queue = JobQueue(settings.redis_url)
    gate = Gate(settings.gate_database_url or settings.database_url, job_queue)
    app = Flask(__name__)
    app.url_rule_class = _LazyRule
    app.url_map.merge_slashes = False  # It would answer a hook with a redirect.
    app.config.update(
        SETTINGS=settings,
        SQLALCHEMY_DATABASE_URI="postgresql+psycopg://",
        SQLALCHEMY_ENGINE_OPTIONS={
            "creator": stalls.Watch(settings.database_url, gate.pool.answers).connect,
            "pool_size": 8,
            "max_overflow": 0,
            "pool_timeout": 15,
            "pool_events": [(scope.begin, "checkout")],
            "pool_use_lifo": True,  # A session grows with the plans that it keeps, so few are used.
            "hide_parameters": True,
        },
    )

    db.init_app(app)
    configure_mappers()  # Now, so that forked processes share the result.
    app.extensions["job_queue"] = job_queue
    app.extensions["gate"] = gate
    app.extensions["gate_counts"] = GateCounts(settings.database_url)
    pages.init_app(app, settings)

    for_programs = hooks, health, metrics, api, twilio
    for module in (*for_programs, checkout, storefront, console, operator, problems):
        app.register_blueprint(module.blueprint)
    served: WSGIApplication = hooks.Shortcut(app, app.wsgi_app)
    if settings.proxies:
        served = ProxyFix(served, x_for=settings.proxies, x_proto=0)
    app.wsgi_app = served  # type: ignore[method-assign, assignment]
    return app
