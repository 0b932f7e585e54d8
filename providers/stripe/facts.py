"""Reads facts from Stripe's objects, whether an event carries them or a call returns them."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, Field, StrictBool

from providers.facts import Fact, OtherFact, PaymentFact, PaymentType
from providers.fields import Currency, Identifier, Moment, Party, storable
from providers.gateway import is_our_refund_id

# The scale is Stripe's, not the currency's: ISK and UGX have no cents, yet it counts 100ths.
_ZERO_DECIMAL = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"
_THREE_DECIMAL = "BHD JOD KWD OMR TND"
_SCALE = dict.fromkeys(_ZERO_DECIMAL.split(), 1) | dict.fromkeys(_THREE_DECIMAL.split(), 1000)

MinorUnits = Annotated[int, Field(strict=True, ge=0, lt=10**12)]

_REFUND_STATUSES: dict[str, PaymentType] = {
    # Stripe has committed itself to a pending refund, and the charge's running total counts it.
    "pending": "payment.refunded",
    "succeeded": "payment.refunded",
    "failed": "payment.refund_failed",
    "canceled": "payment.refund_failed",
}
_DISPUTE_ENDINGS: dict[str, PaymentType] = {
    "won": "payment.dispute_won",
    "lost": "payment.dispute_lost",
    "warning_closed": "payment.dispute_won",
}


def scale(currency: str) -> int:
    """Return how many of Stripe's minor units make one unit of the currency."""
    return _SCALE.get(currency, 100)


def _money(minor_units: int | None, currency: str | None) -> dict[str, Any]:
    if minor_units is None or currency is None:
        raise ValueError("data.object has no amount or no currency")
    return {"amount": Decimal(minor_units) / scale(currency), "currency": currency}


class Object(BaseModel):
    path: ClassVar[str]
    """The API's path for objects of this kind."""

    id: Identifier
    payment_intent: Identifier | None = None
    livemode: StrictBool | None = None
    status: Party = ""
    metadata: dict[str, Any] | None = None

    def _from_metadata(self, name: str) -> str | None:
        return storable(str((self.metadata or {}).get(name) or ""))[:255] or None

    def _fact(self, kind: PaymentType, state: str = "", /, **fields: Any) -> PaymentFact:
        """Build a fact keyed by the object and its state, as an answer has no event id."""
        return PaymentFact(
            key=f"{self.id}:{state or kind.removeprefix('payment.')}",
            type=kind,
            # A session that nobody tried to pay has no payment intent.
            transaction_id=self.payment_intent or self.id,
            live=self.livemode,
            **fields,
        )

    def told_by(self, event_type: str, at: datetime | None) -> PaymentFact | None:
        """Return the fact that an event about this object reports, or None if it moves nothing."""
        return None


class Session(Object):
    path = "checkout/sessions"

    payment_status: str | None = None
    currency: Currency | None = None
    amount_total: MinorUnits | None = None

    def fact(self, kind: PaymentType, at: datetime | None = None) -> PaymentFact:
        money = _money(self.amount_total, self.currency) if kind == "payment.succeeded" else {}
        # Not `client_reference_id`: a buyer can set that on any payment link of the same account.
        return self._fact(
            kind, happened_at=at, order=self._from_metadata("order_id") or self.id, **money
        )

    def told_by(self, event_type: str, at: datetime | None) -> PaymentFact | None:
        match event_type.removeprefix("checkout.session."), self.payment_status:
            case ("completed", "paid") | ("async_payment_succeeded", _):
                return self.fact("payment.succeeded", at)
            case "completed", "unpaid":
                return self.fact("payment.pending", at)
            case "async_payment_failed" | "expired", _:
                return self.fact("payment.failed", at)
        return None


class Intent(Object):
    path = "payment_intents"

    currency: Currency | None = None
    amount: MinorUnits | None = None
    amount_received: MinorUnits | None = None
    latest_charge: Party = ""

    def told_by(self, event_type: str, at: datetime | None) -> PaymentFact | None:
        money = _money(self.amount_received or self.amount, self.currency)
        ids = {"order": self._from_metadata("order_id"), "charge_id": self.latest_charge or None}
        return self._fact("payment.succeeded", happened_at=at, **ids, **money)


class Charge(Object):
    path = "charges"

    captured: bool = True
    currency: Currency | None = None
    amount: MinorUnits | None = None
    amount_refunded: MinorUnits | None = None

    def told_by(self, event_type: str, at: datetime | None) -> PaymentFact | None:
        if not (self.captured and self.payment_intent):
            return None
        if event_type == "charge.refunded":
            running_total = _money(self.amount_refunded, self.currency)
            return self._fact("payment.refunded", happened_at=at, **running_total)
        money = _money(self.amount, self.currency)
        ids = {"order": self._from_metadata("order_id"), "charge_id": self.id}
        return self._fact("payment.succeeded", happened_at=at, **ids, **money)


