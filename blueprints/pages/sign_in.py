"""Signing in and out, and choosing a password by a mailed link: the same in every area."""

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
            if not users.has_password(user, form.password.data) or user is None:
                raise Invalid(_("The e-mail address or the password is wrong."))
            throttle.forgive("sign-in to an account", allowance)
            return _let_in(user)
    return render_template("sign_in/sign_in.html", form=form)


def _spend_a_try(user: User | None, email: str) -> str:
    """Count a try and return whose allowance it was. Strangers share none with a known browser."""
    if user and (browser := known_browsers.recognise(user)):
        throttle.spend("sign-in to an account", browser)
        throttle.spend("sign-in from an address", f"known to {user.id}")
        return browser
    account = f"{g.area.name} {email}"
    crowds.spend("sign-in from an address")
    throttle.spend("sign-in to an account", account)
    return account


def _let_in(user: User, word: str | None = None, to: str | None = None) -> ResponseReturnValue:
    if user.customer_id and customers.is_blocked(user.email):
        raise Forbidden(_("This account is blocked. Write to support if that is a mistake."))
    if user.sealed_totp:
        session["second_step"] = logins.start(user, awaits_totp=True)
        return done(word, url_for(".second_step", next=to or _next()))
    return _welcome(user, word, to)


def _welcome(user: User, word: str | None = None, to: str | None = None) -> ResponseReturnValue:
    visitors.sign_in(user)
    if user.customer_id is None:
        activity.record(user, "signed_in", Phrase("Signed in."))
    return done(word, to or _next() or url_for(".account" if user.customer_id else ".home"))


def _next() -> str | None:
    """Only ever a path on this host."""
    path = request.args.get("next", "")
    return path if re.fullmatch(r"/(?![/\\])[!-\[\]-~]*", path) else None


def second_step() -> ResponseReturnValue:
    token = session.get("second_step", "")
    user = logins.users_of([token], awaiting_totp=True).get(token)
    if user is None or user.role not in g.area.roles:
        return done(None, url_for(".sign_in", next=_next()))
    form = SecondStep.posted()
    if form.accepted():
        with form.refusals():
            throttle.spend("second step", known_browsers.recognise(user) or user.id)
            if not (totp.use(user, form.code.data) and logins.end(token)):
                raise security.wrong_code()
            del session["second_step"]
            return _welcome(user)
    return render_template("sign_in/second_step.html", form=form)


def sign_out() -> ResponseReturnValue:
    visitors.sign_out(visitors.signed_in())
    return done(_("You are signed out."), url_for(".sign_in"))


def forgot() -> ResponseReturnValue:
    return ask_for_a_link(
        _("Forgotten password"), _("We will mail you a link to choose a new one.")
    )


def ask_for_a_link(title: str, lead: str) -> ResponseReturnValue:
    form = Address.posted()
    if form.accepted():
        with form.refusals():
            spend_a_mail(form.email.data)
            users.mail_a_way_in(form.email.data, g.area.roles)
            return render_template("sign_in/sent.html", email=form.email.data)
    return render_template("sign_in/ask.html", form=form, title=title, lead=lead)


def can_give_a_link() -> bool:
    """Tell whether a link can reach anyone. A test shop's owner can read the mail that is kept."""
    return mail_queue.has_server() or not (current_tenant().live or g.area.name == "operator")


def spend_a_mail(email: str) -> None:
    if not can_give_a_link():
        raise Conflict(_("No mail can be sent from here at the moment. Ask for help instead."))
    crowds.spend("mail from an address")
    # Each form has its own, or a stranger's requests for other mail would keep a reset from coming.
    throttle.spend("mail to a mailbox", f"{request.endpoint} {email}")


def setup(token: str) -> ResponseReturnValue:
    # Opening the link uses nothing up: mail scanners open links too.
    ticket = one_time_links.find(token, g.area.roles, lock=request.method == "POST")
    if ticket is None:
        text = _("The link was used already, or its time is up. Sign in, or ask for a new one.")
        if request.method == "POST":  # Such as the second click of two.
            return done(text, url_for(".sign_in"))
        return error_page(404, _("This link no longer works"), text)
    form, email, role = Choice.posted(), ticket.email, ticket.role
    is_reset = ticket.purpose == "reset"
    if form.accepted():
        with form.refusals():
            user = users.redeem(ticket, form.password.data)
            if user.customer_id is None:
                activity.record(user, "password.chosen", Phrase("Chose a password by a link."))
            word = _("Your password is set.")
            if not is_reset:
                return _let_in(user, word)
            # Whoever knew the old password may have made a key, so those are shown first.
            to = url_for(".security") if api_keys.made_by(user) else None
            return _let_in(user, security.with_word_on_keys(user, word), to)
    return render_template("sign_in/setup.html", form=form, email=email, role=role)
