"""What a customer looks up: their messages, their prices, and who wants no more."""

from flask import Response, g, render_template, request
from wtforms import SelectField

from blueprints.files import streamed
from blueprints.pages import forms
from blueprints.pages.areas import CUSTOMER, storefront
from blueprints.pages.lists import asked, paged
from blueprints.storefront import buyers
from services import sms_export, sms_history, sms_price_lists
from services.refusals import Invalid
from services.words import _, lazy


class Search(forms.Form):
    q = forms.Line(lazy("Number or words"), required=False)
    status = SelectField(
        lazy("Status"),
        validate_choice=False,
        choices=lambda: {
            "": _("All"),
            "waiting": _("Waiting"),
            "sent": _("Sent"),
            "delivered": _("Delivered"),
            "failed": _("Failed"),
            "received": _("Received"),
        },
    )
    since = forms.Day(lazy("First day"), required=False)
    until = forms.Day(lazy("Last day"), required=False)

    def wanted(self) -> sms_history.Filter:
        return sms_history.Filter(
            self.q.data or "", asked("status"), self.since.data, self.until.data, asked("list")
        )


@storefront.page("/account/sms/history", CUSTOMER)
def sms_messages() -> str:
    customer, form = buyers.sms_wallet(), Search(request.args)
    if not form.validate():
        g.form_status = 422
    wanted = form.wanted()
    return render_template(
        "storefront/sms/history.html",
        form=form,
        page=paged(sms_history.messages(customer.id, wanted)),
        is_filtered=wanted != sms_history.Filter(),
    )


@storefront.page("/account/sms/history.csv", CUSTOMER)
def sms_csv() -> Response:
    customer, form = buyers.sms_wallet(), Search(request.args)
    if not form.validate():
        raise Invalid(" ".join(why for field in form for why in field.errors))
    parts = sms_export.as_csv(sms_history.messages(customer.id, form.wanted()))
    return streamed(parts, "sms.csv")


@storefront.page("/account/sms/prices", CUSTOMER)
def sms_price_list() -> str:
    prices = sms_price_lists.of(buyers.sms_wallet(), asked("q"))
    return render_template("storefront/sms/prices.html", prices=prices)


@storefront.page("/account/sms/opt-outs", CUSTOMER)
def sms_opt_outs() -> str:
    page = paged(sms_history.opted_out(buyers.sms_wallet().id, asked("q")))
    return render_template("storefront/sms/opt_outs.html", page=page)
