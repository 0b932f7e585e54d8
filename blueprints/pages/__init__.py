"""Holds what the storefront, the console and the operator's pages have in common."""

from flask import Flask
from flask_wtf import CSRFProtect
from werkzeug.routing import PathConverter

from blueprints.pages import crowds, errors, templating, visitors
from services.common.throttle import Throttle
from settings import Settings


class _ExternalIdConverter(PathConverter):
    """A path converter for ids that an outside sender chose.

    It escapes the slashes of an id with `/../` in it, which a browser would follow to another page.
    """

    part_isolating = False

    def to_url(self, value: str) -> str:
        path = super().to_url(value)
        return path.replace("/", "%2F") if "/." in path else path


def init_app(app: Flask, settings: Settings) -> None:
    app.url_map.converters["path"] = _ExternalIdConverter
    # `Area.page` checks the token itself, so that webhooks and API calls are never checked.
    app.config.update(WTF_CSRF_CHECK_DEFAULT=False, WTF_CSRF_TIME_LIMIT=None)
    CSRFProtect(app)
    app.extensions["throttle"] = Throttle(settings.redis_url)
    visitors.init_app(app, settings)
    templating.init_app(app)
    errors.init_app(app)
    app.after_request(crowds.note_visit)
