"""Holds the forms for a webhook's or a HubSpot account's settings."""

from typing import Any

from wtforms import BooleanField

from blueprints.pages import forms
from providers.hubspot import HubSpotSettings
from services.common.i18n import lazy

_PIPELINE = lazy("Its name or id in HubSpot. Left empty, the first one is used.")


class _Settings(forms.Form):
    def settings(self) -> dict[str, Any]:
        """Return the entered settings, without empty ones, which then keep their default.

        An empty pipeline is included, so that it can be cleared.
        """
        given = self.data.items()
        return {
            name: value for name, value in given if value is not None or name.endswith("_pipeline")
        }


class NewWebhook(_Settings):
    url = forms.Line(
        lazy("Address"),
        longest=2000,
        render_kw=forms.VERBATIM | {"inputmode": "url", "placeholder": "https://"},
    )
    secret = forms.Secret(
        lazy("Signing secret"),
        required=False,
        longest=500,
        hint=lazy("Leave it empty, and one is made for you."),
        render_kw=forms.VERBATIM,
    )
    documents = BooleanField(
        lazy("Send it the documents instead of the events"),
        description=lazy(
            "For an invoicing service: each receipt and refund note, with its lines, its tax and "
            "the buyer's details."
        ),
    )

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings().items() if name != "documents"}


class HubSpotChange(_Settings):
    token = forms.Secret(
        lazy("Service key"),
        required=False,
        longest=500,
        hint=lazy("Leave it empty to keep the saved one."),
        render_kw=forms.VERBATIM,
    )
    deal_pipeline = forms.Line(lazy("Pipeline for orders"), required=False, hint=_PIPELINE)
    ticket_pipeline = forms.Line(lazy("Pipeline for conversations"), required=False, hint=_PIPELINE)
    version = forms.Matching(
        lazy("Version of HubSpot's API"),
        r"20[0-9]{2}-[0-9]{2}",
        lazy("Write a year and a month, such as 2026-09."),
        default=HubSpotSettings.model_fields["version"].default,
    )


class NewHubSpot(HubSpotChange):
    token = forms.Secret(lazy("Service key"), longest=500, render_kw=forms.VERBATIM)
    base_url = forms.Line(
        lazy("Address of a stand-in"),
        required=False,
        hint=lazy("Only for testing. Our calls and your secrets go there, not to the provider."),
        render_kw=forms.VERBATIM,
    )
