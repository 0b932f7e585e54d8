"""Lists and adds coupons, and switches them on or off.

A coupon's terms never change, so an old order's discount can always be explained.
"""

from decimal import Decimal

from flask import abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import BooleanField

from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.lists import paged, query_arg
from blueprints.pages.visitors import signed_in
from services.catalogue import coupons as rules
from services.common import shop_settings
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.events import activity


class CouponForm(forms.Form):
    code = forms.Line(
        lazy("Coupon code"),
        longest=40,
        hint=lazy("What buyers type at the checkout. Letter case and spaces do not matter."),
        render_kw={"autocomplete": "off", "autocapitalize": "characters"},
    )
    percent_off = forms.Percent(lazy("Percent off"), required=False)
    amount_off = forms.Money(lazy("Amount off"), required=False, payable=True)
    min_total = forms.Money(
        lazy("Minimum total"), required=False, payable=True, hint=lazy("Before the discount.")
    )
    max_uses = forms.Count(
        lazy("Number of uses"), 1, 1_000_000, required=False, hint=lazy("By all buyers together.")
    )
    last_day = forms.Day(lazy("Last day"), required=False)
    once_per_email = BooleanField(lazy("Only once for each e-mail address"))
    for_dealers = BooleanField(
        lazy("Dealers can use it too"),
        description=lazy("It then comes off their tier's prices, which may take them below cost."),
    )

    def terms(self) -> rules.Terms:
        return rules.Terms(**{field.name: field.data for field in self if field is not self.code})


@console.page("/coupons", OWNER)
def coupons() -> str:
    return render_template(
        "console/catalogue/coupons.html",
        page=paged(rules.SEARCH, code=rules.normalised(query_arg("q"))),
        last_day=rules.last_day,
    )


@console.page("/coupons/new", OWNER, "GET POST")
def new_coupon() -> ResponseReturnValue:
    form = CouponForm.posted()
    zone = shop_settings.current().time_zone
    form.last_day.description = _("It holds until midnight, %(zone)s time.", zone=zone)
    if form.accepted():
        with form.refusals():
            added = rules.create(form.code.data, form.terms())
            off = added.amount_off or f"{(added.percent_off or Decimal(0)).normalize():f}%"
            what = Phrase(
                "Added the coupon %(code)s, which takes off %(off)s.", code=added.code, off=off
            )
            activity.record(signed_in(), "coupon.added", what, added.id)
            return done(_("The coupon %(code)s is added.", code=added.code), url_for(".coupons"))
    return render_template("console/catalogue/new_coupon.html", form=form)


@console.page("/coupons/<coupon_id>/switch", OWNER, "POST")
def switch_coupon(coupon_id: str) -> ResponseReturnValue:
    code = rules.code_of(coupon_id) or abort(404)
    if on := request.form.get("to") == "on":
        action, what = "coupon.on", Phrase("Switched the coupon %(code)s on.", code=code)
        message = _("The coupon %(code)s is on.", code=code)
    else:
        action, what = "coupon.off", Phrase("Switched the coupon %(code)s off.", code=code)
        message = _("The coupon %(code)s is off.", code=code)
    if rules.switch(coupon_id, on=on):
        activity.record(signed_in(), action, what, coupon_id)
    return done(
        message, url_for(".coupons", q=query_arg("q") or None, page=query_arg("page") or None)
    )
