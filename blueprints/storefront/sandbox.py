"""Serves the sandbox's pay page."""

from collections import Counter

from flask import abort, render_template
from flask.typing import ResponseReturnValue
from wtforms import RadioField

from blueprints.pages import forms
from blueprints.pages.answers import allow_external_redirect, done
from blueprints.pages.areas import ANYONE, storefront
from blueprints.pages.visitors import visitor
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.drills import sandbox
from services.events import activity
from services.orders import order_links
from tenants.scope import current_tenant

SWITCHES = {
    "once": (lazy("Once"), lazy("One notification, as it should be.")),
    "repeat": (lazy("Repeat 8 times"), lazy("The same notification, eight times in a row.")),
    "at_once": (lazy("10 at once"), lazy("Ten copies at the same instant.")),
    "cancel_first": (
        lazy("Cancel first"),
        lazy("The payment is voided, and that news overtakes the success. No code goes out."),
    ),
    "twice": (
        lazy("Pay twice"),
        lazy("Two separate payments, as from two tabs. The second is kept in the wallet."),
    ),
    "late": (lazy("Late"), lazy("You are back in the shop ten seconds before the notification.")),
    "decline": (lazy("Decline"), lazy("The payment fails. You can come back and pay after all.")),
}


class Payment(forms.Form):
    switch = RadioField(
        lazy("How the shop is told"), choices={name: name for name in SWITCHES}, default="once"
    )


@storefront.page("/sandbox/<reference>", ANYONE, "GET POST")
def sandbox_page(reference: str) -> ResponseReturnValue:
    bill, form, staff = (
        sandbox.find_bill(reference) or abort(404),
        Payment.posted(),
        visitor().staff,
    )
    # Play money buys the codes in stock, which may be real. Only an owner may see them all.
    if not (current_tenant().is_demo or (staff and staff.role == "owner")):
        page = render_template("storefront/sandbox.html", bill=bill, form=None, staff=staff)
        return page, 403
    if form.accepted():
        if staff:
            what = Phrase("Paid %(number)s with the sandbox.", number=order_links.number(reference))
            activity.record(staff, "code.sandbox_paid", what, reference)
        verdicts = Counter(sandbox.pay(bill, form.switch.data))
        message = _(
            "Notifications sent: %(sent)s. New to the shop: %(new)s. Known repeats: %(repeats)s.",
            sent=verdicts.total(),
            new=verdicts["accepted"],
            repeats=verdicts["duplicate"],
        )
        return done(message if verdicts.total() > 1 else None, bill.return_url)
    allow_external_redirect()
    return render_template("storefront/sandbox.html", bill=bill, form=form, switches=SWITCHES)
