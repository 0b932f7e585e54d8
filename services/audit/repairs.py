"""Undoes what happened twice: reverses an extra ledger row, or voids an extra delivery.

A repair is an event like any other. It undoes only what the audit, asked afresh, names as extra.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial

from models import User, query
from services.audit import audit_checks, audit_runs, duplicates
from services.audit.duplicates import BookRow, Duplicate
from services.common.i18n import _
from services.common.money import ZERO, with_currency
from services.common.phrases import Phrase
from services.common.refusals import Conflict, NotFound, OutOfStock
from services.events import activity, event_store, incidents, mail_queue
from services.events.outcome import LockedOrder, Outcome, Wallet
from services.inbox import inbox_lines
from services.ledger import postings
from services.orders import deliveries, order_links, order_store
from services.settlement.settle import settle_own
from services.stock import reservations


def reverse(event_id: str, user: User | None, row_id: str) -> None:
    """Post the one reversal of an extra debit or credit. A repeat of the event changes nothing."""
    if (row := duplicates.ledger_rows([row_id]).get(row_id)) is None:
        raise NotFound(_("There is no such ledger row."))
    outcome = event_store.claim(event_id, "ledger.reversed", f"ledger:{row_id}", row_id)
    if outcome is None:
        return
    with _repairing(row) as standing:
        extra = [duplicate.extra for duplicate in standing if not duplicate.is_a_delivery]
        if row_id not in (extra_row.id for extra_row in extra):
            raise Conflict(
                _("This row has already been reversed.")
                if query.value("SELECT id FROM ledger WHERE reverses = :id", id=row_id)
                else _("The audit does not name this row as extra, so it cannot be reversed.")
            )
        settle_own(outcome, partial(_post_reversal, row, extra, outcome))
    what = Phrase("Reversed the ledger row %(row)s of %(amount)s.", row=row_id, amount=row.amount)
    activity.record(user, "ledger.reversed", what, row.order_id or row.customer_id)


def _post_reversal(row: BookRow, extra: Sequence[BookRow], outcome: Outcome) -> None:
    _lock_subject(row)
    outcome.order = order_store.lock(row.order_id) if row.order_id else None
    wallet = Wallet(row.customer_id, row.email)
    moving = _change_to_the_balance(row, wallet, extra)
    postings.reverse(outcome, row.id, wallet, moving)
    outcome.did(
        Phrase("An extra credit of %(amount)s was reversed.", amount=row.amount)
        if row.kind == "payment"
        else Phrase("An extra debit of %(amount)s was reversed.", amount=row.amount)
    )
    if not moving:
        outcome.did(Phrase("The balance was right, and stays as it is."))
    elif abs(moving) != row.amount:
        outcome.did(Phrase("The balance was off by only %(amount)s.", amount=abs(moving)))
    if moving < 0 and (balance := postings.lock_balance(wallet)) < 0:
        detail = f"Without the extra credit, {wallet.email} owes {with_currency(-balance)}."
        incidents.report("wallet_in_debt", detail, event_id=outcome.event_id)
    _cancel_what_only_it_paid_for(row, outcome)
    sql = "SELECT thread_id FROM lines WHERE message_id = :id AND :is_received"
    if thread_id := query.value(sql, id=row.message_id, is_received=row.kind == "sms_in"):
        inbox_lines.write_remark(outcome, thread_id)


def void(event_id: str, user: User | None, delivery_id: str) -> None:
    """Void an extra delivery. A buyer whom that leaves short gets a new code, by mail too."""
    if (row := duplicates.deliveries([delivery_id]).get(delivery_id)) is None:
        raise NotFound(_("There is no such delivery."))
    outcome = event_store.claim(event_id, "delivery.voided", f"order:{row.order_id}", delivery_id)
    if outcome is None:
        return
    with _repairing(row) as standing:
        if delivery_id not in (
            duplicate.extra.id for duplicate in standing if duplicate.is_a_delivery
        ):
            raise Conflict(
                _("The audit does not name this delivery as extra, or it has already been voided.")
            )
        settle_own(outcome, partial(_void_extra, row, standing, outcome))
    number = order_links.number(row.order_id)
    what = Phrase("Voided an extra delivery of order %(order)s.", order=number)
    activity.record(user, "delivery.voided", what, row.order_id)


def _void_extra(row: BookRow, standing: Sequence[Duplicate], outcome: Outcome) -> None:
    order = outcome.order = order_store.lock(row.order_id)
    outcome.wallet = order.wallet
    deliveries.void_as_extra(order, int(row.id))
    outcome.did(Phrase("An extra delivery was voided. Its code stays off sale."))
    if _is_duplicate_order(order, standing):
        _cancel_duplicate_order(order, outcome)
    elif order.status == "delivered" and (order.provider_code == "wallet" or order.surplus >= 0):
        _replace_code(order, row.slot, outcome)


@contextmanager
def _repairing(row: BookRow) -> Iterator[list[Duplicate]]:
    """Yield the duplicates as they are now, and afterwards close the incidents that have ended."""
    state = audit_runs.lock()
    known = audit_runs.findings_of(state, without_consequences=True)
    touched = [
        (row.event_id, row.order_id),
        *duplicates.touched_by(duplicates.from_findings(known)),
    ]
    before = audit_checks.findings_around(touched)
    yield duplicates.from_findings(before)
    looked_at = {(finding.check, finding.subject) for finding in before}
    elsewhere = [finding for finding in known if (finding.check, finding.subject) not in looked_at]
    audit_runs.record(state, [*elsewhere, *audit_checks.findings_around(touched)])
    state.repairs += 1
    audit_runs.queue_full_run(state)


def _lock_subject(row: BookRow) -> None:
    """Lock the row's payment or message before its order and its wallet, as settle does."""
    query.run("SELECT id FROM payments WHERE id = :id FOR NO KEY UPDATE", id=row.payment_id)
    query.run("SELECT id FROM messages WHERE id = :id FOR NO KEY UPDATE", id=row.message_id)