class Refund(Object):
    path = "refunds"

    currency: Currency
    amount: MinorUnits
    created: Moment | None = None
    failure_reason: Party = ""

    @property
    def reference(self) -> str | None:
        noted = self._from_metadata("refund_id")
        return noted if noted and is_our_refund_id(noted) else None

    def fact(self) -> PaymentFact | None:
        """Return a queried refund's fact. A failure is dated now, as Stripe gives it no time."""
        has_failed = _REFUND_STATUSES.get(self.status) == "payment.refund_failed"
        return self.told_by("", datetime.now(UTC) if has_failed else self.created)

    def told_by(self, event_type: str, at: datetime | None) -> PaymentFact | None:
        if not (self.payment_intent and (kind := _REFUND_STATUSES.get(self.status))):
            return None
        has_failed = kind == "payment.refund_failed"
        return self._fact(
            kind,
            happened_at=at,
            refund_id=self.id,
            refund_reference=self.reference,
            refund_began_at=self.created if has_failed else None,
            detail=(self.failure_reason or self.status) if has_failed else None,
            **_money(self.amount, self.currency),
        )


class _Movement(BaseModel):
    amount: Annotated[int, Field(strict=True)]
    """The amount in the currency of the account's balance, so only its sign is of use."""
    created: Moment | None = None


class _Evidence(BaseModel):
    due_by: Moment | None = None


class Dispute(Object):
    path = "disputes"

    currency: Currency
    amount: MinorUnits
    created: Moment | None = None
    reason: Party = ""
    evidence_details: _Evidence = _Evidence()
    balance_transactions: list[_Movement] = []

    @property
    def _is_inquiry(self) -> bool:
        """Return whether it takes no money. It may become a real dispute under the same id."""
        if self.status == "prevented":  # Either blocked, or settled by paying the buyer back.
            return sum(movement.amount for movement in self.balance_transactions) >= 0
        return self.status.startswith("warning_")

    @property
    def _kind(self) -> PaymentType:
        if self.status == "prevented":
            return "payment.dispute_won" if self._is_inquiry else "payment.dispute_lost"
        return _DISPUTE_ENDINGS.get(self.status, "payment.disputed")

    def fact(self) -> PaymentFact | None:
        """Return a queried dispute's fact.

        An open one is dated by when its money was taken, so that a slow answer cannot undo a win.
        """
        moved = [
            movement.created
            for movement in self.balance_transactions
            if movement.created and movement.amount < 0
        ]
        is_open = self._kind == "payment.disputed"
        return self.told_by("", max(moved) if is_open and moved else datetime.now(UTC))

    def told_by(self, event_type: str, at: datetime | None) -> PaymentFact | None:
        if not self.payment_intent:
            return None
        due_by = self.evidence_details.due_by
        return self._fact(
            self._kind,
            f"{self.status}:{self.amount}:{len(self.balance_transactions)}",
            # All of an inquiry is dated by its opening, so that its end cancels no real dispute.
            happened_at=(self.created or at) if self._is_inquiry else at,
            dispute_id=self.id,
            detail=self.reason or None,
            # Zero means that the bank takes no response.
            respond_by=due_by if due_by and due_by.year > 1970 else None,
            **_money(0 if self._is_inquiry else self.amount, self.currency),
        )


# `payment_intent.payment_failed` is left out: it is one declined try, and the buyer may try again.
EVENTS: dict[str, type[Object]] = {
    "checkout.session.completed": Session,
    "checkout.session.async_payment_succeeded": Session,
    "checkout.session.async_payment_failed": Session,
    "checkout.session.expired": Session,
    "payment_intent.succeeded": Intent,
    "charge.succeeded": Charge,
    "charge.refunded": Charge,
    "refund.created": Refund,
    "refund.updated": Refund,
    "refund.failed": Refund,
    "charge.refund.updated": Refund,
    "charge.dispute.created": Dispute,
    "charge.dispute.updated": Dispute,
    "charge.dispute.closed": Dispute,
    "charge.dispute.funds_withdrawn": Dispute,
    "charge.dispute.funds_reinstated": Dispute,
}


class _Envelope(BaseModel):
    id: Identifier
    type: Identifier
    object: Party = ""


class _Data(BaseModel):
    object: dict[str, Any]


class _Event(_Envelope):
    created: Moment | None = None
    livemode: StrictBool | None = None
    data: _Data


class _Related(BaseModel):
    id: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,180}$")]


class _ThinEvent(_Envelope):
    created: Moment | None = None
    livemode: StrictBool | None = None
    related_object: _Related


def shape_of_thin(event_type: str) -> type[Object] | None:
    """Return the model of the object that a thin event names.

    Refunds and disputes have a thin event for each of their states.
    """
    if event_type.startswith("refund."):
        return Refund
    return Dispute if event_type.startswith("charge.dispute.") else EVENTS.get(event_type)


def _placeholder(event: _ThinEvent) -> PaymentFact:
    """Return a fact that waits to be fetched: a thin event says only that an object changed."""
    return PaymentFact(
        key=event.id,
        type="payment.pending",
        transaction_id=event.related_object.id,
        happened_at=event.created,
        live=event.livemode,
        to_confirm=f"{event.type.removeprefix('v1.')} {event.related_object.id}",
    )


def event_fact(document: object) -> Fact:
    envelope = _Envelope.model_validate(document)
    if envelope.object == "v2.core.event":
        if envelope.type.startswith("v1.") and shape_of_thin(envelope.type.removeprefix("v1.")):
            return _placeholder(_ThinEvent.model_validate(document))
    elif shape := EVENTS.get(envelope.type):
        event = _Event.model_validate(document)
        if fact := shape.model_validate(event.data.object).told_by(event.type, event.created):
            return fact.model_copy(update={"key": event.id, "live": event.livemode})
    return OtherFact(key=envelope.id, provider_type=envelope.type)
