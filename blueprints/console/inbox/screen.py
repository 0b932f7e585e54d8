"""Renders the inbox's one screen, both as a page and as the answer to a poll."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import wtforms
from flask import abort, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints.pages import forms, message_fields, polling
from blueprints.pages.answers import as_sentence, done
from blueprints.pages.lists import MAX_PAGE, page_number, paged, query_arg
from blueprints.pages.visitors import signed_in
from models import Thread
from providers.fields import storable
from services.channels import channel_registry, whatsapp_chats
from services.common import formats
from services.common.i18n import _, lazy
from services.events import event_store, mail_queue
from services.inbox import canned_replies, thread_lists, thread_lookup, thread_reads
from services.inbox.thread_lists import View
from services.orders import order_links
from services.support import (
    conversations,
    inbox_report,
    inbox_state,
    messaging,
    related,
    thread_search,
    triage,
)

THREADS_LISTED = 30


class Answer(forms.Form):
    text = message_fields.Caption(lazy("Your answer"), longest=5000)
    files = message_fields.Files()

    def validate_text(self, field: wtforms.Field) -> None:
        if canned_replies.ORDER_GAP in (field.data or ""):
            raise wtforms.ValidationError(_("Write the order's number in the place of {order}."))


class Note(forms.Form):
    note = forms.Text(lazy("Private note"), longest=5000)


class Tag(forms.Form):
    tag = forms.Line(lazy("Add a tag"), longest=30)


class Link(forms.Form):
    email = forms.Email(lazy("The customer's e-mail"))


class Correction(forms.Form):
    email = forms.Email(lazy("The address that was meant"))


class Refund(forms.Form):
    order = wtforms.SelectField(lazy("Refund of"), validate_choice=False)
    amount = forms.Money(lazy("Amount"), payable=True)
    reason = forms.Line(lazy("Reason"), longest=500)


_FORMS = (Answer, Note, Tag, Link, Correction, Refund)


def _any_thread_at(thread_id: str) -> Thread:
    return thread_lookup.find(thread_id) or abort(404)


def thread_to_act_on(thread_id: str) -> Thread:
    """Return a thread to act on. Refuse one on a customer's own number, which is read-only."""
    thread = _any_thread_at(thread_id)
    triage.refuse_if_customer_owned(thread)
    return thread


def posted(name: str) -> str:
    return storable(request.form.get(name, ""))


def _view() -> View:
    return View.parse(query_arg("who"), query_arg("status"), query_arg("tag"), query_arg("q"))


def url(endpoint: str, **values: Any) -> str:
    """Return an inbox address that keeps the list which the agent is working through."""
    usual = asdict(View())
    wanted = asdict(_view()) | {"page": request.args.get("page", type=int)} | values
    unusual: dict[str, Any] = {
        name: value for name, value in wanted.items() if value != usual.get(name)
    }
    return url_for(endpoint, **unusual)


def back_to(thread_id: str, message: str | None = None) -> ResponseReturnValue:
    return done(message, url(".thread", thread_id=thread_id))


def _pages_back() -> int:
    return min(max(request.args.get("back", 0, type=int), 0), MAX_PAGE)


def _state(reader: str, thread_id: str | None) -> str:
    """Return a digest of all that a poll looks out for.

    It includes the minute, so that waiting times and the third pane are refreshed.
    """
    first = (page_number() - 1) * THREADS_LISTED
    rows = range(first, first + THREADS_LISTED + 1)
    shown = inbox_state.digest(reader, _view(), rows, thread_id, _pages_back())
    return event_store.digest([f"{datetime.now(UTC):%H:%M}", query_arg("begun"), shown])


def is_unchanged(reader: str, thread_id: str | None = None) -> bool:
    """Tell whether a poll has seen the inbox as it is now."""
    return request.args.get("seen") == _state(reader, thread_id)


