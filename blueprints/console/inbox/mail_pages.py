"""Lets an agent start a thread by mail, and the staff of a test shop play a customer's mail."""

from flask import abort, render_template, url_for
from flask.typing import ResponseReturnValue
from wtforms import SelectField

from blueprints.pages import forms, message_fields
from blueprints.pages.answers import done, not_done
from blueprints.pages.areas import SUPPORT, console
from blueprints.pages.lists import query_arg
from blueprints.pages.message_fields import BODY_MIB, copies_field
from blueprints.pages.visitors import form_event_id, signed_in
from models import Mail
from services.common import formats, shop_settings
from services.common.i18n import _, lazy
from services.connections import mailboxes
from services.drills import sandbox_mail
from services.support import outreach
from tenants.scope import current_tenant


class NewMail(forms.Form):
    email = forms.Email(lazy("To"))
    subject = forms.Line(lazy("Subject"), longest=200)
    text = message_fields.Caption(lazy("Your message"), longest=5000)
    files = message_fields.Files()


class PlayedMail(NewMail):
    email = forms.Email(lazy("From"), default="sample-customer@example.com")
    answering = SelectField(lazy("In reply to"), default="")
    copies = copies_field()


@console.page("/inbox/new", SUPPORT, "GET POST", max_mib=BODY_MIB)
def start_thread() -> ResponseReturnValue:
    form = NewMail.posted(email=query_arg("to"))
    if form.accepted():
        with form.refusals():
            thread_id = outreach.start(
                form_event_id(),
                signed_in(),
                form.email.data,
                form.subject.data,
                form.text.data,
                form.files.data,
            )
            return done(None, url_for(".thread", thread_id=thread_id))
    return render_template("console/inbox/new_mail.html", form=form, mailbox=mailboxes.find())


def _described(mail: Mail) -> str:
    kind = _("Codes") if mail.kind == "codes" else _("Answer")
    return (
        f"{kind} · {mail.recipient} · {formats.moment(mail.created_at, shop_settings.time_zone())}"
    )


@console.page("/inbox/test-mail", SUPPORT, "GET POST", max_mib=BODY_MIB)
def play_mail() -> ResponseReturnValue:
    if current_tenant().live:
        abort(404)
    form, mailbox = PlayedMail.posted(), mailboxes.find()
    ours = {mail.id: _described(mail) for mail in sandbox_mail.answerable()}
    form.answering.choices = {"": _("Nothing: it is a first message")} | ours
    if mailbox and form.accepted():
        with form.refusals():
            verdicts = sandbox_mail.send(
                form_event_id(),
                mailbox,
                form.email.data,
                form.subject.data,
                form.text.data,
                answering=form.answering.data,
                files=form.files.data,
                copies=form.copies.data,
            )
            message = _(
                "The shop's answers to the provider: %(verdicts)s.", verdicts=", ".join(verdicts)
            )
            has_come = {"accepted", "duplicate"}.issuperset(verdicts)
            return (done if has_come else not_done)(message, url_for(".inbox"))
    return render_template("console/inbox/play_mail.html", form=form, mailbox=mailbox)
