"""Edits the fraud limits, and lists and releases the payments that exceeded them."""

from flask import render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms
from blueprints.pages.answers import done, refusal_shown_at
from blueprints.pages.areas import FINANCE, OWNER, console
from blueprints.pages.lists import paged
from blueprints.pages.visitors import form_event_id, signed_in
from services.common.i18n import _, lazy
from services.finance import reviews as queue
from services.payments import fraud_limits

REVIEWS_LISTED = 20


class Limits(forms.Form):
    first_purchase = forms.Money(
        lazy("A first purchase above"),
        required=False,
        hint=lazy("By an e-mail address with no earlier purchase or top-up. With 0, every one."),
    )
    daily_per_customer = forms.Money(
        lazy("In 24 hours, per customer"), required=False, hint=lazy("Paid into one wallet.")
    )
    daily_per_email = forms.Money(
        lazy("In 24 hours, per e-mail address"),
        required=False,
        hint=lazy("Its account and its guest orders together. A “+tag” makes no new address."),
    )
    daily_per_ip = forms.Money(
        lazy("In 24 hours, per IP address"),
        required=False,
        hint=lazy("Many people can share one, as on a mobile network, so set this one highest."),
    )


@console.page("/settings/limits", OWNER, "GET POST")
def limits() -> ResponseReturnValue:
    form = Limits.posted(obj=fraud_limits.current())
    if form.accepted():
        fraud_limits.change(signed_in(), form.data)
        return done(_("Saved."), url_for(".limits"))
    return render_template("console/settings/limits.html", form=form)


@console.page("/reviews", FINANCE)
def reviews() -> str:
    page = paged(queue.OPEN, REVIEWS_LISTED)
    return render_template(
        "console/reviews/open.html",
        page=page,
        histories=queue.histories([review.payment_id for review in page.rows]),
        has_limits=fraud_limits.are_set(),
    )


@console.page("/reviews/ended", FINANCE)
def ended_reviews() -> str:
    return render_template("console/reviews/ended.html", page=paged(queue.ENDED))


@console.page("/reviews/<review_id>/release", FINANCE, "POST")
def release_review(review_id: str) -> ResponseReturnValue:
    with refusal_shown_at(url_for(".reviews")):
        queue.release(form_event_id(), signed_in(), review_id)
    return done(_("The payment is released."), url_for(".reviews"))
