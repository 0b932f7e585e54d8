"""Lists the bank transfers that were credited, and confirms a new one."""

from flask import flash, render_template, url_for
from flask.typing import ResponseReturnValue

from blueprints.console.look_alike_forms import LookAlikeForm
from blueprints.pages import forms
from blueprints.pages.answers import done
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.lists import paged, query_arg
from blueprints.pages.visitors import signed_in
from services.common import formats
from services.common.i18n import _, lazy
from services.finance import look_alikes, payment_lists
from services.finance import transfers as service
from services.ledger import transfer_references


class BankReference(forms.Line):
    def parse(self, text: str) -> str:
        try:
            return service.bank_reference(text)
        except ValueError as error:
            raise ValueError(f"“{text}” {error}.") from None


class TransferForm(LookAlikeForm):
    customer = forms.Line(
        lazy("Customer"),
        longest=320,
        hint=lazy("Their reference or e-mail address. You can paste the transfer's whole title."),
    )
    amount = forms.Money(lazy("Amount"), payable=True)
    reference = BankReference(
        lazy("Bank's reference"),
        hint=lazy("The bank's own number for this transfer, as its statement gives it."),
        render_kw={"autocomplete": "off"},
    )
    day = forms.Day(lazy("Booked on"))


@console.page("/transfers", FINANCE, "GET POST")
def transfers() -> ResponseReturnValue:
    today = look_alikes.today()
    form = TransferForm.posted(
        customer=query_arg("customer"),
        reference=query_arg("reference"),
        day=query_arg("day") or today,
    )
    if form.accepted():
        with form.refusals():
            wallet = transfer_references.customer_named(form.customer.data)
            movement = look_alikes.Movement(
                form.reference.data, form.amount.data, wallet, form.day.data, today, by_hand=True
            )
            if service.confirm(signed_in(), movement, form.approval):
                amount = formats.money(movement.amount)
                message = _(
                    "%(amount)s was credited to %(email)s.", amount=amount, email=wallet.email
                )
                return done(message, url_for(".transfers"))
            flash(look_alikes.already_credited_message(movement), "plain")
            return done(None, url_for(".transfers"))
    text = query_arg("q")
    listing = payment_lists.TRANSFER_SEARCH if text else payment_lists.NEWEST_TRANSFERS
    return render_template(
        "console/transfers/list.html",
        page=paged(listing, **payment_lists.search_parameters(text)),
        form=form,
        accounts=service.accounts(),
    )
