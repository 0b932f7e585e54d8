"""The Flask application: settings, extensions, blueprints."""

import psycopg
from flask import Flask

from blueprints import api, checkout, health, hooks, problems
from blueprints.bulkhead import Bulkhead
from models import db
from models.base import CONNECT_OPTIONS
from services.doorbell import Doorbell
from services.gate import Gate
from settings import Settings


def create_app(settings: Settings | None = None) -> Flask:
    settings = settings or Settings()
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False  # It would answer a hook with a redirect.
    app.config.update(
        SETTINGS=settings,
        SQLALCHEMY_DATABASE_URI="postgresql+psycopg://",
        SQLALCHEMY_ENGINE_OPTIONS={
            # libpq reads the URL itself, so whatever psql takes works here.
            "creator": lambda: psycopg.connect(settings.database_url, **CONNECT_OPTIONS),
            "pool_size": 8,
            "max_overflow": 0,
            "pool_timeout": 15,
            "pool_pre_ping": True,
            "hide_parameters": True,
        },
    )

    db.init_app(app)
    app.extensions["doorbell"] = Doorbell(settings.redis_url)
    app.extensions["gate"] = Gate(settings.database_url)

    for module in (hooks, health, api, checkout, problems):
        app.register_blueprint(module.blueprint)
    app.wsgi_app = Bulkhead(app.wsgi_app)  # type: ignore[method-assign]
    return app
