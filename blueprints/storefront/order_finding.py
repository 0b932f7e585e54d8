"""Leads a buyer back to an order: by its mailed link, by signing in, or by "Find my order"."""

from flask import redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import sign_in
from blueprints.pages.areas import ANYONE, CUSTOMER, storefront
from blueprints.storefront import buyers
from services.common.refusals import NotFound
from services.events import mail_queue
from services.orders import order_links, order_lookup, order_status


@storefront.page("/orders/<order_id>/open/<key>", ANYONE, always_open=True)
def open_order(order_id: str, key: str) -> ResponseReturnValue:
    """Open an order by its mailed link. The key does not stay in the address bar."""
    links = order_links.find(order_id)
    if links and links.accepts(key):
        if links.needs_sign_in:
            return redirect(url_for(".account_order", order_id=order_id))
        buyers.remember_order(order_id, key)
    try:
        buyers.own_order(order_id)
    except NotFound:
        return render_template("storefront/ended_link.html", order_id=order_id), 404
    return redirect(url_for(".order", order_id=order_id))


@storefront.page("/account/orders/<order_id>", CUSTOMER, always_open=True)
def account_order(order_id: str) -> ResponseReturnValue:
    """Lead to an account's order, by way of the sign-in page if need be."""
    buyers.own_order(order_id)
    return redirect(url_for(".order", order_id=order_id))


@storefront.page("/find-order", ANYONE, "GET POST", always_open=True)
def find_order() -> ResponseReturnValue:
    form = sign_in.Address.posted()
    if form.accepted():
        with form.refusals():
            email = form.email.data
            sign_in.spend_a_mail(email)
            if order_lookup.exists_for(email):
                mail_queue.queue("orders", email)
            return render_template("sign_in/sent.html", email=email)
    at_hand = order_status.listed(buyers.open_order_ids())
    return render_template("storefront/find_order.html", form=form, at_hand=at_hand)
