"""Builds the form for a provider's settings from its guide and its adapter."""

from datetime import timedelta
from typing import Any

from wtforms import BooleanField, Field, HiddenField, SelectField, ValidationError

from blueprints.pages import forms
from providers import ADAPTERS
from providers.adapter import Adapter
from providers.guide import Setting
from services.common.i18n import _, lazy
from services.connections import connection_store
from services.connections.provider_guides import GUIDES
from tenants.scope import current_tenant


class NameForm(forms.Form):
    name = forms.Matching(
        lazy("Name"),
        connection_store.NAME_PATTERN,
        lazy("Use small letters a to z, digits, - and _, and begin with a letter or a digit."),
        longest=63,
        hint=lazy("It ends the hook address, and cannot be changed later."),
        render_kw=forms.VERBATIM,
    )


class SandboxSwitches(forms.Form):
    slow = BooleanField(lazy("Slow"), description=lazy("It takes 5 seconds to deliver."))
    lose_answer = BooleanField(
        lazy("Lose the answer"),
        description=lazy("It charges and delivers, but we hear nothing until we ask."),
    )
    out_of_stock = BooleanField(lazy("Out of stock"), description=lazy("It refuses every order."))
    no_balance = BooleanField(
        lazy("No balance"), description=lazy("Orders wait until you turn this off.")
    )


class SettingsForm(forms.Form):
    adapter: type[Adapter]

    @property
    def has_stand_in(self) -> bool:
        return _has_stand_in(self.adapter)

    @property
    def advanced(self) -> list[Field]:
        """Return the fields that few owners need."""
        names = [setting.name for setting in GUIDES[self.adapter.name].settings if setting.advanced]
        return [self[name] for name in names + ["base_url"] * self.has_stand_in]

    def settings(self) -> dict[str, Any]:
        """Return the settings that were entered, with the secrets that we generated.

        A blank secret is left out, and a blank address means the provider's own.
        """
        given = {
            setting.name: self[setting.name].data or self.adapter.model_fields[setting.name].default
            for setting in _asked(self.adapter)
            if self[setting.name].data is not None
            or (setting.optional and not self.adapter.is_secret(setting.name))
        }
        if self.has_stand_in and self._changed("base_url"):
            given["base_url"] = self["base_url"].data or _default_url(self.adapter)
        # The default of `accepts` depends on the addresses, so set it when one changes.
        if "accepts" in self and any(map(self._changed, ("accepts", "send_url", "supply_url"))):
            given["accepts"] = self["accepts"].data.split() or None
        return given | self.made()

    def made(self) -> dict[str, str]:
        """Return the secrets that we generated.

        They travel in hidden fields, so sending the form again generates no others.
        """
        if "make" in self and not self["make"].data:
            return {}
        return {
            name: self[f"made_{name}"].data or ""
            for name in self.adapter.make_secrets()
            if not (name in self and self[name].data)
        }

    def grace(self) -> timedelta | None:
        """Return how long the old secret stays valid, or None for the default."""
        hours = self["overlap"].data
        return None if hours == "usual" else timedelta(hours=int(hours))

    def validate_sandbox(self, box: BooleanField) -> None:
        """Clear a tick that was given for another address than the one that is typed now."""
        url_setting = self.adapter.sandbox_url_setting
        if not (box.data and url_setting and self["ticked_for"].data):
            return
        if self[url_setting].data not in (None, self["ticked_for"].data):
            box.data, self["ticked_for"].data = False, ""
            raise ValidationError(_("Tick this again if the new address is a sandbox too."))

    def _changed(self, name: str) -> bool:
        return bool(self[name].data != self[name].default)


def settings_form(provider: str, current: Adapter | None = None, version: int = 0) -> SettingsForm:
    """Return the settings form for a new connection or an existing one.

    For an existing one, `current` holds its settings and `version` is their version.
    """
    adapter = ADAPTERS[provider]
    made = adapter.make_secrets()
    fields: dict[str, Any] = {}
    for setting in _asked(adapter):
        fields[setting.name] = _field(adapter, setting, current, is_ours=setting.name in made)
    for name, secret in made.items():
        fields[f"made_{name}"] = HiddenField(default=secret)
    if current:
        fields["version"] = HiddenField(default=str(version))
        has_token = GUIDES[provider].has_token
        if made:
            label = _("Make a new hook address") if has_token else _("Make a new secret for me")
            fields["make"] = BooleanField(label)
        if adapter.takes_hooks:
            fields["overlap"] = _overlap_field(has_token)
    if url_setting := adapter.sandbox_url_setting:
        is_ticked = getattr(current, "sandbox", False)
        address = (getattr(current, url_setting) or "no address") if is_ticked else ""
        fields["ticked_for"] = HiddenField(default=address)
    if "accepts" in adapter.model_fields:
        fields["accepts"] = _accepts_field(current)
    if _has_stand_in(adapter):
        url = getattr(current, "base_url", None)
        fields["base_url"] = forms.Line(
            _("Address of a stand-in"),
            required=False,
            hint=_("Only for testing. Our calls and your secrets go there, not to the provider."),
            default=None if url == _default_url(adapter) else url,
            render_kw=forms.VERBATIM | {"placeholder": _default_url(adapter) or ""},
        )
    form: type[SettingsForm] = type("Settings", (SettingsForm,), fields)
    posted = form.posted()
    posted.adapter = adapter
    return posted


