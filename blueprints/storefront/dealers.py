"""A dealer's own API keys."""

from flask import abort, render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms, visitors
from blueprints.pages.answers import done
from blueprints.pages.areas import CUSTOMER, storefront
from blueprints.storefront import buyers
from services import api_keys
from services.words import _, lazy


class NewKey(forms.Form):
    label = forms.Line(lazy("What it is for"), required=False, longest=60)


@storefront.page("/account/api", CUSTOMER, "GET POST")
def dealer_keys() -> ResponseReturnValue:
    dealer, form, made = buyers.own_wallet(), NewKey.posted(), None
    if dealer.tier_id is None:
        abort(404)
    if form.accepted():
        with form.refusals():
            made = api_keys.issue_once(visitors.form_event_id(), form.label.data, dealer.id)
            form = NewKey()
    keys, url = api_keys.of(dealer.id), buyers.this_shop_url()
    return render_template("storefront/api.html", form=form, keys=keys, made=made, url=url)


@storefront.page("/account/api/<key_id>/revoke", CUSTOMER, "POST", always_open=True)
def revoke_dealer_key(key_id: str) -> ResponseReturnValue:
    api_keys.revoke(key_id, buyers.own_wallet().id)
    return done(_("The key no longer works."), url_for(".dealer_keys"))
