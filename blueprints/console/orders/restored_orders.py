"""Lets finance decide on a paid order that is held back after a backup was restored."""

from flask import abort, render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms
from blueprints.pages.answers import done, refusal_shown_at
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.visitors import form_event_id, signed_in
from services.common.i18n import _, lazy
from services.orders import order_status, restore_gap
from services.support import restored_orders


class ReceivedCodes(forms.Form):
    codes = forms.Text(
        lazy("The codes that the buyer got"), longest=100_000, hint=lazy("One on each line.")
    )


@console.page("/orders/<order_id>/restored", FINANCE, "GET POST")
def restored_order(order_id: str) -> ResponseReturnValue:
    summary, form = order_status.summary_of(order_id) or abort(404), ReceivedCodes.posted()
    if form.accepted():
        codes = [line.strip() for line in form.codes.data.splitlines() if line.strip()]
        with form.refusals():
            restored_orders.decide(form_event_id(), signed_in(), order_id, codes)
            return done(_("Saved."), url_for(".order", order_id=order_id))
    waits = summary.order.status == "paid" and restore_gap.is_held_back(order_id)
    return render_template("console/restored_order.html", summary=summary, form=form, waits=waits)


@console.page("/orders/<order_id>/restored/serve", FINANCE, "POST")
def serve_restored_order(order_id: str) -> ResponseReturnValue:
    order_url = url_for(".order", order_id=order_id)
    with refusal_shown_at(order_url):
        restored_orders.decide(form_event_id(), signed_in(), order_id, [])
    return done(_("The order gets new codes as soon as they are in stock."), order_url)
