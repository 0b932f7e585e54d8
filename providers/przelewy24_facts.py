"""What Przelewy24 tells. Its notifications and its answers have different words for one fact."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from providers.facts import PaymentFact
from providers.fields import AccountNumber, Currency, Hundredths, Identifier, Text
from providers.gateway import is_our_refund_id

UNPAID, VERIFIED, RETURNED = 0, 2, 3
"""Of a transaction. 1 is paid and not verified."""
_REFUND_DONE, _REFUND_REJECTED = 1, 4
"""In the list of refunds. A notification says 0 and 1."""


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Paid(Shape):
    order_id: AccountNumber
    session_id: Identifier
    amount: Hundredths
    currency: Currency

    def fact(self, *, is_verified: bool = False) -> PaymentFact:
        return PaymentFact(
            key=f"{self.order_id}:paid",
            type="payment.succeeded",
            transaction_id=self.order_id,
            amount=self.amount,
            currency=self.currency,
            # After the dash comes the number of our call.
            order=self.session_id.partition("-")[0],
            to_confirm=None if is_verified else self.session_id,
        )


class Transaction(Paid):
    status: int


def _refund_fact(
    order_id: str, refund_id: str, amount: Decimal, currency: str, *, is_done: bool
) -> PaymentFact:
    """Without a `refund_id` it is a running total."""
    name = refund_id or f"total:{amount:.2f}"
    return PaymentFact(
        key=f"{order_id}:refund:{name}:{'done' if is_done else 'rejected'}",
        type="payment.refunded" if is_done else "payment.refund_failed",
        transaction_id=order_id,
        amount=amount,
        currency=currency,
        refund_id=refund_id or None,
        refund_reference=refund_id if is_our_refund_id(refund_id) else None,
    )


class RefundNews(Shape):
    """Its `requestId` and `timestamp` are not signed."""

    order_id: AccountNumber
    refunds_uuid: Annotated[Text, Field(max_length=100)]
    amount: Hundredths
    currency: Currency
    status: Literal[0, 1]

    def fact(self) -> PaymentFact:
        return _refund_fact(
            self.order_id, self.refunds_uuid, self.amount, self.currency, is_done=self.status == 0
        )


class ListedRefund(Shape):
    request_id: Text = ""
    status: int
    amount: Hundredths

    def fact(self, order_id: str, currency: str) -> PaymentFact | None:
        """Of one of ours, which has one value as its `requestId` and its `refundsUuid`."""
        if self.status not in (_REFUND_DONE, _REFUND_REJECTED):
            return None
        is_done = self.status == _REFUND_DONE
        return _refund_fact(order_id, self.request_id, self.amount, currency, is_done=is_done)


def refund_facts(listed: list[ListedRefund], order_id: str, currency: str) -> list[PaymentFact]:
    """The list lacks the id by which a refund from the panel is notified. So those count only in a
    running total, which is never added to single refunds."""
    ours = [it.fact(order_id, currency) for it in listed if is_our_refund_id(it.request_id)]
    facts = [it for it in ours if it]
    done = [it for it in listed if it.status == _REFUND_DONE]
    if any(not is_our_refund_id(it.request_id) for it in done):
        total = sum((it.amount for it in done), Decimal())
        facts.append(_refund_fact(order_id, "", total, currency, is_done=True))
    return facts
