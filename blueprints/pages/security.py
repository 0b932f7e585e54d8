"""Serves the Security page: a person's password, two-step sign-in and other browsers."""

from flask import render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import HiddenField

from blueprints.pages import forms, visitors
from blueprints.pages.answers import done
from blueprints.pages.areas import Area
from blueprints.pages.visitors import signed_in
from models import User
from services.accounts import api_keys, logins, totp, users
from services.common import throttle
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.common.refusals import Invalid
from services.events import activity


def new_password_field() -> forms.NewPassword:
    hint = lazy(
        "%(least)s characters or more. A few words make a good one.",
        least=users.MIN_PASSWORD_LENGTH,
    )
    return forms.NewPassword(
        lazy("New password"), hint=hint, render_kw={"autocomplete": "new-password"}
    )


def code_field() -> forms.Line:
    return forms.Line(
        lazy("Code from your authenticator app"),
        render_kw={"autocomplete": "one-time-code", "inputmode": "numeric"},
    )


def wrong_code() -> Invalid:
    return Invalid(
        _("This code is wrong, or was already used. Wait for the next one."), field="code"
    )


class _CurrentPasswordForm(forms.Form):
    """A form that asks for the current password."""

    current = forms.Password(
        lazy("Current password"), render_kw={"autocomplete": "current-password"}
    )

    def prove(self) -> None:
        throttle.spend("sign-in to an account", signed_in().id)
        if not users.check_password(signed_in(), self.current.data):
            raise Invalid(_("This is not your current password."), field="current")


class PasswordChange(_CurrentPasswordForm):
    password = new_password_field()


class TotpChange(_CurrentPasswordForm):
    secret = HiddenField()
    code = code_field()


def add_to(area: Area, rule: str) -> None:
    """Register the Security page and its actions in an area."""
    area.page(rule, area.roles, always_open=True)(security)
    for path, view in (
        ("password", change_password),
        ("totp", change_totp),
        ("browsers", sign_out_others),
    ):
        area.page(f"{rule}/{path}", area.roles, "POST", always_open=True)(view)


def security(password: PasswordChange | None = None, two_step: TotpChange | None = None) -> str:
    import segno

    two_step = two_step or TotpChange(secret=totp.new_secret())
    link = totp.app_link(signed_in(), two_step.secret.data or "")
    return render_template(
        "sign_in/security.html",
        password=password or PasswordChange(),
        two_step=two_step,
        qr=segno.make(link).svg_data_uri(scale=4, light="white"),
        browsers=logins.count(signed_in()),
        keys=api_keys.known_to(signed_in()),
    )


def with_api_key_notice(user: User, message: str) -> str:
    """Add to a message that API keys keep working, if this user knows any.

    People would expect the keys to end with the old credentials.
    """
    about_keys = _("API keys keep working. Under Security, revoke any that you do not trust.")
    return f"{message} {about_keys}" if api_keys.known_to(user) else message


def change_password() -> ResponseReturnValue:
    form = PasswordChange.posted()
    if form.accepted():
        with form.refusals():
            form.prove()
            users.set_password(signed_in(), form.password.data)
            return _finish_change(
                "password.changed",
                Phrase("Changed their password."),
                with_api_key_notice(signed_in(), _("Your password is changed.")),
            )
    return security(password=form)


def change_totp() -> ResponseReturnValue:
    form, user = TotpChange.posted(), signed_in()
    if not totp.is_secret(request.form.get("secret", "")):
        return done(None, url_for(".security"))
    if form.accepted():
        with form.refusals():
            form.prove()
            if user.sealed_totp and totp.use(user, form.code.data):
                totp.turn_off(user)
                return _finish_change(
                    "totp.off",
                    Phrase("Turned two-step sign-in off."),
                    _("Two-step sign-in is off."),
                )
            if not user.sealed_totp and totp.turn_on(user, request.form["secret"], form.code.data):
                users.end_links(user)
                message = with_api_key_notice(user, _("Two-step sign-in is on."))
                return _finish_change("totp.on", Phrase("Turned two-step sign-in on."), message)
            raise wrong_code()
    return security(two_step=form)


def sign_out_others() -> ResponseReturnValue:
    phrase = Phrase("Signed out all other browsers.")
    message = with_api_key_notice(signed_in(), _("All other browsers are signed out."))
    return _finish_change("signed_out_everywhere", phrase, message)


def _finish_change(action: str, what: Phrase, message: str) -> ResponseReturnValue:
    """Finish a change: sign out all other browsers, renew this one's token and record it."""
    user = signed_in()
    logins.end_all(user)
    visitors.sign_in(user)
    if user.customer_id is None:
        activity.record(user, action, what)
    return done(message, url_for(".security"))
