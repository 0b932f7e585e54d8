"""Makes the refunds that finance or the API asks for. Each is an event under the caller's key."""

from dataclasses import astuple, dataclass
from decimal import Decimal
from functools import partial

from sqlalchemy import select

from models import Order, Payment, Refund, User, db, query
from models.base import new_id
from providers.facts import PaymentFact
from services.common import formats
from services.common.i18n import _
from services.common.job_queue import wake_after_commit
from services.common.phrases import Phrase
from services.common.refusals import Conflict, Invalid, NotFound
from services.connections import gateway_lookup
from services.events import activity, event_store, incidents, mail_queue
from services.events.outcome import Outcome
from services.finance import adjustments, look_alikes, manual_payment_events, transfers
from services.ledger import customers
from services.orders import order_links, order_payment, order_store, refundable, sourcing
from services.payments import refund_decisions, refund_lookup, refund_states
from services.payments.payment_state import BY_HAND
from services.settlement.settle import settle_own
from tenants.scope import current_tenant


@dataclass(frozen=True)
class NewRefund:
    """A request to refund a payment to its source or, with no payment, an order to the wallet."""

    payment_id: str | None
    order_id: str | None = None
    amount: Decimal | None = None
    """The amount to refund, or None for all that has not gone back."""
    reason: str = ""
    reference: str | None = None
    """The reference of a refund that was made by hand."""
    refunds_seen: int | None = None
    """How many refunds the form showed, so that two people do not both make the same one."""
    wallet_first: bool = False
    """Pay out what was refunded to the wallet, before any more of the sale is undone."""

    @property
    def dedup_fields(self) -> tuple[object, ...]:
        """Return the fields that a repeat of this request must share.

        `wallet_first` is left out when false, so that keys stored without it still match.
        """
        return astuple(self) if self.wallet_first else astuple(self)[:-1]


def connection_to_call(payment: Payment) -> str | None:
    """Return the connection that can refund the payment, or None if it must be done by hand."""
    at = gateway_lookup.at_gateway(payment.paid_for)
    return at.connection if at else None


def create(
    event_id: str, request: NewRefund, user: User | None = None, approval: str | None = None
) -> Refund:
    """Make a refund. Every call with the same event id returns the same refund.

    A refund that a `user` records as sent by hand needs an `approval` token if it looks
    like an earlier one.
    """
    refund_id = new_id("ref")
    subject = f"refund:{refund_id}" if request.payment_id else f"order:{request.order_id}"
    kind = "refund.asked" if request.payment_id else "order.refunded"
    outcome = event_store.claim(event_id, kind, subject, request.dedup_fields)
    if outcome is None:
        return db.session.scalars(select(Refund).filter_by(event_id=event_id)).one()

    asked_by = user.email if user else None
    refund = Refund(id=refund_id, event_id=event_id, reason=request.reason, asked_by=asked_by)
    if request.payment_id:
        what = _to_source(refund, request.payment_id, request, outcome, approval)
    else:
        what = _to_wallet(refund, request.order_id or "", request, outcome)
    if user:
        activity.record(user, "refund.made", what, refund.order_id or refund.payment_id)
    return refund


def _to_wallet(refund: Refund, order_id: str, request: NewRefund, outcome: Outcome) -> Phrase:
    order = order_store.lock(order_id)
    sourcing.refuse_while_being_supplied(order)
    _refuse_if_overtaken(request, order_id)
    row = select(Order).filter_by(id=order_id).execution_options(populate_existing=True)
    room = refundable.to_wallet(db.session.scalars(row).one())
    refund.amount = amount = request.amount or room.most
    room.check(amount)

    refund.way, refund.status = "wallet", "succeeded"
    refund.customer_id, refund.order_id = order.wallet.id, order.id
    db.session.add(refund)
    db.session.flush()
    outcome.did(Phrase("%(amount)s was refunded to the wallet.", amount=amount))
    settle_own(outcome, partial(order_payment.give_to_wallet, order, outcome, amount))
    mail_queue.queue_about_refund(refund.id)
    refund_decisions.grant(refund)
    incidents.resolve_failed_refunds()
    return Phrase(
        "Refunded %(amount)s of order %(order)s to the wallet: %(reason)s",
        amount=amount,
        order=order_links.number(order.id),
        reason=request.reason,
    )


