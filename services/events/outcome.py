"""What settling carries from one step to the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

from providers.facts import PaymentFact
from services.common.money import ZERO


@dataclass(frozen=True)
class Wallet:
    """A customer, as the owner of money."""

    id: str
    email: str


@dataclass
class LineItem:
    product_id: int
    sku: str
    name: str
    price: Decimal
    quantity: int


@dataclass
class LockedOrder:
    """An order whose row this transaction holds. Changes are written by `orders.save`."""

    id: str
    wallet: Wallet
    lines: list[LineItem]
    total: Decimal
    provider_code: str
    status: str = "pending"
    paid: Decimal = ZERO
    returned: Decimal = ZERO
    transaction_id: str | None = None
    coupon_id: str | None = None
    channel: str = "api"
    in_review: bool = False
    kept_when_locked: tuple[str, Decimal] | None = None
    """Why money of it had brought no goods, and how much. Its buyer is told of any more."""

    @property
    def spent(self) -> Decimal:
        """What the wallet has paid for it and not got back."""
        return self.total - self.returned if self.transaction_id else ZERO

    @property
    def surplus(self) -> Decimal:
        """What its payments brought beyond that. Below zero, the shop is owed money."""
        return self.paid - (ZERO if self.provider_code == "wallet" else self.spent)

    @property
    def description(self) -> str:
        return ", ".join(f"{line.quantity} × {line.name}" for line in self.lines)


@dataclass
class LockedPayment:
    """A payment whose row this transaction holds."""

    id: str
    provider_code: str
    status: str | None
    amount: Decimal
    gone_back: Decimal
    wallet: Wallet | None
    """None until a success has credited it."""
    order: LockedOrder | None
    facts: list[PaymentFact]
    """Those that count so far."""
    top_up_id: str | None = None
    has_limits: bool = False
    """Whether the shop has set a fraud limit."""
    credited_by: str | None = None
    """The event, if it is this transaction that credits it."""
    named_orders: dict[str, LockedOrder] = field(default_factory=dict)
    """Those that its unsettled events name, by what they call them. They are locked too."""

    @property
    def order_id(self) -> str | None:
        return self.order.id if self.order else None


@dataclass(frozen=True)
class ReceivedSms:
    id: str
    sender: str
    number: str
    text: str
    number_is_ours: bool = False
    """It was added on a connection of the provider that told of the message."""


@dataclass
class Outcome:
    """What one event did."""

    event_id: str
    type: str
    status: Literal["settled", "waiting", "ignored"] = "settled"
    changed: bool = False
    """Whether the inbox and the CRM have anything to hear."""
    notes: list[str] = field(default_factory=list)
    ledger_ids: list[str] = field(default_factory=list)
    wallet: Wallet | None = None
    transaction_id: str | None = None
    order: LockedOrder | None = None
    bought: bool = False
    """This event paid the order, so the codes go out under it."""
    reserves: bool = False
    """It paid a part of the order, for which codes are to be set aside."""
    codes: Sequence[int] = ()
    """The ids of codes that were set aside for an order that waited, and now go out."""
    delivered: bool = False
    """Codes went out under this event, so they are to be mailed."""
    sms: ReceivedSms | None = None
    sent_id: str | None = None
    """The SMS of ours whose status it told."""
    contact: str | None = None
    """Whom the CRM files it under, if not the sender of its SMS or the owner of its wallet."""
    write_line: Callable[[], None] | None = None
    """Writes its inbox line, if that is a person's message."""
    thread_id: str | None = None

    def did(self, note: str) -> None:
        self.changed = True
        self.notes.append(note)

    def ignore(self, why: str) -> None:
        self.status = "ignored"
        self.notes.append(why)

    @property
    def summary(self) -> str:
        return " ".join(self.notes)
