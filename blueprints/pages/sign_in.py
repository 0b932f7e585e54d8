"""Serves every area's pages for signing in and out, and choosing a password by mailed link."""

import re

from flask import g, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import crowds, forms, known_browsers, security, visitors
from blueprints.pages.answers import done, error_page
from blueprints.pages.areas import ANYONE, Area
from models import User
from services.accounts import api_keys, logins, one_time_links, totp, users
from services.common import throttle
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.common.refusals import Conflict, Forbidden, Invalid
from services.events import activity, mail_queue
from services.ledger import customers
from tenants.scope import current_tenant


class Credentials(forms.Form):
    email = forms.Email(lazy("E-mail"), render_kw={"autocomplete": "username"})
    password = forms.Password(lazy("Password"), render_kw={"autocomplete": "current-password"})


class Address(forms.Form):
    email = forms.Email(lazy("E-mail"), render_kw={"autocomplete": "email"})


class Choice(forms.Form):
    password = security.new_password_field()


class SecondStep(forms.Form):
    code = security.code_field()


def add_to(area: Area, prefix: str = "") -> None:
    """Register the sign-in pages and the Security page in an area."""
    for rule, view in (
        ("/sign-in", sign_in),
        ("/second-step", second_step),
        ("/forgot", forgot),
        ("/setup/<token>", setup),
    ):
        area.page(prefix + rule, ANYONE, "GET POST", always_open=True)(view)
    area.page(f"{prefix}/sign-out", area.roles, "POST", always_open=True)(sign_out)
    security.add_to(area, f"{prefix}/security")


def sign_in() -> ResponseReturnValue:
    form = Credentials.posted()
    if form.accepted():
        with form.refusals():
            user = users.find(form.email.data, g.area.roles)
            allowance = _spend_a_try(user, form.email.data)
            if not users.check_password(user, form.password.data) or user is None:
                raise Invalid(_("The e-mail address or the password is wrong."))
            throttle.reset("sign-in to an account", allowance)
            return _after_password(user)
    return render_template("sign_in/sign_in.html", form=form)


def _spend_a_try(user: User | None, email: str) -> str:
    """Count a sign-in try, and return the key of the allowance that it came from.

    A known browser has allowances of its own, which strangers cannot use up.
    """
    if user and (browser := known_browsers.recognise(user)):
        throttle.spend("sign-in to an account", browser)
        throttle.spend("sign-in from an address", f"known to {user.id}")
        return browser
    account = f"{g.area.name} {email}"
    crowds.spend("sign-in from an address")
    throttle.spend("sign-in to an account", account)
    return account


def _after_password(
    user: User, message: str | None = None, to: str | None = None
) -> ResponseReturnValue:
    """Go on after a right password: to the second step if the user has one, or else sign in."""
    if user.customer_id and customers.is_blocked(user.email):
        raise Forbidden(_("This account is blocked. Write to support if that is a mistake."))
    if user.sealed_totp:
        session["second_step"] = logins.start(user, awaits_totp=True)
        return done(message, url_for(".second_step", next=to or _next_path()))
    return _complete_sign_in(user, message, to)


def _complete_sign_in(
    user: User, message: str | None = None, to: str | None = None
) -> ResponseReturnValue:
    visitors.sign_in(user)
    if user.customer_id is None:
        activity.record(user, "signed_in", Phrase("Signed in."))
    return done(message, to or _next_path() or url_for(".account" if user.customer_id else ".home"))


def _next_path() -> str | None:
    """Return the `next` parameter, but only if it is a path on this host."""
    path = request.args.get("next", "")
    return path if re.fullmatch(r"/(?![/\\])[!-\[\]-~]*", path) else None


def second_step() -> ResponseReturnValue:
    token = session.get("second_step", "")
    user = logins.users_of([token], awaiting_totp=True).get(token)
    if user is None or user.role not in g.area.roles:
        return done(None, url_for(".sign_in", next=_next_path()))
    form = SecondStep.posted()
    if form.accepted():
        with form.refusals():
            throttle.spend("second step", known_browsers.recognise(user) or user.id)
            if not (totp.use(user, form.code.data) and logins.end(token)):
                raise security.wrong_code()
            del session["second_step"]
            return _complete_sign_in(user)
    return render_template("sign_in/second_step.html", form=form)


def sign_out() -> ResponseReturnValue:
    visitors.sign_out(visitors.signed_in())
    return done(_("You are signed out."), url_for(".sign_in"))


def forgot() -> ResponseReturnValue:
    return ask_for_a_link(
        _("Forgotten password"), _("We will mail you a link to choose a new one.")
    )


def ask_for_a_link(title: str, lead: str) -> ResponseReturnValue:
    """Serve a form that mails a link for choosing a password."""
    form = Address.posted()
    if form.accepted():
        with form.refusals():
            spend_a_mail(form.email.data)
            users.send_access_link(form.email.data, g.area.roles)
            return render_template("sign_in/sent.html", email=form.email.data)
    return render_template("sign_in/ask.html", form=form, title=title, lead=lead)


def can_give_a_link() -> bool:
    """Return whether a mailed link can reach anyone. A test shop's owner can read unsent mail."""
    return mail_queue.has_server() or not (current_tenant().live or g.area.name == "operator")


def spend_a_mail(email: str) -> None:
    """Count one mail against the rate limits, or refuse if no mail can be sent."""
    if not can_give_a_link():
        raise Conflict(_("No mail can be sent from here at the moment. Ask for help instead."))
    crowds.spend("mail from an address")
    # Each form has its own limit, or a stranger could block a reset by asking for other mail.
    throttle.spend("mail to a mailbox", f"{request.endpoint} {email}")


def setup(token: str) -> ResponseReturnValue:
    # Opening the link uses nothing up: mail scanners open links too.
    link = one_time_links.find(token, g.area.roles, lock=request.method == "POST")
    if link is None:
        text = _("The link was used already, or its time is up. Sign in, or ask for a new one.")
        if request.method == "POST":  # Such as the second click of two.
            return done(text, url_for(".sign_in"))
        return error_page(404, _("This link no longer works"), text)
    form, email, role = Choice.posted(), link.email, link.role
    is_reset = link.purpose == "reset"
    if form.accepted():
        with form.refusals():
            user = users.redeem(link, form.password.data)
            if user.customer_id is None:
                activity.record(user, "password.chosen", Phrase("Chose a password by a link."))
            message = _("Your password is set.")
            if not is_reset:
                return _after_password(user, message)
            # Whoever knew the old password may have made a key, so those are shown first.
            to = url_for(".security") if api_keys.made_by(user) else None
            return _after_password(user, security.with_api_key_notice(user, message), to)
    return render_template("sign_in/setup.html", form=form, email=email, role=role)