def _to_source(
    refund: Refund, payment_id: str, request: NewRefund, outcome: Outcome, approval: str | None
) -> Phrase:
    if query.value("SELECT id FROM payments WHERE id = :id", id=payment_id) is None:
        raise NotFound("There is no such payment.")
    is_typed = bool(refund.asked_by and request.reference)
    if is_typed:
        look_alikes.lock_staff_entries()
    payment, order = refund_states.lock_payment(payment_id)
    if payment.customer_id is None:
        raise Conflict(_("Nothing of this payment can go back."))
    if order and (request.amount or payment.amount - payment.refunded) > order.surplus:
        sourcing.refuse_while_being_supplied(order)
    refund.connection = connection_to_call(payment)
    refund.provider_id = checked_reference(payment, request.reference)
    _refuse_if_overtaken(request, payment.order_id)
    wallet = customers.by_id(payment.customer_id)
    account = adjustments.lock_with_collector(wallet)
    room = refundable.at_source(payment.id)
    refund.amount = amount = request.amount or room.kept
    room.check(amount, wallet_first=request.wallet_first)
    if order and amount > room.in_wallet:  # Other refunds may be taking the surplus.
        sourcing.refuse_while_being_supplied(order)
    if is_typed:
        require_approval(payment, refund.provider_id, amount, approval)

    refund.from_wallet = room.paid_out(amount, wallet_first=request.wallet_first)
    from_wallet = min(amount, room.in_wallet - room.given + refund.from_wallet)
    if account and (lacking := from_wallet - room.at_hand) > 0:
        adjustments.hand_back_to_guest(refund.event_id, account, wallet, lacking)
    refund.way, refund.status = "source" if refund.connection else "by_hand", "queued"
    refund.customer_id, refund.order_id, refund.payment_id = wallet.id, payment.order_id, payment.id
    refund.gone_otherwise, refund.surplus_spent = room.gone_otherwise, room.spent
    refund.due_at = query.now()
    db.session.add(refund)
    refund_states.hold(payment.id, order)
    outcome.notes.append(f"Refund {refund.id} of payment {payment.id} was asked for.")
    event_store.close(outcome)
    refund_decisions.grant(refund, (account or wallet).id if from_wallet else None)

    values = {"amount": amount, "payment": order_links.number(payment.id), "reason": request.reason}
    if refund.connection:
        wake_after_commit("dispatch")
        return Phrase("Asked to refund %(amount)s of payment %(payment)s: %(reason)s", **values)
    refund.called_at = refund.due_at
    _post(refund, payment)
    return Phrase("Recorded a refund of %(amount)s of payment %(payment)s: %(reason)s", **values)


def checked_reference(payment: Payment, reference: str | None) -> str | None:
    """Validate a refund's reference, and return it in its stored form.

    A refund by hand needs one that is new to the payment, and any other refund must have none.
    """
    if connection_to_call(payment):
        if reference:
            why = _("Leave this out: the provider is asked to make this refund.")
            raise Invalid(why, field="reference")
        return None
    if not reference:
        why = _("Send the money back yourself, and give the reference of that refund.")
        raise Invalid(why, field="reference")
    if payment.provider_code == transfers.CODE:
        try:
            reference = transfers.bank_reference(reference)
        except ValueError as error:
            raise Invalid(f"“{reference}” {error}.", field="reference") from None
    for fact in refund_states.settled_facts(payment):
        if fact.amount and (fact.refund_id or "").casefold() == reference.casefold():
            why = _(
                "The refund %(reference)s is already on record, as %(amount)s.",
                reference=reference,
                amount=formats.money(fact.amount),
            )
            raise Conflict(why, field="reference")
    return reference


