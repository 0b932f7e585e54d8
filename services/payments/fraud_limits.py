"""Keeps the owner's limits on card money, and checks whether a payment exceeds one."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from decimal import Decimal
from functools import cached_property
from typing import Literal, NamedTuple

from models import User, bulk, query
from providers.bank_transfer.adapter import BankTransfer
from services.common.money import ZERO
from services.common.phrases import Phrase
from services.connections import buyer_details
from services.events import activity
from services.events.outcome import LockedOrder, LockedPayment, Wallet
from services.orders import order_store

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

# Each step is a subquery by one key. A join would be planned for tables that a rush outgrows.
_WALLETS = "(SELECT id FROM customers WHERE mailbox = g.mailbox OFFSET 0) c"
_PAYMENTS_OF: dict[Reason, str] = {
    "daily_per_customer": "SELECT * FROM payments WHERE customer_id = g.wallet_id OFFSET 0",
    "daily_per_email": f"""
        SELECT p.* FROM {_WALLETS},
        LATERAL (SELECT * FROM payments WHERE customer_id = c.id OFFSET 0) p
    """,
    "daily_per_ip": """
        SELECT p.* FROM (SELECT id FROM orders WHERE ip BETWEEN g.lowest AND g.highest OFFSET 0) o,
        LATERAL (SELECT * FROM payments WHERE order_id = o.id OFFSET 0) p
        UNION ALL
        SELECT p.* FROM (SELECT id FROM top_ups WHERE ip BETWEEN g.lowest AND g.highest OFFSET 0) t,
        LATERAL (SELECT * FROM payments WHERE top_up_id = t.id OFFSET 0) p
    """,
}
# The payments that were credited in the last 24 hours, even if refunded since.
_PAID_IN_A_DAY = f"""
    SELECT coalesce(sum(amount), 0) FROM ({{payments}}) theirs
    WHERE provider_code <> '{BankTransfer.name}' AND now() - interval '24 hours' < (
        SELECT posted_at FROM standing_ledger WHERE payment_id = theirs.id AND kind = 'payment'
    )
"""
# A free order shows nothing about its buyer, nor does money that has all gone back.
_HAS_PAID_BEFORE = f"""
    SELECT true FROM {_WALLETS}, LATERAL (
        SELECT FROM (SELECT * FROM orders WHERE customer_id = c.id OFFSET 0) o
        WHERE id IS DISTINCT FROM g.order_id AND total > 0 AND status IN ('paid', 'delivered')
          AND NOT in_review AND (paid > 0 OR provider_code = 'wallet')
        UNION ALL SELECT FROM (SELECT * FROM payments WHERE customer_id = c.id OFFSET 0) p
        WHERE amount > refunded AND coalesce(
            (SELECT status = 'released' FROM reviews WHERE payment_id = p.id), order_id IS NULL
        )
    ) purchases LIMIT 1
"""
_SUMS = ", ".join(
    f"CASE WHEN :{reason} THEN ({_PAID_IN_A_DAY.format(payments=payments)}) END AS {reason}"
    for reason, payments in _PAYMENTS_OF.items()
)
_COUNT = bulk.Statement(
    "wallet_id text, order_id text, mailbox text, lowest inet, highest inet",
    f"""
    SELECT CASE WHEN :first_purchase THEN ({_HAS_PAID_BEFORE}) END AS has_paid_before, {_SUMS}
    FROM given g ORDER BY place
    """,
)
_LOCK_WALLETS = bulk.Statement(
    "wallet_id text, order_id text, top_up_id text",
    """
    SELECT place, mailbox, coalesce(
        (SELECT ip FROM orders WHERE id = g.order_id),
        (SELECT ip FROM top_ups WHERE id = g.top_up_id)
    ) AS ip
    FROM given g JOIN customers c ON c.id = wallet_id ORDER BY c.id FOR NO KEY UPDATE OF c
    """,
)


class Payer(NamedTuple):
    """The wallet that a payment credits, and the order or the top-up that it is for."""

    wallet_id: str
    order_id: str | None
    top_up_id: str | None = None


class _Record(NamedTuple):
    """What the limits count of a person, apart from the payment at hand."""

    names: set[str]
    """Their e-mail address and network. Payments that share neither do not count each other."""
    has_paid_before: bool
    paid_in_a_day: dict[Reason, Decimal]
    """The sum for each daily limit that applies to them."""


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


class Check:
    """Checks payments against the limits, one after another in one transaction."""

    def __init__(self) -> None:
        self._read_ahead: dict[Payer, _Record] = {}
        self._names_checked: set[str] = set()
        self._unsaved_orders: list[LockedOrder] = []

    @cached_property
    def _limits(self) -> Limits:
        return current()

    def read_ahead(self, payers: Sequence[Payer]) -> None:
        """Read the records of many payers at once, before any of their payments is applied."""
        self._read_ahead = self._lock_and_read(payers)

    def excess(self, payment: LockedPayment, wallet: Wallet) -> Excess | None:
        """Return the first limit that a payment exceeds, if any.

        The payment is credited, and its row is not yet saved.
        """
        if payment.provider_code == BankTransfer.name or not payment.amount:
            return None
        record = self._record_of(Payer(wallet.id, payment.order_id, payment.top_up_id))
        if payment.order:
            self._unsaved_orders.append(payment.order)

        # All payments of one order are one purchase.
        purchase = max(payment.amount, payment.order.paid if payment.order else ZERO)
        allowed = self._limits.first_purchase
        if allowed is not None and purchase > allowed and not record.has_paid_before:
            return Excess("first_purchase", allowed, purchase)
        for reason, paid in record.paid_in_a_day.items():
            if (counted := payment.amount + paid) > (allowed := getattr(self._limits, reason)):
                return Excess(reason, allowed, counted)
        return None

    def _record_of(self, payer: Payer) -> _Record:
        """Return the record that was read ahead, unless the person has paid since then."""
        record = self._read_ahead.get(payer)
        if record is None or record.names & self._names_checked:
            while self._unsaved_orders:  # They count, and settle would save them only later.
                order_store.save(self._unsaved_orders.pop())
            bulk.flush()
            record = self._lock_and_read([payer])[payer]
        self._names_checked |= record.names
        return record

    def _lock_and_read(self, payers: Sequence[Payer]) -> dict[Payer, _Record]:
        """Read the payers' records.

        Until the transaction ends, their other payments wait here, and then they count these.
        """
        is_set = {name: amount is not None for name, amount in vars(self._limits).items()}
        people = [payer._asdict() for payer in payers]
        names: list[set[str]] = [set() for _ in payers]
        for place, mailbox, ip in _LOCK_WALLETS(people):
            people[place - 1]["mailbox"] = mailbox
            names[place - 1].add(f"payments of {mailbox}")
            if ip and is_set["daily_per_ip"]:
                network = buyer_details.network(ip)
                people[place - 1] |= {"lowest": network[0], "highest": network[-1]}
                names[place - 1].add(f"payments from {network}")
        query.lock_name(*set().union(*names))  # After the wallets' locks, and before any code's.

        records = {}
        counts = _COUNT(people, **is_set).mappings()
        for payer, person, theirs, counted in zip(payers, people, names, counts, strict=True):
            applies = is_set | {"daily_per_ip": "lowest" in person}
            sums = {reason: counted[reason] for reason in _PAYMENTS_OF if applies[reason]}
            records[payer] = _Record(theirs, bool(counted["has_paid_before"]), sums)
        return records
