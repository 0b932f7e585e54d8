"""Handles what an agent does to a customer's order without leaving the thread."""

from flask import abort, request
from flask.typing import ResponseReturnValue

from blueprints.console import mail_notices
from blueprints.console.inbox.screen import Correction, Refund, back_to, show, thread_to_act_on, url
from blueprints.pages.answers import refusal_shown_at
from blueprints.pages.areas import SUPPORT, console
from blueprints.pages.visitors import form_event_id, signed_in
from providers.fields import storable
from services.common.i18n import _
from services.orders import order_lookup
from services.support import order_actions, refund_requests


def _url(thread_id: str, order_id: str) -> str:
    if not order_lookup.exists(order_id):
        abort(404)
    return url(".thread", thread_id=thread_to_act_on(thread_id).id)


def _back_with_notice(thread_id: str, message: str, link: str | None) -> ResponseReturnValue:
    return back_to(thread_id, f"{message} {link}" if link else message)


@console.page("/inbox/<thread_id>/orders/<order_id>/resend", SUPPORT, "POST")
def resend_from_thread(thread_id: str, order_id: str) -> ResponseReturnValue:
    with refusal_shown_at(_url(thread_id, order_id)):
        order_actions.resend(form_event_id(), signed_in(), order_id)
    return _back_with_notice(thread_id, *mail_notices.resent(order_id))


@console.page("/inbox/<thread_id>/orders/<order_id>/codes/<int(max=1000):slot>", SUPPORT, "POST")
def replace_from_thread(thread_id: str, order_id: str, slot: int) -> ResponseReturnValue:
    seen = request.form.get("replacements", 0, type=int)
    with refusal_shown_at(_url(thread_id, order_id)):
        order_actions.replace(form_event_id(), signed_in(), order_id, slot, seen)
    return _back_with_notice(thread_id, *mail_notices.replaced(order_id))


@console.page("/inbox/<thread_id>/address", SUPPORT, "POST")
def correct_address(thread_id: str) -> ResponseReturnValue:
    order_id, form = thread_to_act_on(thread_id).order_id or abort(404), Correction.posted()
    if form.accepted():
        with form.refusals():
            order_actions.correct_address(form_event_id(), signed_in(), order_id, form.email.data)
            return _back_with_notice(
                thread_id, *mail_notices.readdressed(order_id, form.email.data)
            )
    return show(thread_id, form)


@console.page("/inbox/<thread_id>/refund", SUPPORT, "POST")
def request_refund(thread_id: str) -> ResponseReturnValue:
    thread, form = thread_to_act_on(thread_id), Refund.posted()
    if form.accepted():
        with form.refusals():
            refund_requests.hand_over(
                form_event_id(),
                signed_in(),
                thread,
                storable(form.order.data or "") or None,
                form.amount.data,
                form.reason.data,
            )
            return back_to(thread_id, _("Finance has the refund. No money has moved yet."))
    return show(thread_id, form)
