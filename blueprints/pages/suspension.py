"""Closes a suspended tenant's pages. Staff can still sign in, so that owners can read why."""

from flask import Response, g, make_response, render_template

from blueprints.pages.answers import error_page
from services.common import shop_settings
from services.common.i18n import _

_BRAND_VIEWS = ("brand_css", "image")
_SIGN_IN_VIEWS = ("sign_in", "second_step", "sign_out", "forgot", "setup")


def closed_page(view_name: str) -> Response | None:
    """Return the page that replaces this view, or None if the view stays open."""
    in_console = g.area.name == "console"
    if view_name in _BRAND_VIEWS or (in_console and view_name in _SIGN_IN_VIEWS):
        return None
    if not in_console:
        return error_page(403, _("This shop is closed"), _("It cannot be used for the time being."))
    reason = shop_settings.suspension_reason() if g.user and g.user.role == "owner" else ""
    return make_response(render_template("console/suspended.html", reason=reason), 403)
