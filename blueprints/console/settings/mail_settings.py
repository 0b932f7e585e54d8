"""Edits the sender and the server of the shop's mail, and sends a test mail."""

from flask import g, render_template, url_for
from flask.typing import ResponseReturnValue
from wtforms import SelectField

from blueprints.pages import forms
from blueprints.pages.answers import done, not_done
from blueprints.pages.areas import OWNER, console
from blueprints.pages.visitors import signed_in
from providers.smtp import SmtpServer
from services.common import private_addresses, throttle
from services.common.i18n import _, lazy
from services.common.phrases import Phrase
from services.common.refusals import Invalid
from services.events import activity, mail_queue
from services.mail import mail_sending, own_server
from settings import current_settings

_USUAL_PORTS = {"starttls": 587, "tls": 465, "none": 25}


class Sender(forms.Form):
    sender_name = forms.Line(
        lazy("Sender's name"),
        required=False,
        longest=100,
        hint=lazy("Without one, the shop's name."),
    )
    sender_address = forms.Email(
        lazy("Sender's address"),
        required=False,
        hint=lazy("It needs your own mail server, or a domain that you have verified."),
    )
    host = forms.Matching(
        lazy("SMTP host"),
        r"[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63})*",
        lazy("Write only the host's name, like smtp.example.com."),
        required=False,
    )
    port = forms.Count(lazy("Port"), 1, 65535, required=False)
    security = SelectField(
        lazy("Encryption"),
        choices=lambda: {"starttls": "STARTTLS", "tls": "TLS", "none": _("None")},
        default="starttls",
    )
    username = forms.Line(lazy("User name"), required=False, render_kw={"autocomplete": "off"})
    password = forms.Secret(
        lazy("Password"),
        required=False,
        hint=lazy("Leave it empty to keep the stored one."),
        render_kw={"autocomplete": "new-password"},
    )

    def server(self, stored: SmtpServer | None) -> SmtpServer | None:
        """Return the SMTP server that was entered. Only an unchanged one keeps its password."""
        if not self.host.data:
            return None
        private_addresses.refuse_if_plainly_private(f"//{self.host.data}", "host")
        new = SmtpServer(
            host=self.host.data.lower(),
            port=self.port.data or _USUAL_PORTS[self.security.data],
            security=self.security.data,
            username=self.username.data,
            password=self.password.data,
        )
        if new.username and not new.password:
            # Otherwise whoever may edit the host could have the stored password sent to themselves.
            if stored is None or stored != new.model_copy(update={"password": stored.password}):
                raise Invalid(
                    _("Type the password: a new server or user name needs it again."),
                    field="password",
                )
            return stored
        return new


@console.page("/settings/mail", OWNER, "GET POST")
def mail_settings() -> ResponseReturnValue:
    stored = own_server.current()
    form = Sender.posted(obj=g.shop, data=stored.model_dump(exclude={"password"}) if stored else {})
    if form.accepted():
        with form.refusals():
            own_server.change(form.server(stored))
            g.shop.sender_name, g.shop.sender_address = (
                form.sender_name.data,
                form.sender_address.data,
            )
            if g.shop.sender_address not in (None, mail_sending.sender(g.shop)):
                raise Invalid(
                    _("Add your own mail server, or verify this address's domain first."),
                    field="sender_address",
                )
            mail_sending.retry_now()
            activity.record(signed_in(), "settings.mail", Phrase("Changed the mail settings."))
            return done(_("Saved."), url_for(".mail_settings"))
    return render_template(
        "console/settings/mail.html",
        form=form,
        sender=mail_sending.sender(g.shop),
        own_server=stored,
        has_shared_server=bool(current_settings().smtp_url),
    )


@console.page("/settings/mail/test", OWNER, "POST")
def test_mail() -> ResponseReturnValue:
    throttle.spend("mail from an address", signed_in().id)
    mail_queue.queue("test", signed_in().email)
    if not mail_queue.has_server():
        return not_done(_("No mail server is set, so nothing was mailed."), url_for(".mailbox"))
    return done(
        _("A test mail is queued. Reload this page to see how it went."), url_for(".mailbox")
    )
