"""Edits a connection's fee, which the margin takes into account."""

from flask import render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.visitors import signed_in
from services.common.i18n import _, lazy
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.connections import connection_store, fees
from services.events import activity


class Fee(forms.Form):
    fee_percent = forms.Percent(lazy("Percentage of each payment"), required=False)
    fee_fixed = forms.Money(lazy("Fixed amount for each payment"), required=False)


@console.page("/connections/<name>/fee", OWNER, "GET POST")
def connection_fee(name: str) -> ResponseReturnValue:
    connection = connection_store.get(name, lock=request.method == "POST")
    form = Fee.posted(obj=connection)
    if form.accepted():
        with form.refusals():
            percent, fixed = form.fee_percent.data or ZERO, form.fee_fixed.data or ZERO
            if fees.change(connection, percent, fixed):
                what = Phrase(
                    "Set the fee of the connection %(name)s to %(percent)s and %(amount)s.",
                    name=name,
                    percent=f"{percent.normalize():f}%",
                    amount=fixed,
                )
                activity.record(signed_in(), "connection.fee_changed", what, name)
            message = _("Saved. It counts for payments from now on.")
            return done(message, url_for(".connection", name=name))
    return render_template("console/connections/fee.html", connection=connection, form=form)
