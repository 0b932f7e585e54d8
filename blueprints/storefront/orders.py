"""A buyer's order: waiting for the provider's word, the codes, and finding it again."""

from typing import Literal

from flask import Response, abort, redirect, render_template, session, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from blueprints import showings
from blueprints.pages import forms, polling, sign_in, visitors
from blueprints.pages.answers import (
    done,
    download,
    lets_forms_leave,
    not_done,
    refusal_shown_at,
    said,
)
from blueprints.pages.areas import ANYONE, CUSTOMER, storefront
from blueprints.storefront import buyers, paying
from models import Customer, Mail, Order, Refund, db
from services import (
    checkouts,
    deliveries,
    incidents,
    mail,
    mail_sending,
    order_links,
    ordering,
    payment_polling,
    refunds,
    support,
    throttle,
)
from services.refusals import NotFound, OutOfStock, ProviderFailed
from services.words import _, lazy


class Question(forms.Form):
    text = forms.Text(lazy("Your message"), longest=5000)


def _url(order_id: str) -> str:
    return url_for(".order", order_id=order_id)


def _shown_slots(order_id: str, way: Literal["page", "file"]) -> list[deliveries.Slot]:
    showings.note([order_id], way)
    return deliveries.slots_of(order_id)


@storefront.page("/orders/<order_id>", ANYONE, always_open=True)
def order(order_id: str, question: Question | None = None) -> ResponseReturnValue:
    story = buyers.own_order(order_id)
    if not polling.is_a_poll():
        payment_polling.ask_soon(order_id)
    # One that the provider never took on is not the buyer's concern.
    is_told = (Refund.status != "failed") | Refund.provider_id.is_not(None)
    told = db.session.scalars(refunds.of(order_id).where(is_told)).all()
    seen = [story.stage, story.order.paid, story.order.in_review, *(it.status for it in told)]
    state = polling.unless_seen("-".join(map(str, seen)))
    lets_forms_leave()
    newest_mail = (
        select(Mail.status)
        .filter_by(order_id=order_id, kind="codes")
        .order_by(Mail.seq.desc())
        .limit(1)
    )
    return render_template(
        "storefront/order.html",
        story=story,
        state=state,
        refunds=told,
        slots=_shown_slots(order_id, "page") if story.stage == "delivered" else [],
        is_mailed=db.session.scalar(newest_mail) in ("pending", "sent")
        and mail_sending.has_server(),
        conversation=support.conversation(order_id),
        question=question or Question(),
    )


@storefront.page("/orders/<order_id>/open/<key>", ANYONE, always_open=True)
def open_order(order_id: str, key: str) -> ResponseReturnValue:
    """The mailed link. Its key does not stay in the address bar."""
    links = order_links.of(order_id)
    if links and links.needs_sign_in and links.accepts(key):
        return redirect(url_for(".account_order", order_id=order_id))
    if links and links.accepts(key):
        buyers.remember_order(order_id, key)
    try:
        buyers.own_order(order_id)
    except NotFound:
        return render_template("storefront/ended_link.html", order_id=order_id), 404
    return redirect(_url(order_id))


@storefront.page("/account/orders/<order_id>", CUSTOMER, always_open=True)
def account_order(order_id: str) -> ResponseReturnValue:
    """Lead to an account's order, by way of the sign-in page if need be."""
    buyers.own_order(order_id)
    return redirect(_url(order_id))


@storefront.page("/orders/<order_id>/codes.txt", ANYONE, always_open=True)
def download_codes(order_id: str) -> Response:
    if buyers.own_order(order_id).stage != "delivered":
        abort(404)
    text = "".join(f"{slot.code}\r\n" for slot in _shown_slots(order_id, "file"))
    return download(text, f"{order_links.number(order_id)}.txt", "text/plain")


@storefront.page("/orders/<order_id>/pay", ANYONE, "POST")
def pay_order(order_id: str) -> ResponseReturnValue:
    buyers.own_order(order_id)
    throttle.spend("checkout", visitors.network())
    return go_and_pay(order_id)


def go_and_pay(order_id: str) -> ResponseReturnValue:
    """To the provider's page, if the order has or can get one."""
    try:
        back = buyers.this_shop_url() + _url(order_id)
        page = checkouts.open_page(order_id, back, paying.from_the_request())
    except ProviderFailed as error:
        # What the provider said may name the shop's account: it is for staff.
        incidents.report_failed_checkout(order_id, str(error))
        return not_done(paying.not_opened(), _url(order_id))
    except OutOfStock as refusal:
        db.session.rollback()
        return not_done(said(refusal), _url(order_id))
    return done(None, page or _url(order_id))


@storefront.page("/orders/<order_id>/another-way", ANYONE, "POST")
def pay_another_way(order_id: str) -> ResponseReturnValue:
    """An order belongs to one provider, so it is given up and its goods go back to the cart."""
    story = buyers.own_order(order_id)
    if not story.can_be_ordered_anew:
        return done(None, _url(order_id))
    if story.stage == "unpaid":
        with refusal_shown_at(_url(order_id)):
            ordering.cancel(visitors.form_event_id(), order_id)
    goods = {line.sku: line.quantity for line in story.lines}
    others = [it for it in buyers.cart().items() if it[0] not in goods]
    buyers.keep_cart(dict([*goods.items(), *others][: buyers.MAX_CART_LINES]))
    if story.coupon:
        session["coupon"] = story.coupon.code
    return done(None, url_for(".cart", instead_of=order_id))


@storefront.page("/orders/<order_id>/cancel", ANYONE, "POST", always_open=True)
def cancel_order(order_id: str) -> ResponseReturnValue:
    buyers.own_order(order_id)
    with refusal_shown_at(_url(order_id)):
        ordering.cancel(visitors.form_event_id(), order_id)
    return done(None, _url(order_id))


@storefront.page("/orders/<order_id>/support", ANYONE, "POST", always_open=True)
def ask_about_order(order_id: str) -> ResponseReturnValue:
    buyer, form = buyers.own_order(order_id).customer, Question.posted()
    if form.accepted():
        with form.refusals():
            event_id = visitors.form_event_id()
            if support.write(
                event_id, buyer.email, form.text.data, customer_id=buyer.id, order_id=order_id
            ):
                throttle.spend("support", visitors.network())
            return done(
                _("Thank you. We will answer at %(email)s.", email=buyer.email), _url(order_id)
            )
    return order(order_id, form)


@storefront.page("/find-order", ANYONE, "GET POST", always_open=True)
def find_order() -> ResponseReturnValue:
    form = sign_in.Address.posted()
    if form.accepted():
        with form.refusals():
            email = form.email.data
            sign_in.spend_a_mail(email)
            if db.session.scalar(
                select(Order.id).join(Customer).where(Customer.email == email).limit(1)
            ):
                mail.queue("orders", email)
            return render_template("sign_in/sent.html", email=email)
    lead = _("Give the address that you ordered with, and we will mail you links to your orders.")
    return render_template("sign_in/ask.html", form=form, title=_("Find my order"), lead=lead)
