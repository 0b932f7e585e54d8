from flask import render_template, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from wtforms import RadioField

from blueprints.pages import forms, polling, visitors
from blueprints.pages.answers import done, lets_forms_leave
from blueprints.pages.areas import CUSTOMER, storefront
from blueprints.pages.lists import one
from blueprints.storefront import buyers, paying
from models import Payment, TopUp, db
from services import (
    connections,
    incidents,
    payment_polling,
    reviews,
    throttle,
    top_ups,
    transfer_references,
    transfers,
)
from services.order_stories import has_pay_page, payment_name
from services.outcome import Wallet
from services.refusals import ProviderFailed
from services.words import lazy


class NewTopUp(paying.PayingForm):
    amount = forms.Money(lazy("Amount"), payable=True)
    pay_with = RadioField(lazy("Pay with"))


@storefront.page("/account/top-up", CUSTOMER, "GET POST")
def new_top_up() -> ResponseReturnValue:
    ways, wallet = {it.name: it for it in connections.on_offer()}, buyers.own_wallet()
    form = NewTopUp.posted(pay_with=next(iter(ways), None))
    form.pay_with.choices = {name: payment_name(it) for name, it in ways.items()}
    form.offer(ways.values())
    if form.accepted():
        with form.refusals():
            throttle.spend("checkout", wallet.id)
            try:
                top_up_id = top_ups.start(
                    visitors.form_event_id(),
                    Wallet(wallet.id, wallet.email),
                    form.amount.data,
                    ways[form.pay_with.data],
                    buyers.this_shop_url(),
                    form.details() | paying.from_the_request(),
                )
            except ProviderFailed as error:
                incidents.report(
                    "checkout_failed", str(error), event_id=None, connection=form.pay_with.data
                )
                form.refuse(paying.not_opened())
            else:
                page = db.session.scalar(select(TopUp.url).filter_by(id=top_up_id))
                return done(None, page or url_for(".top_up", top_up_id=top_up_id))
    lets_forms_leave()
    accounts = transfers.accounts()
    return render_template(
        "storefront/new_top_up.html",
        form=form,
        accounts=accounts,
        reference=transfer_references.of(wallet.id) if accounts else None,
    )


@storefront.page("/account/top-ups/<top_up_id>", CUSTOMER, always_open=True)
def top_up(top_up_id: str) -> ResponseReturnValue:
    wish = one(select(TopUp).filter_by(id=top_up_id, customer_id=buyers.own_wallet().id))
    if not polling.is_a_poll():
        payment_polling.ask_soon(wish.id)
    payments = select(Payment).filter_by(top_up_id=wish.id)
    payment = db.session.scalar(
        payments.order_by(Payment.amount.desc(), Payment.seq.desc()).limit(1)
    )
    status = payment and ("in_review" if reviews.holds_up(payment.id) else payment.status)
    state = polling.unless_seen(str(status) if payment else "unpaid")
    connection = connections.get(wish.connection)
    return render_template(
        "storefront/top_up.html",
        wish=wish,
        payment=payment,
        status=status,
        connection=connection,
        state=state,
        has_pay_page=has_pay_page(connection),
    )
