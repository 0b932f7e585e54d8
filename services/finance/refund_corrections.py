"""Takes back a refund that finance entered in error, and that no provider has reported."""

from functools import partial

from sqlalchemy import select

from models import Refund, User, db, query
from services.common import formats, phrases
from services.common.i18n import _
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.common.refusals import BalanceTooLow, Conflict
from services.events import activity, event_store, mail_queue
from services.finance import adjustments, manual_payment_events
from services.ledger import postings
from services.orders import order_links, order_store, refundable
from services.payments import refund_decisions, refund_posting, refund_states
from services.payments.payment_state import BY_HAND, refunded
from services.settlement.settle import settle_own


def correct(event_id: str, user: User, refund_id: str) -> None:
    """Reverse a refund's ledger rows, so that the sale stands again. A repeat changes nothing."""
    refund = db.session.scalars(select(Refund).filter_by(id=refund_id)).one()
    if (
        _correct_wallet_refund(event_id, user, refund)
        if refund.way == "wallet"
        else _correct_manual_refund(user, refund)
    ):
        what = Phrase(
            "Correction: the refund %(reference)s of %(amount)s was recorded in error.",
            reference=order_links.number(refund.id),
            amount=refund.amount,
        )
        activity.record(user, "refund.corrected", what, refund.order_id or refund.payment_id)
        refund_decisions.report_result(refund)


def _correct_manual_refund(user: User, refund: Refund) -> bool:
    locked = refund_states.lock(refund.id)
    if refund.status == "corrected":
        return False
    facts = refund_states.settled_facts(locked.payment)
    typed = [
        fact
        for fact in facts
        if fact.refund_reference == refund.id and fact.key.startswith(BY_HAND)
    ]
    without = [fact for fact in facts if fact not in typed]
    if refund.status != "succeeded" or refunded(without) >= refunded(facts):
        raise Conflict(_("The provider has reported this refund itself, so it stands."))
    if locked.order and order_store.has_refund_under_way(locked.order):
        raise Conflict(_("A refund is under way. Wait until it has ended."))
    _mark_corrected(user, refund)
    manual_payment_events.correct(locked.payment, typed, refund.amount)
    return True


def _correct_wallet_refund(event_id: str, user: User, refund: Refund) -> bool:
    outcome = event_store.claim(event_id, "refund.corrected", f"order:{refund.order_id}", refund.id)
    if outcome is None:
        return False
    order = order_store.lock(refund.order_id or "")
    db.session.refresh(refund)
    if refund.status == "corrected":
        event_store.close(outcome)
        return False
    if not query.value("SELECT true FROM deliveries WHERE order_id = :id LIMIT 1", id=order.id):
        raise Conflict(
            _("This refund ended the order, and its codes went back on sale. It must stand.")
        )
    if order_store.money_is_going_back(order, []):
        raise Conflict(_("Money of this order is on its way back. Wait until that has ended."))
    is_gone = order.provider_code != "wallet" and order.surplus < refund.amount
    if is_gone or refundable.given_to_wallet(order.id) < refund.amount:
        raise Conflict(_("This money has since gone from the wallet back to the provider."))

    account = adjustments.lock_with_collector(order.wallet)
    lacking = refund.amount - postings.available(order.wallet.id)
    if lacking > 0:
        sql = "SELECT collected FROM customers WHERE id = :id"
        collected = query.value(sql, id=order.wallet.id)
        in_account = max(min(postings.available(account.id), collected), ZERO) if account else ZERO
        if account is None or in_account < lacking:
            why = _(
                "%(amount)s of this refund has been spent or is held, so it cannot be taken back.",
                amount=formats.money(min(lacking - in_account, refund.amount)),
            )
            raise BalanceTooLow(why)
        adjustments.hand_back_to_guest(event_id, account, order.wallet, lacking)

    _mark_corrected(user, refund)
    outcome.order = order
    outcome.did(
        Phrase("Correction: the refund of %(amount)s was recorded in error.", amount=refund.amount)
    )
    settle_own(outcome, partial(refund_posting.restore_sale, order, outcome, refund.event_id))
    return True


def _mark_corrected(user: User, refund: Refund) -> None:
    refund.status = "corrected"
    refund.detail = phrases.to_json([Phrase("%(who)s corrected this entry.", who=user.email)])
    db.session.flush()
    mail_queue.queue_about_refund(refund.id, "refund_corrected")
