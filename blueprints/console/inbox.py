"""What buyers wrote, and the orders that need a person."""

from flask import render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import SUPPORT, console
from blueprints.pages.lists import asked, one, paged
from blueprints.pages.visitors import form_event_id, signed_in
from models import Line, Thread
from providers.fields import storable
from services import activity, mail_sending, support
from services import inbox as threads
from services.phrases import Phrase
from services.words import _, lazy

_LISTED = """
    SELECT t.id, t.contact, t.order_id, t.last_line_at, l.text, l.phrase FROM threads t, LATERAL (
        SELECT text, phrase FROM lines WHERE thread_id = t.id ORDER BY seq DESC LIMIT 1
    ) l WHERE t.status = :status ORDER BY t.last_line_at
"""


class Answer(forms.Form):
    text = forms.Text(lazy("Your answer"), longest=5000)


@console.page("/inbox", SUPPORT)
def inbox() -> str:
    """The longest wait is on top."""
    if asked("status") == "resolved":
        return render_template(
            "console/inbox.html", page=paged(f"{_LISTED} DESC", status="resolved"), is_queue=False
        )
    return render_template("console/inbox.html", page=paged(_LISTED, status="open"), is_queue=True)


@console.page("/inbox/<thread_id>", SUPPORT, "GET POST")
def thread(thread_id: str) -> ResponseReturnValue:
    it, form = one(select(Thread).filter_by(id=thread_id)), Answer.posted()
    if form.accepted():
        with form.refusals():
            seen = storable(request.form.get("seen", ""))
            support.answer(form_event_id(), signed_in(), it, form.text.data, seen)
            return done(None, url_for(".thread", thread_id=thread_id))
    lines = select(Line).filter_by(thread_id=it.id).order_by(Line.seq.desc())
    return render_template(
        "console/thread.html",
        thread=it,
        page=paged(lines),
        form=form,
        sends_mail=mail_sending.has_server(),
    )


@console.page("/inbox/<thread_id>/resolve", SUPPORT, "POST")
def resolve_thread(thread_id: str) -> ResponseReturnValue:
    it = one(select(Thread).filter_by(id=thread_id).with_for_update(key_share=True))
    if it.status == "open":
        threads.resolve(it.id)
        what = Phrase("Resolved the thread of %(contact)s.", contact=it.contact)
        activity.record(signed_in(), "thread.resolved", what, it.order_id or it.id)
    return done(_("The thread is resolved."), url_for(".inbox"))
