"""Posts ledger rows, and keeps balances and holds. No other code writes them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Literal

from models import bulk, query
from models.base import new_id
from models.money.ledger import ACCOUNTS
from services.common.money import ZERO
from services.events import mail_queue
from services.events.outcome import LockedOrder, LockedPayment, Outcome, Wallet

_POST = bulk.Statement(
    """
    id text, event_id text, kind text, source text, target text, amount numeric, change numeric,
    customer_id text, order_id text, payment_id text, message_id text
    """,
    """
    WITH wallet AS (
        UPDATE customers c SET balance = balance + net.change
        FROM (SELECT customer_id, sum(change) AS change FROM given GROUP BY 1 ORDER BY 1) net
        WHERE c.id = net.customer_id
        RETURNING c.id, email, warn_below, balance - net.change AS before
    ), entry AS (
        SELECT g.*, email, warn_below,
               before + sum(change) OVER (PARTITION BY customer_id ORDER BY place) AS balance
        -- FULL rules out a nested loop, whose time would grow with the square of the batch.
        FROM given g FULL JOIN wallet w ON w.id = g.customer_id
    ), posted AS (
        INSERT INTO ledger (id, event_id, kind, from_account, to_account, amount, customer_id,
                            balance_after, order_id, payment_id, message_id)
        SELECT id, event_id, kind, source, target, amount, customer_id,
               balance, order_id, payment_id, message_id
        FROM entry ORDER BY place
    )
    SELECT email, warn_below > 0 AND balance < warn_below AND balance - change >= warn_below
           AS has_run_low
    FROM entry
    """,
)
_RELEASE = bulk.Statement(
    "order_id text", "DELETE FROM holds h USING given g WHERE h.order_id = g.order_id"
)

_is_open: ContextVar[bool] = ContextVar("ledger_is_open", default=False)


@contextmanager
def open_for_posting() -> Iterator[None]:
    """Allow ledger rows to be posted inside the block.

    Only `settle` calls this, so no money moves without its other steps.
    """
    outer = _is_open.set(True)
    try:
        yield
    finally:
        _is_open.reset(outer)


def _refuse_outside_settle() -> None:
    if not _is_open.get():
        raise RuntimeError("ledger rows are posted only by the rules that `settle` runs")


def post(
    outcome: Outcome,
    kind: str,
    wallet: Wallet,
    amount: Decimal,
    *,
    order_id: str | None = None,
    payment_id: str | None = None,
    message_id: str | None = None,
) -> None:
    """Post one row under the outcome's event. Zero posts nothing.

    An adjustment below zero goes the other way.
    """
    _refuse_outside_settle()
    outcome.wallet = wallet
    if not amount:
        return
    source, target = ACCOUNTS[kind]
    if kind == "adjustment" and amount < 0:
        source, target, amount = target, source, -amount
    outcome.ledger_ids.append(new_id("led"))
    entry = {
        "id": outcome.ledger_ids[-1],
        "event_id": outcome.event_id,
        "kind": kind,
        "source": source,
        "target": target,
        "amount": amount,
        "change": amount if target == "wallet" else -amount,
        "customer_id": wallet.id,
        "order_id": order_id,
        "payment_id": payment_id,
        "message_id": message_id,
    }
    bulk.defer(_write, entry)


def _write(entries: Sequence[bulk.Values]) -> None:
    for row in _POST(entries):
        if row.has_run_low:
            mail_queue.queue_unasked("low_balance", row.email)


def post_for_payment(
    outcome: Outcome, kind: str, payment: LockedPayment, wallet: Wallet, amount: Decimal
) -> Decimal | None:
    """Post one row for a payment and its order. Returns the new balance, or None for zero."""
    post(outcome, kind, wallet, amount, payment_id=payment.id, order_id=payment.order_id)
    return lock_balance(wallet) if amount else None


def reverse(outcome: Outcome, row_id: str, wallet: Wallet, moving: Decimal | None = None) -> None:
    """Post the mirror of one of the wallet's rows. A row is reversed once at the most.

    `moving` is the change to the balance, for a faulty row that may never have changed it.
    """
    _refuse_outside_settle()
    [row] = query.rows(
        """
        WITH wallet AS (
            UPDATE customers c
            SET balance = balance + coalesce(
                :moving, CASE l.to_account WHEN 'wallet' THEN -l.amount ELSE l.amount END
            )
            FROM ledger l WHERE l.id = :row AND c.id = l.customer_id AND c.id = :customer_id
            RETURNING c.balance, l.*
        )
        INSERT INTO ledger (id, event_id, kind, reverses, from_account, to_account, amount,
                            customer_id, balance_after, order_id, payment_id)
        SELECT :id, :event_id, 'reversal', id, to_account, from_account, amount,
               customer_id, balance, order_id, payment_id
        FROM wallet RETURNING id
        """,
        id=new_id("led"),
        event_id=outcome.event_id,
        row=row_id,
        moving=moving,
        customer_id=wallet.id,
    )
    outcome.wallet = wallet
    outcome.ledger_ids.append(row.id)


def standing_refunds(payment_id: str) -> dict[str, Decimal]:
    """Return the amounts of a payment's unreversed `refund` rows by id, the newest first."""
    rows = query.rows(
        """
        SELECT id, amount FROM ledger l WHERE payment_id = :id AND kind = 'refund'
          AND NOT EXISTS (SELECT FROM ledger WHERE reverses = l.id) ORDER BY seq DESC
        """,
        id=payment_id,
    )
    return {row.id: row.amount for row in rows}


