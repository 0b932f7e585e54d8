"""Edits the shop's rules for SMS."""

from flask import g, render_template, url_for
from flask.typing import ResponseReturnValue
from phonenumbers import SUPPORTED_REGIONS, country_code_for_region
from wtforms import SelectField

from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.visitors import signed_in
from services.common import formats, phones
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.events import activity
from services.sms.senders import MAX_DAILY_CAP
from tenants.scope import current_tenant


def _countries() -> dict[str, str]:
    names = {region: formats.country(region) for region in SUPPORTED_REGIONS}
    in_order = sorted(names, key=lambda region: formats.folded(names[region]))
    implied = phones.known_country(current_tenant().currency[:2])
    default = _("That of the currency: %(country)s", country=names[implied]) if implied else None
    return {"": default or _("None: every number needs its country code")} | {
        region: f"{names[region]} (+{country_code_for_region(region)})" for region in in_order
    }


class SmsRules(forms.Form):
    phone_country = SelectField(
        lazy("Home country"),
        choices=_countries,
        coerce=lambda value: value or "",
        description=lazy("For numbers that are typed without a country code."),
    )
    sms_daily_cap = forms.Count(
        lazy("Daily limit for a new customer"),
        0,
        MAX_DAILY_CAP,
        hint=lazy(
            "Messages in any 24 hours, until you lift or change the limit on the customer's page."
        ),
    )
    warn_below = forms.Money(
        lazy("Warn of a balance below"),
        hint=lazy("It is given to a customer with their first number or name. 0 for no warning."),
    )
    auto_reply_cooldown_minutes = forms.Count(
        lazy("Minutes between auto-replies"),
        1,
        7 * 24 * 60,
        hint=lazy(
            "To one person, so that two robots do not keep answering each other. "
            "Each keyword's reply is counted by itself."
        ),
    )


@console.page("/sms/settings", OWNER, "GET POST")
def sms_settings() -> ResponseReturnValue:
    form = SmsRules.posted(obj=g.shop)
    if form.accepted():
        form.populate_obj(g.shop)
        g.shop.phone_country = form.phone_country.data or None
        what = Phrase(
            "Changed the SMS settings; a new customer's daily limit is %(cap)s.",
            cap=g.shop.sms_daily_cap,
        )
        activity.record(signed_in(), "settings.sms", what)
        return done(_("Saved."), url_for(".sms_settings"))
    return render_template("console/sms/settings.html", form=form)
