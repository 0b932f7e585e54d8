from flask import Blueprint, Response, make_response, render_template

from blueprints.pages.answers import secured
from blueprints.pages.areas import chosen_language
from services.words import _, speaking

blueprint = Blueprint("checkout", __name__)


@blueprint.get("/checkout/return")
def back_from_the_provider() -> Response:
    """Where a buyer lands if an API order named no `return_url`. Coming here proves nothing."""
    with speaking(chosen_language("en")):
        title = _("You can close this page")
        text = _(
            "If you paid, the shop completes your order "
            "as soon as the payment provider confirms it."
        )
        return secured(make_response(render_template("plain.html", title=title, text=text)))
