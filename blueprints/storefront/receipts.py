from flask import abort, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages.answers import done
from blueprints.pages.areas import ANYONE, CUSTOMER, storefront
from blueprints.storefront import buyers
from blueprints.storefront.account import Details
from services import receipts
from services.receipts import Receipt


@storefront.page("/orders/<order_id>/receipt", ANYONE, "GET POST", always_open=True)
def order_receipt(order_id: str) -> ResponseReturnValue:
    return _shown(
        receipts.for_order(buyers.own_order(order_id)), url_for(".order", order_id=order_id)
    )


@storefront.page("/orders/<order_id>/leftover", ANYONE, "GET POST", always_open=True)
def leftover_receipt(order_id: str) -> ResponseReturnValue:
    return _shown(
        receipts.for_leftover(buyers.own_order(order_id)), url_for(".order", order_id=order_id)
    )


@storefront.page("/account/receipts/<payment_id>", CUSTOMER)
def top_up_receipt(payment_id: str) -> ResponseReturnValue:
    return _shown(receipts.for_top_up(payment_id, buyers.own_wallet()), url_for(".statement"))


def _shown(receipt: Receipt | None, back: str) -> ResponseReturnValue:
    """A guest gives their company's details here. An account's are changed only in the account."""
    if receipt is None:
        abort(404)
    form = Details.posted(obj=receipt.buyer) if receipt.buyer.guest else None
    if form and form.accepted():
        form.populate_obj(receipt.buyer)
        return done(None, request.path)
    return render_template("storefront/receipt.html", receipt=receipt, form=form, back=back)
