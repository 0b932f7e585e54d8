"""Receives the buyers whom a payment provider sends back to the shop."""

from flask import Blueprint, Response, make_response, redirect, render_template, request

from blueprints.pages.answers import unknown_host, with_security_headers
from blueprints.pages.areas import chosen_language, storefront
from models import db
from providers.fields import storable
from services.checkout import checkouts
from services.common.i18n import _, use_locale
from services.provider_calls import payment_polling
from tenants.scope import tenant_scope

blueprint = Blueprint("checkout", __name__)


@blueprint.get("/checkout/return")
def back_from_the_provider() -> Response:
    """Show the page where a buyer lands if an API order named no `return_url`.

    A visit is no proof of payment, so it only brings the next poll forward.
    """
    if (order_id := request.args.get("order")) and (tenant := storefront.tenant()):
        with tenant_scope(tenant):
            payment_polling.ask_soon(storable(order_id))
            db.session.commit()
    with use_locale(chosen_language("en")):
        title = _("You can close this page")
        text = _(
            "If you paid, the shop completes your order "
            "as soon as the payment provider confirms it."
        )
        return with_security_headers(
            make_response(render_template("plain.html", title=title, text=text))
        )


@blueprint.route("/checkout/return/<reference>", methods=["GET", "POST"])
def posted_back(reference: str) -> Response:
    """Redirect a buyer whom the provider has sent back to their return URL.

    Another site's POST has neither our CSRF token nor our cookie. The GET after it has the cookie,
    provided that this response sets no new one. So this view is not an `Area.page`, and opens no
    session.
    """
    if (tenant := storefront.tenant()) is None:
        return unknown_host()
    with tenant_scope(tenant):
        url = checkouts.return_url_of(storable(reference))
        payment_polling.ask_soon(storable(reference))
        db.session.commit()
    return with_security_headers(make_response(redirect(url or "/checkout/return", 303)))
