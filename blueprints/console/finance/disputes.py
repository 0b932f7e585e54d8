"""Shows a payment's disputes and evidence file, and records chargebacks that came by mail."""

from flask import Response, abort, flash, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.console.finance.refunds import RefundAmount
from blueprints.console.look_alike_forms import LookAlikeForm
from blueprints.pages import forms
from blueprints.pages.answers import done, download, refusal_shown_at
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.visitors import signed_in
from models import Payment
from services.common import shop_settings
from services.common.i18n import _, lazy
from services.finance import disputes, evidence
from services.payments import payment_lookup


class Chargeback(LookAlikeForm):
    reference = forms.Line(
        lazy("Case number"),
        longest=100,
        hint=lazy("As the provider's mail gives it. One number is recorded once."),
        render_kw={"autocomplete": "off"},
    )
    amount = RefundAmount(lazy("Amount"))
    reason = forms.Line(lazy("Reason"), required=False)


def _credited(payment_id: str) -> Payment:
    return payment_lookup.find_credited(payment_id) or abort(404)


@console.page("/payments/<payment_id>/disputes", FINANCE, "GET POST")
def payment_disputes(payment_id: str) -> ResponseReturnValue:
    payment = _credited(payment_id)
    form = Chargeback.posted(amount=payment.amount - payment.refunded)
    if form.accepted():
        with form.refusals():
            entered = (form.reference.data, form.amount.data, form.reason.data, form.approval)
            if disputes.record_chargeback(signed_in(), payment, *entered):
                return done(_("The chargeback is recorded."), request.path)
            flash(_("This chargeback was already recorded."), "plain")
            return done(None, request.path)
    return render_template(
        "console/payments/disputes.html",
        payment=payment,
        disputes=disputes.for_payment(payment),
        are_reported=disputes.provider_reports_disputes(payment),
        form=form,
    )


@console.page("/payments/<payment_id>/disputes/won", FINANCE, "POST")
def reverse_chargeback(payment_id: str) -> ResponseReturnValue:
    back = url_for(".payment_disputes", payment_id=payment_id)
    payment = _credited(payment_id)
    with refusal_shown_at(back):
        disputes.record_win(signed_in(), payment, request.form.get("dispute", ""))
    return done(_("The chargeback is reversed."), back)


@console.page("/payments/<payment_id>/disputes/correct", FINANCE, "POST")
def correct_chargeback(payment_id: str) -> ResponseReturnValue:
    back = url_for(".payment_disputes", payment_id=payment_id)
    payment = _credited(payment_id)
    is_win = request.form.get("entry") == "win"
    correct = disputes.correct_win if is_win else disputes.correct_chargeback
    with refusal_shown_at(back):
        correct(signed_in(), payment, request.form.get("dispute", ""))
    return done(_("The entry is corrected."), back)


@console.page("/payments/<payment_id>/evidence.html", FINANCE)
def payment_evidence(payment_id: str) -> Response:
    dossier = evidence.gather(_credited(payment_id))
    page = render_template(
        "console/payments/evidence.html",
        dossier=dossier,
        seller=shop_settings.seller(),
        made_at=dossier.made_at,
        most_orders=evidence.MAX_ORDERS,
        most_notifications=evidence.MAX_NOTIFICATIONS,
    )
    return download(page, f"evidence-{payment_id}.html", "text/html")
