"""Opens the SMS section, and lists its messages, opt-outs and reports."""

import contextlib
from datetime import date
from typing import get_args

from flask import abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.console.filters import PERIODS, chosen_period
from blueprints.console.sms.fields import wallet_of
from blueprints.pages import forms
from blueprints.pages.answers import done, refusal_shown_at
from blueprints.pages.areas import FINANCE, STAFF, console
from blueprints.pages.lists import paged, query_arg
from blueprints.pages.visitors import signed_in
from models.messages import MessageStatus
from providers.fields import storable
from services.common import formats, phones
from services.common.i18n import _, lazy
from services.sms import message_lookup, opt_outs, senders, sms_labels
from services.sms.sms_reports import Period
from tenants.scope import current_tenant


class NewOptOut(forms.Form):
    number = forms.Line(lazy("Number"), render_kw={"inputmode": "tel"})
    customer = forms.Email(
        lazy("Sending customer's e-mail"),
        required=False,
        hint=lazy("If empty, it holds for the shop's own numbers: agents and auto-replies."),
    )


class ReportDay(forms.Day):
    def parse(self, text: str) -> date:
        if not 2000 <= (day := super().parse(text)).year < 2100:
            raise ValueError(_("Choose a day in this century."))
        return day


class Days(forms.Form):
    first = ReportDay(lazy("First day"))
    last = ReportDay(lazy("Last day"))


def _stored_forms(typed: str) -> list[str]:
    """Return the forms in which a typed number, short code or name may have been stored."""
    found = [typed, phones.parse_recipient(typed, senders.home_country())]
    with contextlib.suppress(ValueError):
        found.append(phones.parse_own_number(typed))
    return [spelling for spelling in found if spelling]


@console.page("/sms", STAFF)
def sms() -> ResponseReturnValue:
    if signed_in().role in FINANCE:
        return redirect(url_for(".sms_messages"))
    return redirect(url_for(".sms_opt_outs" if current_tenant().live else ".sms_test_phone"))


@console.page("/sms/messages", FINANCE)
def sms_messages() -> str:
    wanted = {name: query_arg(name) for name in message_lookup.SEARCHED_BY}
    sql, parameters = message_lookup.search(wanted, _stored_forms(wanted["number"]))
    return render_template(
        "console/sms/messages.html",
        page=paged(sql, **parameters),
        wanted=wanted,
        statuses={status: sms_labels.status(status) for status in get_args(MessageStatus)},
        failure=sms_labels.failure,
    )


@console.page("/sms/opt-outs", STAFF, "GET POST")
def sms_opt_outs() -> ResponseReturnValue:
    form = NewOptOut.posted()
    if form.accepted():
        with form.refusals():
            customer_id = wallet_of(form.customer.data).id if form.customer.data else None
            opt_out = opt_outs.add(signed_in(), form.number.data, customer_id, "staff")
            message = _("%(number)s has opted out.", number=opt_out.contact)
            return done(message, url_for(".sms_opt_outs"))
    return render_template(
        "console/sms/opt_outs.html",
        form=form,
        page=paged(
            opt_outs.SEARCH, q=formats.folded(query_arg("q")), number=_stored_forms(query_arg("q"))
        ),
        may_remove=opt_outs.may_remove,
    )


@console.page("/sms/opt-outs/remove", STAFF, "POST")
def remove_opt_out() -> ResponseReturnValue:
    opt_out = opt_outs.find(storable(request.form.get("id", ""))) or abort(404)
    with refusal_shown_at(url_for(".sms_opt_outs")):
        opt_outs.remove(signed_in(), opt_out, "staff")
    return done(_("The opt-out is removed."), url_for(".sms_opt_outs"))


@console.page("/sms/reports", FINANCE)
def sms_reports() -> str:
    period: Period | None = Period.up_to_today(chosen_period())
    form = Days(obj=period)
    if "first" in request.args:
        form, period = Days(request.args), None
        if form.validate() and form.first.data > form.last.data:
            form.refuse(_("This is before the first day."), "last")
        elif not form.errors:
            period = Period(form.first.data, form.last.data)
    return render_template(
        "console/sms/reports.html",
        form=form,
        period=period,
        periods={days: Period.up_to_today(days) for days in PERIODS},
    )