def show(thread_id: str | None = None, refused: forms.Form | None = None) -> ResponseReturnValue:
    """Render the inbox. A poll gets only the parts that can change, or nothing if none has."""
    # The state is read first, so that what changes during the rest is news to the next poll.
    state = _state(signed_in().email, thread_id)
    polling.unless_seen(state)
    merged = (thread_lookup.merged_with(thread_id) or abort(404)) if thread_id else []
    thread = next((thread for thread in merged if thread.id == thread_id), None)
    is_poll = request.method == "GET" and polling.is_a_poll()
    view, now, overdue_before = _view(), datetime.now(UTC), inbox_report.overdue_before()
    moving = _first_pane(view) | (_second_pane(thread, merged) if thread else {})

    if view.q and not is_poll:
        moving |= _search_results(view)
    return render_template(
        "console/inbox/live.html" if is_poll else "console/inbox/inbox.html",
        **moving,
        **(_forms_and_details(thread, merged, moving["conversation"], refused) if thread else {}),
        counts=thread_lists.counts(signed_in().email),
        is_overdue=lambda since: bool(since and overdue_before and since < overdue_before),
        thread=thread,
        view=view,
        state=state,
        url=url,
        tags_in_use=triage.tags_in_use(),
        most_counted=thread_lists.COUNTED_UP_TO,
        since=lambda then: formats.duration(now - then),
    )


def _first_pane(view: View) -> dict[str, Any]:
    """Return the list of threads, leaving a search out so that polls skip it."""
    me = signed_in().email
    page = None if view.q else paged(view.sql, THREADS_LISTED, me=me, tag=view.tag)
    return {"page": page}


def _search_results(view: View) -> dict[str, Any]:
    found = thread_search.find(view.q)
    page = paged(thread_lists.FOUND, THREADS_LISTED, found=found.threads, me=signed_in().email)
    return {"found": found, "page": page}


def _second_pane(thread: Thread, merged: Sequence[Thread]) -> dict[str, Any]:
    back, main = _pages_back(), merged[0]
    begun_at = query_arg("begun")
    return {
        "back": back,
        "main": main,
        "chat": whatsapp_chats.of(thread),
        "merged": {each.id: each for each in merged},
        "unread": thread_reads.unread(signed_in().email, main.id),
        "conversation": conversations.load(thread, back),
        "tags": triage.tags_of(main),
        "colleague": messaging.colleague_since(signed_in(), thread, begun_at) if begun_at else None,
    }


def _forms_and_details(
    thread: Thread,
    merged: Sequence[Thread],
    conversation: conversations.Conversation,
    refused: forms.Form | None,
) -> dict[str, Any]:
    """Return the forms and the customer's details for an open thread."""
    wallet = conversations.wallet_of(thread)
    if not thread.is_for_agents:
        return {"owner": wallet, "obstacle": None}
    blank: dict[str, Any] = {
        form_class.__name__.lower(): refused if isinstance(refused, form_class) else form_class()
        for form_class in _FORMS
    }
    named, email = (
        related.named_orders(thread, conversation),
        conversations.email_of(thread, wallet),
    )
    person = conversations.person(
        thread, wallet, [order.id for order in named if order.email == email]
    )
    order_ids = [order.id for order in person.orders] if person else []
    if person:
        blank["refund"].order.choices = [
            *(
                (order.id, _("Order %(number)s", number=order_links.number(order.id)))
                for order in person.orders
            ),
            ("", _("What is in the wallet")),
        ]
    obstacle = channel_registry.of(thread).obstacle(thread)
    return {
        "forms": blank,
        "person": person,
        "named": named,
        "others": related.other_threads(merged, email, order_ids),
        "writing": _box_in_use(refused),
        "notes_seen": messaging.count_notes(thread),
        "agents": triage.agents(),
        "snoozes": triage.snoozes(),
        "replies": _filled_replies([thread, *merged], named, person),
        "takes_files": channel_registry.of(thread).takes_files,
        "sends_mail": mail_queue.has_server(),
        "obstacle": obstacle and as_sentence(obstacle),
    }


def _filled_replies(
    threads: Sequence[Thread], named: conversations.Rows, person: conversations.Person | None
) -> list[tuple[str, str]]:
    """Return each canned reply's title and its text for this person.

    The order is the thread's own, or the one last named, or else the person's only one.
    """
    replies = canned_replies.listed()
    only = person.orders if person and len(person.orders) == 1 else ()
    order_ids = [*(thread.order_id for thread in threads), *(row.id for row in (*named, *only))]
    order = next((order_links.number(order_id) for order_id in order_ids if order_id), None)
    name = conversations.name_of(person) if person and replies else None
    return [
        (reply.title, canned_replies.filled(reply.text, name=name, order=order))
        for reply in replies
    ]


def _box_in_use(refused: forms.Form | None) -> str:
    """Name the box that was just sent from. It keeps the focus, so that typing can go on."""
    return type(refused).__name__.lower() if refused and refused.errors else query_arg("writing")
