"""Defines the tables of wallets, holds and ledger rows, and the ledger's accounts."""

from datetime import datetime
from decimal import Decimal

from sqlalchemy import (
    CheckConstraint,
    Computed,
    Index,
    case,
    exists,
    func,
    select,
)
from sqlalchemy.orm import Mapped, column_property, mapped_column, relationship

from models.base import Now, Serial, TenantTable, Total, belongs_to_tenant, index, key, refers
from models.events import Event
from models.messages import Message
from models.money.transfers import CreditedTransfer
from models.orders import Order

# kind: (from, to). The tenant's own accounts are sums, so no row exists that every sale must lock.
ACCOUNTS = {
    "payment": ("provider", "wallet"),
    "purchase": ("wallet", "sales"),
    "return": ("sales", "wallet"),
    "refund": ("wallet", "provider"),
    "sms_in": ("wallet", "sms_revenue"),
    "sms_out": ("wallet", "sms_revenue"),
    "adjustment": ("adjustments", "wallet"),
    "opening": ("opening", "wallet"),
}
_MOVES = [
    *((kind, *accounts) for kind, accounts in ACCOUNTS.items()),
    ("adjustment", "wallet", "adjustments"),
]
KINDS = (*ACCOUNTS, "reversal")
DEBITS = ("purchase", "sms_in", "sms_out")
MOVE = r"(cus_[0-9a-f]+)[:](in|out)$"
"""The end of the event id of an adjustment that moves a guest's money. It captures their id."""


