from flask import Blueprint, Response, make_response, render_template, request

from blueprints.pages.answers import secured
from blueprints.pages.areas import chosen_language, storefront
from models import db
from providers.fields import storable
from services import payment_polling
from services.words import _, speaking
from tenants.scope import tenant_scope

blueprint = Blueprint("checkout", __name__)


@blueprint.get("/checkout/return")
def back_from_the_provider() -> Response:
    """Where a buyer lands if an API order named no `return_url`. Coming here proves nothing."""
    if (order_id := request.args.get("order")) and (tenant := storefront.tenant()):
        with tenant_scope(tenant):
            payment_polling.ask_soon(storable(order_id))
            db.session.commit()
    with speaking(chosen_language("en")):
        title = _("You can close this page")
        text = _(
            "If you paid, the shop completes your order "
            "as soon as the payment provider confirms it."
        )
        return secured(make_response(render_template("plain.html", title=title, text=text)))
