"""Defines the interface of a payment provider that answers queries and makes refunds."""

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
    """The `reference` of its `StartedCheckout`."""
    total: Decimal
    currency: str
    live: bool
    transaction_id: str | None = None
    """The payment's id. It is known once a fact has reported it, and so for every refund."""

    @property
    def known_as(self) -> str:
        """Return the purchase's id at a provider whose checkout and payment share one id."""
        return self.transaction_id or self.reference


@dataclass(frozen=True)
class RefundRequest:
    """A refund that we ask a provider to make."""

    id: str
    """Our id of the refund: `ref_` and hex digits, the same on every retry."""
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
    """The provider has accepted the refund, and reports its result later."""

    refund_id: str | None = None


RefundAnswer = PaymentFact | UnderWay
"""A refund's state. The fact is a `payment.refunded` or a `payment.refund_failed`."""


class Gateway(HostedCheckout):
    """A payment provider that can be asked about a payment, and can refund it.

    Its calls raise CallFailed, which leaves open what the provider did, unless it is a NotReached
    or a CallRefused: then the provider did nothing.

    A fact in an answer has the same key each time that we ask. It may be the key of the webhook
    that reports the same, but then the two must have equal `dedup_fields`.
    """

    checks_credentials = True
    is_polled: ClassVar[bool] = True
    """False if `query_payment` can tell nothing that we do not know."""
    notifies_of_refunds: ClassVar[bool] = True
    """Whether it reports refunds made in its panel. If not, payments are polled for a month."""
    reports_disputes: ClassVar[bool] = False
    """Whether it reports disputes. If so, staff record none by hand."""
    refund_shows_within: ClassVar[timedelta] = timedelta(minutes=1)
    """The wait before "no such refund" counts, since a call that timed out may still run."""

    @abstractmethod
    def check_credentials(self, live: bool, call: Call) -> None:
        """Test the settings by a call that changes nothing. Raises CallFailed if they fail."""

    @abstractmethod
    def query_payment(self, purchase: Purchase, call: Call) -> list[PaymentFact]:
        """Return all the provider's facts of a purchase, refunds included. There may be none."""

    def close_checkout(self, purchase: Purchase, call: Call) -> None:
        """Stop the page from taking a payment, if the provider has a call for that."""

    @abstractmethod
    def refund(self, refund: RefundRequest, call: Call) -> RefundAnswer:
        """Ask for a refund. It must have the same `refund_id` in every answer and webhook."""

    @abstractmethod
    def find_refund(self, refund: RefundRequest, call: Call) -> RefundAnswer | None:
        """Look up a refund that we may have asked for.

        Return None only if the provider surely has no such refund, so that a retry is safe.
        """
