"""Serves the pages on which a customer starts a top-up and sees its result."""

from collections.abc import Collection
from typing import Any

from flask import abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import RadioField

from blueprints.pages import forms, polling, visitors
from blueprints.pages.answers import allow_external_redirect, done
from blueprints.pages.areas import CUSTOMER, storefront
from blueprints.storefront import buyers, paying, typed
from services.checkout import top_up_status, top_ups
from services.common import parsing, throttle
from services.common.i18n import lazy
from services.common.refusals import ProviderFailed
from services.connections import buyer_details, connection_store
from services.events import incidents
from services.events.outcome import Wallet
from services.finance import transfers
from services.ledger import transfer_references
from services.orders import pay_pages
from services.orders.order_status import has_pay_page, payment_name
from services.provider_calls import payment_polling
from tenants.scope import current_tenant


class NewTopUp(paying.PayingForm):
    amount = forms.Money(lazy("Amount"), payable=True)
    pay_with = RadioField(lazy("Pay with"))


def _last_typed(ways: Collection[str]) -> dict[str, Any]:
    """Return the form's starting values, so that Back from a pay page loses nothing."""
    values = typed.recalled()
    if values.get("pay_with") not in ways:
        values["pay_with"] = next(iter(ways), None)
    try:
        values["amount"] = parsing.parse_amount(values.get("amount", ""), current_tenant().currency)
    except ValueError:
        values["amount"] = None
    return values


@storefront.page("/account/top-up", CUSTOMER, "GET POST")
def new_top_up() -> ResponseReturnValue:
    ways, wallet = (
        {connection.name: connection for connection in connection_store.on_offer()},
        buyers.own_wallet(),
    )
    form = NewTopUp.posted(data=_last_typed(ways))
    form.pay_with.choices = {name: payment_name(connection) for name, connection in ways.items()}
    form.offer(ways.values())
    if request.method == "POST":
        typed.keep_posted()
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
                    form.details() | paying.request_details(),
                )
            except ProviderFailed as error:
                incidents.report(
                    "checkout_failed", str(error), event_id=None, connection=form.pay_with.data
                )
                form.refuse(paying.not_opened_message())
            else:
                page = top_ups.pay_page_of(top_up_id)
                return done(None, page or url_for(".top_up", top_up_id=top_up_id))
    allow_external_redirect()
    accounts = transfers.accounts()
    return render_template(
        "storefront/new_top_up.html",
        form=form,
        accounts=accounts,
        reference=transfer_references.get_or_create(wallet.id) if accounts else None,
    )


@storefront.page("/account/top-ups/<top_up_id>", CUSTOMER, always_open=True)
def top_up(top_up_id: str) -> ResponseReturnValue:
    requested = top_ups.find(top_up_id, customer_id=buyers.own_wallet().id) or abort(404)
    if not polling.is_a_poll():
        payment_polling.ask_soon(requested.id)
    progress, is_closed = top_up_status.summary_of(requested), pay_pages.is_closed(requested.id)
    state = polling.unless_seen(
        f"{progress.status}-{progress.received}-{progress.gone_back}-{is_closed}"
    )
    connection, recalled = connection_store.get(requested.connection), typed.recalled()
    details = {name: recalled.get(name, "") for name in buyer_details.required_by(connection)}
    allow_external_redirect()
    return render_template(
        "storefront/top_up.html",
        top_up=requested,
        progress=progress,
        is_closed=is_closed,
        connection=connection,
        state=state,
        has_pay_page=has_pay_page(connection),
        same_again={
            "amount": forms.amount_as_typed(requested.amount),
            "pay_with": requested.connection,
            **details,
        },
    )