def _change_to_the_balance(row: BookRow, wallet: Wallet, extra: Sequence[BookRow]) -> Decimal:
    """Return how far the reversal of an extra row must move the wallet's balance.

    The extra row may or may not have moved it. So the reversal moves it towards what the rightful
    rows add up to, never past that, and by the row's amount at the most.
    """
    balance = postings.lock_balance(wallet)
    rightful = query.value(
        """
        SELECT coalesce(sum(CASE to_account WHEN 'wallet' THEN amount ELSE -amount END), 0)
        FROM ledger WHERE customer_id = :wallet AND id <> ALL (CAST(:extra AS text[]))
        """,
        wallet=wallet.id,
        extra=[extra_row.id for extra_row in extra],
    )
    least, most = sorted([ZERO, -row.change])
    return Decimal(min(max(rightful - balance, least), most))


def _cancel_what_only_it_paid_for(row: BookRow, outcome: Outcome) -> None:
    """Cancel the message's price, the payment or the order that only the reversed row stood for.

    The fault that doubled the row may have doubled those too.
    """
    query.run(
        """
        WITH message AS (
            UPDATE messages m SET price = 0, cost = 0 WHERE id = :message
               AND NOT EXISTS (SELECT FROM standing_ledger WHERE message_id = m.id)
        )
        UPDATE payments p SET amount = refunded, fee = 0, status = 'cancelled' WHERE id = :payment
           AND NOT EXISTS (SELECT FROM standing_ledger WHERE payment_id = p.id AND kind = 'payment')
        """,
        message=row.message_id,
        payment=row.payment_id,
    )
    if (order := outcome.order) is None:
        return
    if row.kind == "payment":
        order.paid = min(order.paid, _paid_by_the_ledger(order))
        if order.status == "pending":
            postings.hold(order)
    elif not _purchases(order):
        _cancel_duplicate_order(order, outcome)


def _paid_by_the_ledger(order: LockedOrder) -> Decimal:
    sql = """
        SELECT sum(CASE kind WHEN 'payment' THEN amount WHEN 'refund' THEN -amount END)
        FROM standing_ledger WHERE order_id = :id
    """
    return Decimal(query.value(sql, id=order.id) or ZERO)


def _purchases(order: LockedOrder) -> set[str]:
    sql = "SELECT id FROM standing_ledger WHERE order_id = :id AND kind = 'purchase'"
    return {row.id for row in query.rows(sql, id=order.id)}


def _is_duplicate_order(order: LockedOrder, standing: Sequence[Duplicate]) -> bool:
    """Say whether the order's transaction bought another order, and only extra rows paid for it."""
    return any(
        duplicate.check == "second_delivery_for_transaction"
        and duplicate.extra.order_id == order.id
        for duplicate in standing
    ) and _purchases(order) <= {duplicate.extra.id for duplicate in standing}


def _cancel_duplicate_order(order: LockedOrder, outcome: Outcome) -> None:
    """Cancel an order that should never have been bought.

    No transition allows that, so the status is set directly.
    """
    if order.transaction_id is None:
        return
    deliveries.void_as_extra(order)
    reservations.release(order)
    order.status, order.transaction_id = "cancelled", None
    order.paid = _paid_by_the_ledger(order)
    outcome.did(Phrase("The order repeated another one, and is cancelled."))


def _replace_code(order: LockedOrder, slot: int, outcome: Outcome) -> None:
    products = [
        order_line.product_id for order_line in order.lines for _slot in range(order_line.quantity)
    ]
    live = "SELECT 1 FROM deliveries WHERE order_id = :order AND slot = :slot AND voided_at IS NULL"
    if not 0 < slot <= len(products) or query.rows(live, order=order.id, slot=slot):
        return
    if (code_id := reservations.take_one(order, products[slot - 1])) is None:
        raise OutOfStock(_("There is no code in stock to replace it with."))
    deliveries.allocate(order, [code_id], outcome.event_id, first_slot=slot)
    outcome.did(Phrase("Code %(slot)s was replaced.", slot=slot))
    mail_queue.queue_about_order("codes", outcome.event_id, order.id, on_request=True)
