"""What the storefront, the console and the operator's pages have in common."""

from flask import Flask
from flask_wtf import CSRFProtect

from blueprints.pages import errors, templating, visitors
from services.throttle import Throttle
from settings import Settings


def init_app(app: Flask, settings: Settings) -> None:
    # `Area.page` checks the token itself, so that hooks and the API are never looked at.
    app.config.update(WTF_CSRF_CHECK_DEFAULT=False, WTF_CSRF_TIME_LIMIT=None)
    CSRFProtect(app)
    app.extensions["throttle"] = Throttle(settings.redis_url)
    visitors.init_app(app, settings)
    templating.init_app(app)
    errors.init_app(app)