def _asked(adapter: type[Adapter]) -> list[Setting]:
    """Return the settings that the form asks for. A live shop has no use for a sandbox."""
    settings = GUIDES[adapter.name].settings
    return [it for it in settings if not (it.name == "sandbox" and current_tenant().live)]


def _has_stand_in(adapter: type[Adapter]) -> bool:
    """Return whether its `base_url` is only for tests, so that its guide does not ask for it."""
    asked = [setting.name for setting in GUIDES[adapter.name].settings]
    return "base_url" in adapter.model_fields and "base_url" not in asked


def _default_url(adapter: type[Adapter]) -> Any:
    return adapter.model_fields["base_url"].default


def _field(
    adapter: type[Adapter], setting: Setting, current: Adapter | None, *, is_ours: bool
) -> Field:
    def check_prefix(form: forms.Form, field: Field) -> None:
        # A live key in a test shop would charge buyers, and their payments would not count.
        starts = (current_tenant().live and setting.starts_if_live) or setting.starts
        if field.data and starts and not field.data.startswith(starts):
            raise ValidationError(_("This should start with %(start)s.", start=starts[0]))

    if adapter.model_fields[setting.name].annotation is bool:
        is_on = getattr(current, setting.name, False)
        return BooleanField(setting.label, description=setting.where, default=is_on)
    options: dict[str, Any] = {"hint": setting.where, "validators": [check_prefix]}
    if not adapter.is_secret(setting.name):
        options |= {"required": not setting.optional, "longest": 2000}
        shown = getattr(current, setting.name, None)
        if setting.advanced and shown == adapter.model_fields[setting.name].default:
            shown = None
        return forms.Line(setting.label, default=shown, render_kw=forms.VERBATIM, **options)
    # With "off", a browser would still fill in the owner's own password.
    attributes = {"autocomplete": "new-password"}
    if current:
        attributes["placeholder"] = _("Leave blank to keep it")
    elif is_ours:
        attributes["placeholder"] = _("Leave blank to have one made")
    required = adapter.model_fields[setting.name].is_required() and not (current or is_ours)
    return forms.Secret(
        setting.label, required=required, longest=4000, render_kw=attributes, **options
    )


def _overlap_field(has_token: bool) -> Field:
    return SelectField(
        _("If the hook address changes, accept the old one")
        if has_token
        else _("If the signing secret changes, accept the old one"),
        choices={
            "usual": _("For a day, if it was ever used"),
            "0": _("No longer"),
            "1": _("For one more hour"),
            "24": _("For one more day"),
            "168": _("For 7 more days"),
            "720": _("For 30 more days"),
        },
        default="usual",
        description=_("Choose “No longer” if the old one has leaked."),
    )


def _accepts_field(current: Adapter | None) -> Field:
    def check_allows_receipts(form: forms.Form, field: Field) -> None:
        kinds = field.data.split()
        if kinds and "sms" not in kinds and form["send_url"].data:
            raise ValidationError(
                _("A connection that sends SMS must be allowed to report on SMS.")
            )
        if kinds and ("supply" in kinds) != bool(form["supply_url"].data):
            raise ValidationError(
                _("A supplier needs both: an address for buying goods, and purchases chosen here.")
            )

    choices = {
        "payments sms": _("Payments and SMS"),
        "payments": _("Only payments"),
        "sms": _("Only SMS"),
        "supply": _("Only purchases"),
        "payments supply": _("Payments and purchases"),
        "sms supply": _("SMS and purchases"),
        "payments sms supply": _("Payments, SMS and purchases"),
    }
    if current is None:
        choices = {"": _("What its addresses are for; with none, payments and SMS")} | choices
    takes = (
        {"payments": current.takes_payments, "sms": current.takes_sms, "supply": current.supplies}
        if current
        else {}
    )
    return SelectField(
        _("The sender may report"),
        choices=choices,
        default=" ".join(kind for kind, is_taken in takes.items() if is_taken),
        description=_("A sender that may report payments can credit wallets."),
        validators=[check_allows_receipts],
    )
