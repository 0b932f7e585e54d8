"""Reads facts from Przelewy24's webhooks and answers, which word the same fact differently."""

from collections import Counter
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from providers.adapter import CallFailed
from providers.facts import PaymentFact
from providers.fields import AccountNumber, Currency, Hundredths, Identifier, Text
from providers.gateway import is_our_refund_id

UNPAID, VERIFIED, RETURNED = 0, 2, 3
"""The statuses of a transaction. 1 is paid and not verified."""
_REFUND_DONE, _REFUND_REJECTED = 1, 4
"""The statuses in the list of refunds. A webhook says 0 and 1 instead."""


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _SessionFields(Shape):
    order_id: AccountNumber
    session_id: Identifier
    amount: Hundredths
    currency: Currency

    @property
    def our_id(self) -> str:
        """Return our id of the order or top-up. After the dash comes the number of our call."""
        return self.session_id.partition("-")[0]


class Paid(_SessionFields):
    def fact(self, *, is_verified: bool = False) -> PaymentFact:
        return PaymentFact(
            key=f"{self.order_id}:paid",
            type="payment.succeeded",
            transaction_id=self.order_id,
            amount=self.amount,
            currency=self.currency,
            order=self.our_id,
            to_confirm=None if is_verified else self.session_id,
        )


class Transaction(Paid):
    status: int


def _refund_fact(
    order_id: str, refund_id: str, amount: Decimal, currency: str, *, is_done: bool = True
) -> PaymentFact:
    return PaymentFact(
        key=f"{order_id}:refund:{refund_id}:{'done' if is_done else 'rejected'}",
        type="payment.refunded" if is_done else "payment.refund_failed",
        transaction_id=order_id,
        amount=amount,
        currency=currency,
        refund_id=refund_id,
        refund_reference=refund_id if is_our_refund_id(refund_id) else None,
    )


class RefundNotification(_SessionFields):
    """A webhook about a refund. Its `requestId` and `timestamp` are not signed."""

    refunds_uuid: Annotated[Text, Field(max_length=100)]
    status: Literal[0, 1]

    def fact(self) -> PaymentFact:
        name, is_done = self.refunds_uuid or f"unnamed:{self.amount:.2f}", self.status == 0
        fact = _refund_fact(self.order_id, name, self.amount, self.currency, is_done=is_done)
        if fact.refund_reference or not is_done:
            return fact
        return fact.model_copy(update={"order": self.our_id, "to_confirm": self.session_id})


class ListedRefund(Shape):
    request_id: Text = ""
    status: int
    amount: Hundredths

    @property
    def is_ours(self) -> bool:
        """Return whether we asked for it. If so, its `requestId` is also its `refundsUuid`."""
        return is_our_refund_id(self.request_id)

    def fact(self, order_id: str, currency: str) -> PaymentFact | None:
        if self.status not in (_REFUND_DONE, _REFUND_REJECTED):
            return None
        is_done = self.status == _REFUND_DONE
        return _refund_fact(order_id, self.request_id, self.amount, currency, is_done=is_done)


def refund_facts(listed: list[ListedRefund], order_id: str, currency: str) -> list[PaymentFact]:
    """Return the facts of the listed refunds.

    The list gives a refund from the panel no id, so it is named as the nth of its amount.
    """
    ours = [refund.fact(order_id, currency) for refund in listed if refund.is_ours]
    others = Counter(
        refund.amount for refund in listed if refund.status == _REFUND_DONE and not refund.is_ours
    )
    return [fact for fact in ours if fact] + [
        _refund_fact(order_id, f"panel:{amount:.2f}:{nth + 1}", amount, currency)
        for amount, count in others.items()
        for nth in range(count)
    ]


def confirm_panel_refund(notified: PaymentFact, listed: list[ListedRefund]) -> PaymentFact:
    """Confirm a webhook's refund from the panel against the list. Raises CallFailed.

    It cannot be matched with its entry there. So that it does not count beside that entry, it
    becomes a running total.
    """
    fact = notified.model_copy(update={"to_confirm": None})
    alike = {
        refund.status
        for refund in listed
        if refund.amount == notified.amount and not refund.is_ours
    }
    if not alike:
        return fact
    if _REFUND_DONE not in alike:
        raise CallFailed("Przelewy24 does not list the refund as done yet")
    total = sum(refund.amount for refund in listed if refund.status == _REFUND_DONE)
    return fact.model_copy(update={"refund_id": None, "amount": total})
