"""Keeps the owner's limits on card money, and checks whether a payment exceeds one."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from decimal import Decimal
from typing import Literal

from models import User, query
from providers.bank_transfer.adapter import BankTransfer
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.connections import buyer_details
from services.events import activity
from services.events.outcome import LockedPayment, Wallet

Reason = Literal["first_purchase", "daily_per_customer", "daily_per_email", "daily_per_ip"]


@dataclass(frozen=True)
class Limits:
    """The shop's fraud limits, each a column of its row. A limit that is None is off."""

    first_purchase: Decimal | None
    daily_per_customer: Decimal | None
    daily_per_email: Decimal | None
    daily_per_ip: Decimal | None


@dataclass(frozen=True)
class Excess:
    """The limit that a payment exceeded, and the amount that was counted against it."""

    reason: Reason
    allowed: Decimal
    counted: Decimal


_NAMES = [limit.name for limit in fields(Limits)]
_COLUMNS = ", ".join(f"limit_{name}" for name in _NAMES)
ARE_SET = f"(SELECT num_nonnulls({_COLUMNS}) > 0 FROM shops)"
"""SQL for whether any limit is set. It joins a statement that settle runs anyway, to save one."""

_PAYMENTS_OF = {
    "daily_per_customer": "SELECT id FROM payments WHERE customer_id = :wallet",
    "daily_per_email": """
        SELECT p.id FROM customers c JOIN payments p ON p.customer_id = c.id
        WHERE c.mailbox = :mailbox
    """,
    "daily_per_ip": """
        SELECT p.id FROM orders o JOIN payments p ON p.order_id = o.id
        WHERE o.ip BETWEEN :lowest AND :highest
        UNION ALL SELECT p.id FROM top_ups t JOIN payments p ON p.top_up_id = t.id
        WHERE t.ip BETWEEN :lowest AND :highest
    """,
}
_DAILY: tuple[Reason, ...] = ("daily_per_customer", "daily_per_email", "daily_per_ip")


def current() -> Limits:
    [row] = query.rows(f"SELECT {_COLUMNS} FROM shops")
    return Limits(*row)


def are_set() -> bool:
    return bool(query.value(f"SELECT {ARE_SET}"))


def change(user: User | None, changes: Mapping[str, Decimal | None]) -> None:
    """Change the limits, as a user or else with the tenant's API key. Open reviews stay open."""
    query.lock_name("fraud limits")
    before = current()
    values = asdict(replace(before, **changes))
    if values == asdict(before):
        return
    query.run(
        f"UPDATE shops SET ({_COLUMNS}) = ({', '.join(f':{name}' for name in _NAMES)})", **values
    )
    what = Phrase(
        "Set the fraud limits. First purchase: %(first_purchase)s. In 24 hours, per customer: "
        "%(daily_per_customer)s; per e-mail address: %(daily_per_email)s; "
        "per IP address: %(daily_per_ip)s.",
        **{name: "–" if amount is None else amount for name, amount in values.items()},
    )
    activity.record(user, "settings.limits", what)


def excess(payment: LockedPayment, wallet: Wallet) -> Excess | None:
    """Return the first limit that a payment exceeds, if any.

    The payment is credited, and its row is not yet saved. Until the transaction ends, the person's
    other payments wait here, and then they count this one.
    """
    if payment.provider_code == BankTransfer.name or not payment.amount:
        return None
    limits, order_id = current(), payment.order.id if payment.order else None
    [(mailbox, ip)] = query.rows(
        """
        SELECT mailbox, coalesce(
            (SELECT ip FROM orders WHERE id = :order), (SELECT ip FROM top_ups WHERE id = :top_up)
        ) FROM customers WHERE id = :wallet
        """,
        wallet=wallet.id,
        order=order_id,
        top_up=payment.top_up_id,
    )
    person = {"wallet": wallet.id, "mailbox": mailbox, "lowest": None, "highest": None}
    # These locks come after the wallet's and before any code's, and the e-mail address is first.
    query.lock_name(f"payments of {mailbox}")
    if ip and limits.daily_per_ip is not None:
        network = buyer_details.network(ip)
        person |= {"lowest": network[0], "highest": network[-1]}
        query.lock_name(f"payments from {network}")

    # All payments of one order are one purchase.
    purchase = max(payment.amount, payment.order.paid if payment.order else ZERO)
    allowed = limits.first_purchase
    if allowed is not None and purchase > allowed and not _has_paid_before(mailbox, order_id):
        return Excess("first_purchase", allowed, purchase)
    for reason in _DAILY:
        allowed = getattr(limits, reason)
        if allowed is None or (reason == "daily_per_ip" and ip is None):
            continue
        if (counted := payment.amount + _paid_in_a_day(reason, person)) > allowed:
            return Excess(reason, allowed, counted)
    return None


def _has_paid_before(mailbox: str, but_for_order: str | None) -> bool:
    """Tell whether the person has paid before, so that this is not their first purchase.

    A free order shows nothing about its buyer, nor does money that has all gone back.
    """
    sql = """
        SELECT EXISTS (
            SELECT FROM customers c JOIN orders o ON o.customer_id = c.id
            WHERE c.mailbox = :mailbox AND o.id IS DISTINCT FROM :order AND o.total > 0
              AND o.status IN ('paid', 'delivered') AND NOT o.in_review
              AND (o.paid > 0 OR o.provider_code = 'wallet')
        ) OR EXISTS (
            SELECT FROM customers c JOIN payments p ON p.customer_id = c.id
            LEFT JOIN reviews r ON r.payment_id = p.id
            WHERE c.mailbox = :mailbox AND p.amount > p.refunded
              AND (r.status = 'released' OR (r.id IS NULL AND p.order_id IS NULL))
        )
    """
    return bool(query.value(sql, mailbox=mailbox, order=but_for_order))


def _paid_in_a_day(reason: Reason, person: dict[str, object]) -> Decimal:
    """Add up the person's payments credited in the last 24 hours, even if refunded since."""
    sql = f"""
        SELECT coalesce(sum(p.amount), 0) FROM ({_PAYMENTS_OF[reason]}) theirs
        JOIN payments p USING (id)
        JOIN standing_ledger l ON l.payment_id = p.id AND l.kind = 'payment'
        WHERE l.posted_at > now() - interval '24 hours' AND p.provider_code <> '{BankTransfer.name}'
    """
    return Decimal(query.value(sql, **person))
