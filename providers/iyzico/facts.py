"""Reads facts from iyzico's webhooks, payment results and refund reports."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from providers.confirming import NotConfirmed
from providers.facts import Fact, OtherFact, PaymentFact, PaymentType
from providers.fields import Amount, Identifier, Text
from providers.gateway import Purchase, is_our_refund_id

PaymentId = Annotated[Identifier, Field(max_length=64)]
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,64}$")]

# The other interim statuses, such as INIT_THREEDS, say only that the buyer began.
_STATUSES: dict[str, PaymentType] = {
    "SUCCESS": "payment.succeeded",
    "FAILURE": "payment.failed",
    "INIT_BANK_TRANSFER": "payment.pending",
    "PENDING_CREDIT": "payment.pending",
}
_APPROVED, _REJECTED = 1, -1


class Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Notification(Shape):
    iyzi_event_type: Word
    iyzi_payment_id: PaymentId = Field(validation_alias=AliasChoices("iyziPaymentId", "paymentId"))
    status: Word
    token: Identifier | None = None
    payment_conversation_id: Text = ""

    def fact(self) -> Fact:
        kind, payment_id, status = self.iyzi_event_type, self.iyzi_payment_id, self.status
        is_of_a_form = self.token and "REFUND" not in kind and "CANCEL" not in kind
        if not is_of_a_form or status not in _STATUSES:
            return OtherFact(key=f"{payment_id}:{kind}:{status}", provider_type=f"{kind} {status}")
        return PaymentFact(
            key=f"{payment_id}:{status}",
            type=_STATUSES[status],
            transaction_id=payment_id,
            order=self.payment_conversation_id[:255],
            to_confirm=self.token,
        )


def _plain(amount: Decimal | None) -> str:
    return "" if amount is None else f"{amount.normalize():f}"


class Result(Shape):
    """The result of the newest attempt to pay on a form."""

    payment_status: Word
    payment_id: PaymentId | None = None
    fraud_status: int | None = None
    price: Amount | None = None
    paid_price: Amount | None = None
    currency: Text = ""
    basket_id: Text = ""
    conversation_id: Text = ""
    token: Text = ""
    signature: Text = ""

    def signed_parts(self, *, of_a_form: bool) -> list[str]:
        parts = [self.payment_id or "", self.currency, self.basket_id, self.conversation_id]
        parts += [_plain(self.paid_price), _plain(self.price)]
        return [self.payment_status, *parts, self.token] if of_a_form else parts

    def fact(self, purchase: Purchase) -> PaymentFact | None:
        """Return the result's fact, or None while the buyer can still pay. Raises NotConfirmed."""
        kind, state = _STATUSES.get(self.payment_status), self.payment_status
        if self.fraud_status == _REJECTED:
            kind, state = "payment.failed", "FRAUD_REJECTED"
        elif kind == "payment.failed" and self.payment_id != purchase.transaction_id:
            return None  # A declined card ends nothing. A payment that was under way does.
        elif kind == "payment.succeeded":
            self._must_be_for(purchase)
            if self.fraud_status != _APPROVED:
                kind, state = "payment.pending", "FRAUD_REVIEW"
        if kind is None or self.payment_id is None:
            return None
        is_paid = kind == "payment.succeeded"
        return PaymentFact(
            key=f"{self.payment_id}:{state}",
            type=kind,
            transaction_id=self.payment_id,
            order=purchase.order_id,
            # Not `paid_price`: what instalments add to it is iyzico's.
            amount=self.price if is_paid else None,
            currency=self.currency if is_paid else None,
            amount_was_fetched=is_paid,
        )

    def _must_be_for(self, purchase: Purchase) -> None:
        if self.basket_id != purchase.order_id:
            raise NotConfirmed("iyzico's payment is for another basket")
        paid = min(self.price or Decimal(), self.paid_price or Decimal())
        if (self.currency, self.price, paid) != (purchase.currency, purchase.total, purchase.total):
            reported = paid if self.price == purchase.total else self.price
            raise NotConfirmed(
                f"iyzico's payment is of {_plain(reported)} {self.currency[:3]}, "
                f"not {_plain(purchase.total)} {purchase.currency}"
            )


def refunded(payment_id: str, refund_id: str, amount: Decimal, currency: str) -> PaymentFact:
    return PaymentFact(
        key=f"{payment_id}:refund:{refund_id}",
        type="payment.refunded",
        transaction_id=payment_id,
        amount=amount,
        currency=currency,
        refund_id=refund_id,
        refund_reference=refund_id if is_our_refund_id(refund_id) else None,
    )


class ReportedRefund(Shape):
    """A refund or a cancel, as iyzico's report lists it."""

    theirs: PaymentId = Field(validation_alias=AliasChoices("refundTxId", "refundId"))
    label: Text = Field(
        default="", validation_alias=AliasChoices("refundConversationId", "cancelConversationId")
    )
    refund_price: Amount
    refund_status: int

    @property
    def refund_id(self) -> str:
        """Return our id for a refund that we asked for, since iyzico's answer to it has no id."""
        return self.label if is_our_refund_id(self.label) else self.theirs

    @property
    def is_done(self) -> bool:
        return self.refund_status == 1


class _Item(Shape):
    refunds: list[ReportedRefund] | None = None


class ReportedPayment(Shape):
    """One payment in iyzico's report."""

    payment_id: PaymentId
    item_transactions: list[_Item]
    cancels: list[ReportedRefund] | None = None

    @property
    def refunds(self) -> list[ReportedRefund]:
        """Return the refunds, including any of ours that iyzico carried out as a cancel."""
        ours = [cancel for cancel in self.cancels or () if is_our_refund_id(cancel.label)]
        return [refund for item in self.item_transactions for refund in item.refunds or ()] + ours

    def facts(self, currency: str) -> list[PaymentFact]:
        found = [
            refunded(self.payment_id, refund.refund_id, refund.refund_price, currency)
            for refund in self.refunds
            if refund.is_done
        ]
        if any(
            cancel.is_done and not is_our_refund_id(cancel.label) for cancel in self.cancels or ()
        ):
            key = f"{self.payment_id}:CANCEL"
            found += [
                PaymentFact(key=key, type="payment.cancelled", transaction_id=self.payment_id)
            ]
        return found


class Report(Shape):
    status: Literal["success"]
    payments: list[ReportedPayment]