def lock_balance(wallet: Wallet) -> Decimal:
    """Lock the wallet, and return its balance, which includes what is held."""
    sql = "SELECT balance FROM customers WHERE id = :id FOR NO KEY UPDATE"
    return Decimal(query.value(sql, id=wallet.id))


def lock_is_anonymised(wallet: Wallet) -> bool:
    """Lock the wallet, and say whether its customer was anonymised."""
    sql = "SELECT anonymised_at FROM customers WHERE id = :id FOR NO KEY UPDATE"
    return query.value(sql, id=wallet.id) is not None


def lock_available(wallet: Wallet) -> Decimal:
    """Lock the wallet, and return its balance less what is held.

    Nobody else can spend that money until this transaction ends.
    """
    balance = lock_balance(wallet)
    # The holds are read by a later statement, which sees those of whoever had the lock before us.
    return balance - held_by_wallet([wallet.id])[wallet.id]


def available(wallet_id: str) -> Decimal:
    """Return the balance less what is held, for a caller who has the lock or only displays it."""
    balance = query.value("SELECT balance FROM customers WHERE id = :id", id=wallet_id)
    return Decimal(balance) - held_by_wallet([wallet_id])[wallet_id]


def held_by_wallet(wallet_ids: Sequence[str]) -> dict[str, Decimal]:
    """Return how much is held in each wallet.

    Besides its holds, that is money which it collected from a guest's wallet, and which has since
    gone back to the provider.
    """
    sums = query.rows(
        """
        SELECT customer_id, sum(amount) AS held FROM (
            SELECT customer_id, amount FROM holds
            UNION ALL SELECT collected_by, least(-balance, collected) FROM customers
            WHERE collected_by IS NOT NULL AND balance < 0
        ) kept
        WHERE customer_id = ANY (CAST(:ids AS text[])) GROUP BY customer_id
        """,
        ids=list(wallet_ids),
    )
    return dict.fromkeys(wallet_ids, ZERO) | {row.customer_id: row.held for row in sums}


def hold(order: LockedOrder) -> None:
    """Keep what has been paid towards an open order from being spent on anything else."""
    if not order.paid:
        release(order)
        return
    query.run(
        """
        INSERT INTO holds (order_id, customer_id, amount) VALUES (:order_id, :customer_id, :amount)
        ON CONFLICT (tenant_id, order_id) DO UPDATE SET amount = excluded.amount
        """,
        order_id=order.id,
        customer_id=order.wallet.id,
        amount=order.paid,
    )


def release(order: LockedOrder) -> None:
    """Release the hold on what has been paid towards an order."""
    bulk.defer(_RELEASE, {"order_id": order.id})


def hold_for_review(review_id: str, wallet: Wallet, amount: Decimal) -> None:
    """Set how much of the wallet is held for a review."""
    _hold_for("review_id", review_id, wallet.id, amount)


def hold_refund(refund_id: str, wallet_id: str, amount: Decimal) -> None:
    """Set how much of the wallet is held for a refund."""
    _hold_for("refund_id", refund_id, wallet_id, amount)


def _hold_for(
    purpose: Literal["review_id", "refund_id"], purpose_id: str, wallet_id: str, amount: Decimal
) -> None:
    """Replace the hold of a review or a refund with this amount. Zero releases it."""
    query.run(
        f"""
        WITH freed AS (DELETE FROM holds WHERE {purpose} = :id AND :amount = 0)
        INSERT INTO holds ({purpose}, customer_id, amount) SELECT :id, :wallet, :amount
        WHERE :amount > 0 ON CONFLICT (tenant_id, {purpose}) WHERE {purpose} IS NOT NULL
        DO UPDATE SET amount = excluded.amount
        """,
        id=purpose_id,
        wallet=wallet_id,
        amount=amount,
    )


def hold_messages(wallet: Wallet, prices: Mapping[str, Decimal]) -> None:
    """Hold the price of each SMS, given by message id."""
    query.run(
        """
        INSERT INTO holds (message_id, amount, customer_id)
        SELECT *, :customer_id FROM unnest(CAST(:ids AS text[]), CAST(:prices AS numeric[]))
            AS priced (id, price) WHERE price > 0
        """,
        customer_id=wallet.id,
        ids=list(prices),
        prices=list(prices.values()),
    )


def release_messages(message_ids: Sequence[str]) -> bool:
    """Release the holds of these SMS, and return whether anything was held."""
    sql = "DELETE FROM holds WHERE message_id = ANY (CAST(:ids AS text[]))"
    return query.run(sql, ids=list(message_ids)).rowcount > 0
