"""Reads facts from PayU's orders and refunds, in a webhook or in the answer to a call."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from providers.facts import Fact, OtherFact, PaymentFact, PaymentType
from providers.fields import Currency, Hundredths, Identifier, Party, Text
from providers.gateway import is_our_refund_id

# PENDING is left out: it says only that the buyer began, and one who walks away leaves it so for
# days. It must not keep the codes reserved, or tell the buyer not to pay.
_STATUSES: dict[str, PaymentType] = {
    "WAITING_FOR_CONFIRMATION": "payment.pending",
    "COMPLETED": "payment.succeeded",
    "CANCELED": "payment.failed",
}
_REFUND_STATUSES: dict[str, PaymentType] = {
    "FINALIZED": "payment.refunded",
    "CANCELED": "payment.refund_failed",
}


class CamelCase(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Order(CamelCase):
    order_id: Identifier
    status: Identifier
    ext_order_id: Text = ""
    total_amount: Hundredths | None = None
    currency_code: Currency | None = None


class _OrderNotification(CamelCase):
    order: Order


class _StatusError(CamelCase):
    code: Party = ""
    description: Text = ""


class Refund(CamelCase):
    refund_id: Identifier
    status: Identifier
    amount: Hundredths
    currency_code: Currency | None = None
    ext_refund_id: Text = ""
    status_error: _StatusError | None = None

    @property
    def reference(self) -> str | None:
        return self.ext_refund_id if is_our_refund_id(self.ext_refund_id) else None


class _RefundNotification(CamelCase):
    order_id: Identifier
    refund: Refund


def order_fact(order: Order) -> Fact:
    key = f"{order.order_id}:{order.status}"
    if (kind := _STATUSES.get(order.status)) is None:
        return OtherFact(key=key, provider_type=order.status)
    is_paid = kind == "payment.succeeded"
    if is_paid and not (order.total_amount and order.currency_code):
        raise ValueError("order has no totalAmount or no currencyCode")
    return PaymentFact(
        key=key,
        type=kind,
        transaction_id=order.order_id,
        amount=order.total_amount if is_paid else None,
        currency=order.currency_code if is_paid else None,
        # After the dash comes the number of our call.
        order=order.ext_order_id.partition("-")[0][:255] or order.order_id,
    )


def refund_fact(order_id: str, refund: Refund, key_ending: str = "") -> Fact:
    key = f"{order_id}:refund:{refund.refund_id}:{refund.status}{key_ending}"
    if (kind := _REFUND_STATUSES.get(refund.status)) is None:
        return OtherFact(key=key, provider_type=f"refund {refund.status}")
    error = refund.status_error
    return PaymentFact(
        key=key,
        type=kind,
        transaction_id=order_id,
        refund_id=refund.refund_id,
        refund_reference=refund.reference,
        amount=refund.amount,
        currency=refund.currency_code,
        detail=f"{error.code} {error.description}".strip()[:300] if error else None,
    )


def notification_fact(document: object) -> Fact:
    if isinstance(document, dict) and document.get("refund"):
        notification = _RefundNotification.model_validate(document)
        return refund_fact(notification.order_id, notification.refund)
    return order_fact(_OrderNotification.model_validate(document).order)
