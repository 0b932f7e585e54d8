"""Serves the sandbox's test phone to the staff of a test shop."""

from collections import Counter

from flask import abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import SelectField

from blueprints.console.sms.fields import PhoneNumber
from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import STAFF, console
from blueprints.pages.lists import query_arg
from blueprints.pages.message_fields import copies_field
from blueprints.pages.polling import unless_seen
from blueprints.pages.visitors import form_event_id
from services.common.i18n import _, lazy
from services.drills import sandbox, sandbox_phone
from tenants.scope import current_tenant


class Sim(forms.Form):
    number = PhoneNumber(lazy("This phone's number"), default=sandbox_phone.FIRST_NUMBER)


class Typing(forms.Form):
    text = forms.Text(lazy("Message"), longest=1600)
    copies = copies_field()


class Sms(Typing):
    to = SelectField(lazy("To"))


def describe_verdicts(verdicts: list[str]) -> str:
    counted = ", ".join(f"{count} × {verdict}" for verdict, count in Counter(verdicts).items())
    return _("The shop's answers to the provider: %(verdicts)s.", verdicts=counted)


@console.page("/sms/handset", STAFF, "GET POST")
def sms_test_phone() -> ResponseReturnValue:
    if current_tenant().live:
        abort(404)
    sim = Sim(request.args if "number" in request.args else None)
    number = sim.number.data if sim.validate() else None
    messages = sandbox_phone.messages(number) if number else []
    state = unless_seen(f"{messages[0].id}.{len(messages)}" if messages else "empty")

    reachable = sandbox_phone.reachable_numbers()
    parties = (
        message.sender if message.direction == "out" else message.recipient for message in messages
    )
    form = Sms.posted(
        to=query_arg("to") or next((party for party in parties if party in reachable), None)
    )
    support = _("Support")
    form.to.choices = {party: f"{party} · {who or support}" for party, who in reachable.items()}
    if number and form.accepted():
        with form.refusals():
            to, text = form.to.data, form.text.data
            verdicts = sandbox.send_sms(form_event_id(), number, to, text, form.copies.data)
            notice = describe_verdicts(verdicts) if verdicts != ["accepted"] else None
            return done(notice, url_for(".sms_test_phone", number=number, to=to))
    return render_template(
        "console/sms/test_phone.html",
        sim=sim,
        form=form,
        number=number,
        messages=messages,
        state=state,
        suggested=sandbox_phone.recent_recipients(),
    )
