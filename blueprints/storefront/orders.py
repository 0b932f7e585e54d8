"""Serves a buyer's order page, with its status, codes and refunds, and the page's actions."""

from flask import Response, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue

from blueprints import code_pages
from blueprints.attachments import sent
from blueprints.files import spreadsheet
from blueprints.pages import crowds, forms, message_fields, polling, visitors
from blueprints.pages.answers import (
    allow_external_redirect,
    done,
    download,
    refusal_shown_at,
)
from blueprints.pages.areas import ANYONE, storefront
from blueprints.storefront import buyers, resuming
from services.catalogue import groups
from services.checkout import ordering
from services.common.i18n import _, lazy
from services.events import mail_queue
from services.fulfilment import line_progress
from services.inbox import attachments
from services.orders import code_downloads, deliveries, order_links, order_status
from services.orders.order_status import OrderSummary
from services.payments import refund_lookup
from services.provider_calls import payment_polling
from services.support import messaging


class Question(forms.Form):
    text = forms.Text(lazy("Your message"), longest=5000)
    files = message_fields.Files()


def _url(order_id: str) -> str:
    return url_for(".order", order_id=order_id)


def _slots(summary: OrderSummary) -> list[deliveries.Slot]:
    return deliveries.slots_of(summary.order.id) if summary.has_codes else []


@storefront.page("/orders/<order_id>", ANYONE, always_open=True)
def order(order_id: str, question: Question | None = None) -> ResponseReturnValue:
    state = buyers.state_of_own_order(order_id)
    digest = polling.unless_seen(state.digest)
    summary = order_status.summary_of(order_id) or abort(404)
    if slots := _slots(summary):
        code_pages.record_view([order_id], "page")
    live = {
        "summary": summary,
        "state": digest,
        "refunds": refund_lookup.shown_to_buyer(order_id) if state.has_refunds else [],
        "slots": slots,
        "groups": groups.of_order(order_id) if slots and state.has_groups else [],
        "undeliverable": line_progress.undeliverable(summary.lines),
        "is_mailed": state.codes_are_mailed,
        "came_in_another_currency": state.came_in_another_currency,
    }
    if polling.is_a_poll():
        return render_template("storefront/order_live.html", **live)
    if not summary.has_word_from_its_provider:
        payment_polling.ask_soon(order_id)
    allow_external_redirect()
    conversation = messaging.conversation(order_id) if state.has_conversation else []
    return render_template(
        "storefront/order.html",
        **live,
        link_to_keep=None if mail_queue.has_server() else buyers.link_to(state.links),
        conversation=conversation,
        files=attachments.of_events(line.event_id for line in conversation),
        question=question or Question(),
    )


def _downloaded_slots(order_id: str) -> list[deliveries.Slot]:
    slots = _slots(buyers.own_order(order_id)) or abort(404)
    code_pages.record_view([order_id], "file")
    return slots


@storefront.page("/orders/<order_id>/codes.txt", ANYONE, always_open=True)
def download_codes(order_id: str) -> Response:
    text = code_downloads.as_text(_downloaded_slots(order_id))
    return download(text, f"{order_links.number(order_id)}.txt", "text/plain")


@storefront.page("/orders/<order_id>/codes.xlsx", ANYONE, always_open=True)
def download_sheet(order_id: str) -> Response:
    table = code_downloads.as_table(order_links.number(order_id), _downloaded_slots(order_id))
    return spreadsheet(table, "xlsx")


@storefront.page("/orders/<order_id>/pay", ANYONE, "POST")
def pay_order(order_id: str) -> ResponseReturnValue:
    buyers.own_order(order_id)
    crowds.spend_a_checkout()
    return resuming.go_and_pay(order_id)


@storefront.page("/orders/<order_id>/another-way", ANYONE, "POST")
def pay_another_way(order_id: str) -> ResponseReturnValue:
    """Cancel the order and put its goods back in the cart, since an order has one provider."""
    summary = buyers.own_order(order_id)
    if not summary.can_be_ordered_anew:
        return done(None, _url(order_id))
    return resuming.order_anew(summary, another_way=request.args.get("way") == "other")


@storefront.page("/orders/<order_id>/cancel", ANYONE, "POST", always_open=True)
def cancel_order(order_id: str) -> ResponseReturnValue:
    buyers.own_order(order_id)
    with refusal_shown_at(_url(order_id)):
        ordering.cancel(visitors.form_event_id(), order_id)
    return done(None, _url(order_id))


@storefront.page("/orders/<order_id>/attachments/<attachment_id>", ANYONE, always_open=True)
def order_attachment(order_id: str, attachment_id: str) -> Response:
    """Send a file of one of the lines that the order's page shows."""
    buyers.own_order(order_id)
    shown = {line.event_id for line in messaging.conversation(order_id)}
    attachment = attachments.find(attachment_id)
    return sent(attachment if attachment and attachment.event_id in shown else None)


@storefront.page(
    "/orders/<order_id>/support", ANYONE, "POST", max_mib=message_fields.BODY_MIB, always_open=True
)
def ask_about_order(order_id: str) -> ResponseReturnValue:
    buyer, form = buyers.own_order(order_id).customer, Question.posted()
    if form.accepted():
        with form.refusals():
            if form.files.data:
                crowds.spend_an_upload()
            if messaging.write(
                visitors.form_event_id(),
                buyer.email,
                form.text.data,
                customer_id=buyer.id,
                order_id=order_id,
                files=form.files.data,
            ):
                crowds.spend("support")
            thanks = (
                _("Thank you. We will answer at %(email)s.", email=buyer.email)
                if mail_queue.has_server()
                else _("Thank you. We will answer on this page.")
            )
            return done(thanks, _url(order_id))
    return order(order_id, form)
