"""Refunds a payment or an order, and resolves a refund whose outcome is unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from flask import abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from wtforms import BooleanField, RadioField

from blueprints.console.look_alike_forms import LookAlikeForm
from blueprints.pages import forms
from blueprints.pages.answers import done, refusal_shown_at
from blueprints.pages.areas import FINANCE, console
from blueprints.pages.visitors import form_event_id, signed_in
from models import Order, Payment, Refund
from services.common import formats
from services.common.i18n import _, lazy
from services.common.money import ZERO
from services.common.refusals import Invalid
from services.events import event_lookup, incident_lookup
from services.finance import refund_corrections, refunds
from services.ledger import customer_lookup
from services.orders import order_lookup, refundable
from services.payments import payment_lookup, refund_lookup


@dataclass(frozen=True)
class RefundOption:
    """Where a refund can go: to the source of `payment`, or to the wallet if there is none."""

    room: refundable.AtSource | refundable.ToWallet
    payment: Payment | None = None
    is_by_hand: bool = False

    @property
    def given(self) -> Decimal:
        """Return what was refunded to the wallet and could be paid out this way."""
        return self.room.given if isinstance(self.room, refundable.AtSource) else ZERO

    @property
    def usual_amount(self) -> Decimal:
        """Return the most that can go back while earlier refunds stay in the wallet.

        If nothing else is left, return the most that can go back with them.
        """
        beside = isinstance(self.room, refundable.AtSource) and self.room.most_beside_given
        return beside or self.room.most

    def checked(self, amount: Decimal, *, wallet_first: bool) -> Decimal:
        """Refuse an amount that cannot go this way, and return how much of `given` it pays out."""
        if isinstance(self.room, refundable.ToWallet):
            if wallet_first:
                why = _("This is only for money that goes back the way it came.")
                raise Invalid(why, field="from_wallet")
            self.room.check(amount)
            return ZERO
        self.room.check(amount, wallet_first=wallet_first)
        return self.room.paid_out(amount, wallet_first=wallet_first)

    @property
    def label(self) -> str:
        most = formats.money(self.room.most)
        if self.payment is None:
            return _("To the buyer's wallet: up to %(most)s", most=most)
        values = {"provider": self.payment.provider_code, "most": most}
        if self.is_by_hand:
            return _("Sent back by hand through %(provider)s: up to %(most)s", **values)
        return _("Back through %(provider)s: up to %(most)s", **values)


class RefundAmount(forms.Money):
    """An amount above zero. What is left of a payment may have a fraction of a cent."""

    def parse(self, text: str) -> Decimal:
        if not (amount := super().parse(text)):
            raise ValueError(_("This must be above zero."))
        return amount


class RefundForm(LookAlikeForm):
    to = RadioField(lazy("Where the money goes"))
    amount = RefundAmount(lazy("Amount"))
    from_wallet = BooleanField(
        lazy("Pay out what was refunded to the wallet"),
        description=lazy("Without this, that money goes only with all the rest, or after it."),
    )
    reference = forms.Line(
        lazy("Reference of the refund"),
        required=False,
        longest=100,
        hint=lazy("For money sent back by hand: the bank's or the provider's own number for that."),
        render_kw={"autocomplete": "off"},
    )
    reason = forms.Line(
        lazy("Reason"), hint=lazy("It stays on record. The customer does not see it.")
    )


def _refund_options(payments: Sequence[Payment], order: Order | None) -> dict[str, RefundOption]:
    ways = {
        payment.id: RefundOption(
            refundable.at_source(payment.id), payment, refunds.connection_to_call(payment) is None
        )
        for payment in payments
    }
    if order:
        ways["wallet"] = RefundOption(refundable.to_wallet(order))
    return ways


def _page(payments: Sequence[Payment], order: Order | None, back: str) -> ResponseReturnValue:
    """Show the refund form or its confirmation, or make the refund once it is confirmed."""
    ways = _refund_options(payments, order)
    offered = {name: way for name, way in ways.items() if way.room.most}
    first = next(iter(offered), None)
    form = RefundForm.posted(to=first, amount=ways[first].usual_amount if first else None)
    # A way with nothing left stays a valid choice, so that a double click is idempotent and
    # any other request gets that way's own refusal.
    form.to.choices = [(name, way.label) for name, way in ways.items()]
    form.reference.flags.required = all(way.is_by_hand for way in offered.values()) or None
    order_id, payment_id = (order.id, None) if order else (None, payments[0].id)

    to_confirm, paid_out = None, ZERO
    if form.accepted() and request.form.get("step") != "change":
        with form.refusals():
            way = ways[form.to.data]
            if request.form.get("step") == "confirmed":
                return done(_request_refund(form, way, order_id), back)
            paid_out = way.checked(form.amount.data, wallet_first=form.from_wallet.data)
            if way.payment and way.is_by_hand:
                reference = refunds.checked_reference(way.payment, form.reference.data)
                refunds.require_approval(way.payment, reference, form.amount.data, form.approval)
            to_confirm = way
    form.to.choices = [(name, way.label) for name, way in offered.items()]
    payer_id = order.customer_id if order else payments[0].customer_id
    return render_template(
        f"console/payments/{'confirm_refund' if to_confirm else 'refund'}.html",
        form=form,
        way=to_confirm,
        paid_out=paid_out,
        ways=ways.values(),
        order=order,
        payer=customer_lookup.find(payer_id),
        refunds=refund_lookup.of_order_or_payment(order_id, payment_id),
        back=back,
    )


def _request_refund(form: RefundForm, way: RefundOption, order_id: str | None) -> str:
    """Request the refund, and return the message for staff."""
    new_refund = refunds.NewRefund(
        way.payment.id if way.payment else None,
        order_id,
        form.amount.data,
        form.reason.data,
        form.reference.data if way.is_by_hand else None,
        request.form.get("seen", type=int),
        form.from_wallet.data,
    )
    refund = refunds.create(form_event_id(), new_refund, signed_in(), form.approval)
    if refund.way == "source":
        return _("The refund of %(amount)s is on its way.", amount=formats.money(refund.amount))
    return _("%(amount)s was refunded.", amount=formats.money(refund.amount))


@console.page("/payments/<payment_id>/refund", FINANCE, "GET POST")
def refund_payment(payment_id: str) -> ResponseReturnValue:
    payment = payment_lookup.find_with_status(payment_id) or abort(404)
    order = order_lookup.find(payment.order_id)
    return _page([payment], order, url_for(".payment", payment_id=payment.id))


@console.page("/orders/<order_id>/refund", FINANCE, "GET POST")
def refund_order(order_id: str) -> ResponseReturnValue:
    order = order_lookup.find(order_id) or abort(404)
    payments = payment_lookup.paid_for_order(order.id)
    return _page(payments, order, url_for(".order", order_id=order.id))


def _url(refund: Refund) -> str:
    if refund.payment_id:
        return url_for(".payment", payment_id=refund.payment_id)
    return url_for(".order", order_id=refund.order_id)


@console.page("/refunds/<refund_id>/decide", FINANCE, "POST")
def decide_refund(refund_id: str) -> ResponseReturnValue:
    refund, shown = refund_lookup.find(refund_id) or abort(404), request.form.get("shown")
    if refund.way != "source" or shown not in ("refunded", "nothing"):
        return done(None, _url(refund))
    with refusal_shown_at(_url(refund)):
        refunds.resolve_unknown_refund(signed_in(), refund.id, is_refunded=shown == "refunded")
    return done(_("Saved."), _url(refund))


@console.page("/refunds/<refund_id>/correct", FINANCE, "POST")
def correct_refund(refund_id: str) -> ResponseReturnValue:
    refund = refund_lookup.find(refund_id) or abort(404)
    back = _url(refund)
    with refusal_shown_at(back):
        refund_corrections.correct(form_event_id(), signed_in(), refund.id)
    return done(_("The entry is corrected."), back)


@console.page("/incidents/<incident_id>/refund", FINANCE)
def refund_of_incident(incident_id: str) -> ResponseReturnValue:
    """Redirect to the page where an incident's refund is made or shown."""
    incident = incident_lookup.find(incident_id) or abort(404)
    event = event_lookup.find(incident.event_id)
    kind, _colon, named = (event.subject or "" if event else "").partition(":")
    if kind == "refund":
        return redirect(_url(refund_lookup.find(named) or abort(404)))
    if kind == "order":
        return redirect(url_for(".refund_order", order_id=named))
    return redirect(url_for(".payments", q=named))
