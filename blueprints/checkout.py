from flask import Blueprint, render_template

blueprint = Blueprint("checkout", __name__)


@blueprint.get("/checkout/return")
def back_from_the_provider() -> str:
    """Where a buyer lands if the order named no `return_url`. Coming here proves nothing."""
    return render_template("storefront/return.html")