def require_approval(
    payment: Payment, reference: str | None, amount: Decimal, approval: str | None
) -> None:
    """Require approval of a refund by hand that looks like an earlier one.

    It does if this payment has had a refund of that amount, or another payment has that reference.
    """
    if reference is None:
        return
    facts = refund_states.settled_facts(payment)
    failed = {fact.refund_id for fact in facts if fact.type == "payment.refund_failed"}
    rivals = {
        fact.refund_id: _(
            "The refund %(reference)s is already on record, as %(amount)s.",
            reference=fact.refund_id,
            amount=formats.money(amount),
        )
        for fact in facts
        if fact.refund_id and fact.refund_id not in failed and fact.amount == amount
    }
    elsewhere = query.rows(
        """
        SELECT id, payment_id FROM refunds WHERE way = 'by_hand' AND status = 'succeeded'
           AND payment_id <> :id AND folded(provider_id) = (SELECT folded(:reference))
        """,
        id=payment.id,
        reference=reference,
    )
    for row in elsewhere:
        rivals[row.id] = _(
            "This reference is already recorded for payment %(payment)s.",
            payment=order_links.number(row.payment_id),
        )
    look_alikes.require_approval_of_return(payment.id, reference, amount, rivals, approval)


def _refuse_if_overtaken(request: NewRefund, order_id: str | None) -> None:
    if request.refunds_seen not in (None, refund_lookup.count(order_id, request.payment_id)):
        raise Conflict(_("Another refund was made just now. Look at it before you go on."))


def _post(refund: Refund, payment: Payment) -> None:
    """Post finance's statement that the refund was paid out, as a fact for the ordinary settle."""
    fact = PaymentFact(
        key=f"{BY_HAND}{payment.id}:{refund.id}",
        type="payment.refunded",
        transaction_id=payment.transaction_id,
        happened_at=query.now(),
        amount=refund.amount,
        currency=current_tenant().currency,
        refund_id=refund.provider_id,
        refund_reference=refund.id,
        earlier_refund_ids=refund.known_ids,
    )
    db.session.flush()
    manual_payment_events.post(payment, fact)


def resolve_unknown_refund(user: User, refund_id: str, *, is_refunded: bool) -> None:
    """End a refund whose outcome is unknown, by what finance sees in the provider's panel.

    If the provider reports an outcome later, that one stands. A refund that was given up can still
    be confirmed, which corrects the mistake.
    """
    locked = refund_states.lock(refund_id)
    refund = locked.refund
    was_given_up = refund.status == "failed" and not any(
        fact.type == "payment.refund_failed"
        for fact in refund_states.facts_of(refund, locked.payment)
    )
    if not (refund.doubted_at and (refund.due_at or (was_given_up and is_refunded))):
        raise Conflict(_("This refund is not in doubt any more."))
    values = {"amount": refund.amount, "payment": order_links.number(locked.payment.id)}
    if was_given_up:
        if refund.amount > locked.payment.amount - locked.payment.refunded:
            raise Conflict(_("Less than this is left of the payment, so it cannot be booked."))
        _post(refund, locked.payment)
        what = Phrase(
            "Correction: the refund of %(amount)s of payment %(payment)s was made after all.",
            **values,
        )
    elif is_refunded:
        _post(refund, locked.payment)
        what = Phrase("Confirmed the refund of %(amount)s of payment %(payment)s.", **values)
    else:
        locked.end(
            "failed", Phrase("%(who)s did not find it in the provider's panel.", who=user.email)
        )
        what = Phrase("Gave up the refund of %(amount)s of payment %(payment)s.", **values)
    activity.record(user, "refund.decided", what, refund.order_id or refund.payment_id)