class Customer(TenantTable):
    """A customer and their wallet."""

    __tablename__ = "customers"
    __table_args__ = (
        key("id"),
        belongs_to_tenant(),
        index("one_customer_per_email", "email", where="NOT guest", unique=True),
        index("wallets_of_email", "email"),
        index("wallets_of_mailbox", "mailbox"),
        index(
            "one_customer_per_reference",
            "transfer_reference",
            where="transfer_reference IS NOT NULL",
            unique=True,
        ),
        index("wallets_collected", "collected_by", where="collected_by IS NOT NULL"),
        refers("customers", collected_by="id"),
        refers("tiers", tier_id="id"),
        index("customers_in_order", "seq"),
        index("customers_to_invite", "seq", where="moved_in_at IS NOT NULL AND invited_at IS NULL"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    email: Mapped[str]
    mailbox: Mapped[str] = mapped_column(
        Computed("regexp_replace(email, '[+][^@]*@', '@')", persisted=True)
    )
    """The address without a `+tag`: one person, to the fraud limits."""
    balance: Mapped[Total]
    """The balance, including what is held."""
    guest: Mapped[bool] = mapped_column(server_default="false")
    """Whether this is one guest order's wallet. Nobody has proved that its address is theirs."""
    collected_by: Mapped[str | None]
    collected: Mapped[Total]
    """The amount that `collected_by` moved out of this guest's wallet, and so is liable for."""
    blocked: Mapped[bool] = mapped_column(server_default="false")
    tier_id: Mapped[str | None]
    """The customer's tier. A customer who has one is a dealer."""
    sms_cap_lifted: Mapped[bool] = mapped_column(server_default="false")
    """Until staff set it, the customer counts as new and sends only so many SMS a day."""
    sms_daily_cap: Mapped[int | None]
    """A daily cap that replaces the shop's, while the cap is not lifted."""
    warn_below: Mapped[Decimal | None]
    """A mail goes out when the balance falls below it. Zero if the customer wants none."""
    transfer_reference: Mapped[str | None]
    """The reference for the title of their bank transfers. It never changes."""
    name: Mapped[str | None]
    phone: Mapped[str | None]
    company: Mapped[str | None]
    address: Mapped[str | None]
    tax_id: Mapped[str | None]
    moved_in_at: Mapped[datetime | None]
    """When a sheet of another shop's customers first named them."""
    invited_at: Mapped[datetime | None]
    anonymised_at: Mapped[datetime | None]
    created_at: Mapped[Now]


class Hold(TenantTable):
    """Money in a wallet that is kept for one purpose. It has not moved, so it is no ledger row."""

    __tablename__ = "holds"
    __table_args__ = (
        key("seq"),
        index("one_hold_per_order", "order_id", unique=True),
        index("one_hold_per_message", "message_id", unique=True),
        index("one_hold_per_review", "review_id", where="review_id IS NOT NULL", unique=True),
        CheckConstraint(
            "num_nonnulls(order_id, message_id, review_id, refund_id) = 1", name="one_purpose"
        ),
        CheckConstraint("amount > 0", name="positive_amount"),
        refers("customers", customer_id="id"),
        refers("orders", order_id="id"),
        refers("messages", message_id="id"),
        refers("reviews", review_id="id"),
        refers("refunds", refund_id="id"),
        index("one_hold_per_refund", "refund_id", where="refund_id IS NOT NULL", unique=True),
        index("holds_of_wallet", "customer_id"),
    )

    seq: Mapped[Serial]
    order_id: Mapped[str | None]
    message_id: Mapped[str | None]
    review_id: Mapped[str | None]
    refund_id: Mapped[str | None]
    customer_id: Mapped[str]
    amount: Mapped[Decimal]


class LedgerRow(TenantTable):
    """An amount moved between two accounts, so the books balance by construction. Append-only."""

    __tablename__ = "ledger"
    __table_args__ = (
        key("id"),
        CheckConstraint("amount > 0", name="positive_amount"),
        CheckConstraint(
            f"(kind, from_account, to_account) IN ({', '.join(map(repr, _MOVES))})"
            " OR kind = 'reversal'",
            name="kind_fixes_the_accounts",
        ),
        CheckConstraint(
            "(kind = 'reversal') = (reverses IS NOT NULL)", name="reversal_names_a_row"
        ),
        Index(
            "one_row_per_event_and_kind",
            *("tenant_id", "event_id", "kind", "reverses"),
            unique=True,
            postgresql_nulls_not_distinct=True,
        ),
        index("one_reversal_per_row", "reverses", where="reverses IS NOT NULL", unique=True),
        index("one_debit_per_event", "event_id", where=f"kind IN {DEBITS}", unique=True),
        index("one_credit_per_payment", "payment_id", where="kind = 'payment'", unique=True),
        index("one_opening_per_wallet", "customer_id", where="kind = 'opening'", unique=True),
        index("one_purchase_per_order", "order_id", where="kind = 'purchase'", unique=True),
        index("one_charge_per_message", "message_id", where="message_id IS NOT NULL", unique=True),
        refers("events", event_id="id"),
        refers("customers", customer_id="id"),
        refers("orders", order_id="id"),
        refers("payments", payment_id="id"),
        refers("messages", message_id="id"),
        refers("ledger", reverses="id"),
        index("ledger_in_order", "seq"),
        index("money_back_of_payment", "payment_id", where="kind IN ('refund', 'reversal')"),
        index("ledger_of_wallet", "customer_id", "seq"),
        index("ledger_of_order", "order_id", where="order_id IS NOT NULL"),
        index("ledger_in_debt", "customer_id", where="balance_after < 0"),
        index("ledger_by_time", "posted_at"),
        index("ledger_by_kind", "kind", "posted_at"),
    )

    id: Mapped[str]
    seq: Mapped[Serial]
    event_id: Mapped[str]
    kind: Mapped[str]
    from_account: Mapped[str]
    to_account: Mapped[str]
    amount: Mapped[Decimal]
    customer_id: Mapped[str]
    balance_after: Mapped[Decimal]
    order_id: Mapped[str | None]
    payment_id: Mapped[str | None]
    message_id: Mapped[str | None]
    reverses: Mapped[str | None]
    """The row that this one reverses."""
    posted_at: Mapped[Now]

    message: Mapped[Message | None] = relationship(viewonly=True, lazy="raise")
    """The SMS. It is joined on reading, since its status changes and a ledger row never does."""


def _derive_columns() -> None:
    """Add the derived columns that pages show. Each reads other tables only for its kind of row."""
    row, mirror = LedgerRow.__table__.c, LedgerRow.__table__.alias().c
    is_adjustment, guest_id = row.kind == "adjustment", func.substring(row.event_id, MOVE)
    is_transfer = exists().where(CreditedTransfer.payment_id == row.payment_id)
    cause = select(Event.type).where(Event.id == row.event_id).correlate_except(Event)
    order = select(Order.id).where(Order.customer_id == guest_id).correlate_except(Order)
    # Not EXISTS, which may be planned as one pass over the whole ledger.
    reversal = select(mirror.id).where(mirror.reverses == row.id).correlate(LedgerRow.__table__)
    derived = {
        "is_by_staff": case(
            (is_adjustment, guest_id.is_(None)),
            (row.kind == "payment", is_transfer.correlate_except(CreditedTransfer)),
            else_=False,
        ),
        "is_reversed": reversal.limit(1).scalar_subquery().is_not(None),
        "is_correction": case(
            (row.kind == "reversal", cause.scalar_subquery().endswith("corrected")), else_=False
        ),
        "moved_for_order": case(
            (is_adjustment, order.order_by(Order.seq.desc()).limit(1).scalar_subquery())
        ),
    }
    for name, expression in derived.items():
        setattr(LedgerRow, name, column_property(expression))


_derive_columns()
