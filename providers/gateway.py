"""The interface of a payment provider that can be asked about a payment, and can give it back."""

import re
from abc import abstractmethod
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import ClassVar

from providers.adapter import Call, HostedCheckout
from providers.facts import PaymentFact


@dataclass(frozen=True)
class Purchase:
    """A checkout that we opened, for an order or a top-up."""

    order_id: str
    reference: str
    """That of its `StartedCheckout`."""
    total: Decimal
    currency: str
    live: bool
    transaction_id: str | None = None
    """Known once a fact has told of its payment, and so for every refund."""

    @property
    def known_as(self) -> str:
        """To a provider whose checkout and payment have one id."""
        return self.transaction_id or self.reference


@dataclass(frozen=True)
class RefundRequest:
    id: str
    """Ours: `ref_` and hex digits, the same on every try."""
    purchase: Purchase
    amount: Decimal
    asked_at: datetime
    hook_url: str
    known_refund_ids: frozenset[str] = frozenset()
    """The payment's refunds that we had heard of before we first asked for this one."""


def is_our_refund_id(text: str) -> bool:
    return re.fullmatch("ref_[0-9a-f]{1,64}", text) is not None


@dataclass(frozen=True)
class UnderWay:
    """The provider has taken the refund on, and tells its result later."""

    refund_id: str | None = None


RefundAnswer = PaymentFact | UnderWay
"""The fact is a `payment.refunded` or a `payment.refund_failed`."""


class Gateway(HostedCheckout):
    """Its calls raise CallFailed, which leaves open what the provider did, unless it is a
    NotReached or a CallRefused: then the provider did nothing.

    A fact in an answer has a key that is the same on every asking. It may be the key of the
    notification that tells the same, but then the two must have one essence.
    """

    checks_credentials = True
    is_polled: ClassVar[bool] = True
    """False if `query_payment` can tell nothing that we do not know."""
    notifies_of_refunds: ClassVar[bool] = True
    """Of those made in its own panel. If not, paid payments are asked about for a month."""
    reports_disputes: ClassVar[bool] = False
    """Then staff record none by hand."""
    refund_shows_within: ClassVar[timedelta] = timedelta(minutes=1)
    """A call that we gave up on may still be at work: "no such refund" counts only after this."""

    @abstractmethod
    def check_credentials(self, live: bool, call: Call) -> None:
        """A call that changes nothing, and fails unless the provider accepts the settings."""

    @abstractmethod
    def query_payment(self, purchase: Purchase, call: Call) -> list[PaymentFact]:
        """All that the provider knows of it, refunds included. Empty while nothing has happened."""

    def close_checkout(self, purchase: Purchase, call: Call) -> None:
        """Stops the page from taking a payment, if the provider has a call for that."""

    @abstractmethod
    def refund(self, refund: RefundRequest, call: Call) -> RefundAnswer:
        """A refund has one `refund_id`, in every answer and every notification."""

    @abstractmethod
    def find_refund(self, refund: RefundRequest, call: Call) -> RefundAnswer | None:
        """None only if the provider surely has no such refund, so that asking again is safe."""
