"""Holds what the API key pages of the tenant and of a customer share."""

from flask import request, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms
from blueprints.pages.answers import done
from services.common.i18n import _, lazy


class NewKey(forms.Form):
    label = forms.Line(lazy("What it is for"), required=False, longest=60)


def redirect_after_revoke(keys_page: str) -> ResponseReturnValue:
    """Confirm that a key is revoked, on the page that had the button: the keys' or Security."""
    endpoint = ".security" if request.form.get("back") == "security" else keys_page
    return done(_("The key no longer works."), url_for(endpoint))
