"""Stripe: Checkout Sessions, and the events of their payments."""

import hmac
import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any
from urllib.parse import urlencode

from pydantic import BaseModel, Field, StrictBool, ValidationError

from providers.adapter import (
    Call,
    CallFailed,
    CheckoutRequest,
    HookRequest,
    HostedCheckout,
    Reply,
    Signed,
    StartedCheckout,
    any_matches,
    unix_seconds,
)
from providers.facts import Fact, OtherFact, PaymentFact, PaymentType
from providers.fields import Currency, Identifier, Moment, Origin, Secret, read_json, storable

# The scale is Stripe's, not the currency's: ISK and UGX have no cents, yet it counts 100ths.
_ZERO_DECIMAL = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"
_THREE_DECIMAL = "BHD JOD KWD OMR TND"
_SCALE = dict.fromkeys(_ZERO_DECIMAL.split(), 1) | dict.fromkeys(_THREE_DECIMAL.split(), 1000)

# Stripe wants a session to live 30 minutes or more, and we may start one until the order expires.
SESSION_LIFETIME = timedelta(minutes=65)

MinorUnits = Annotated[int, Field(strict=True, ge=0, lt=10**12)]


class _Envelope(BaseModel):
    id: Identifier
    type: Identifier


class _Object(BaseModel):
    """The fields that we read of a session, a payment intent, a charge or a refund."""

    id: Identifier
    payment_intent: Identifier | None = None
    status: str | None = None
    payment_status: str | None = None
    captured: bool = True
    currency: Currency | None = None
    amount: MinorUnits | None = None
    amount_total: MinorUnits | None = None
    amount_received: MinorUnits | None = None
    amount_refunded: MinorUnits | None = None
    metadata: dict[str, Any] | None = None


class _Data(BaseModel):
    object: _Object


class _Event(_Envelope):
    created: Moment | None = None
    livemode: StrictBool | None = None
    data: _Data


class _Session(BaseModel):
    id: Identifier
    url: Annotated[str, Field(pattern=r"^https?://[!-~]+$")]


def _meaning(event_type: str, it: _Object) -> tuple[PaymentType, int | None] | None:
    """What an event says of its payment, and about how much."""
    match event_type:
        case "checkout.session.completed" if it.payment_status == "unpaid":
            return "payment.pending", None
        case "checkout.session.completed" if it.payment_status == "paid":
            return "payment.succeeded", it.amount_total
        case "checkout.session.async_payment_succeeded":
            return "payment.succeeded", it.amount_total
        case "checkout.session.async_payment_failed" | "checkout.session.expired":
            return "payment.failed", None
        case "payment_intent.succeeded":
            return "payment.succeeded", it.amount_received or it.amount
        case "charge.succeeded" if it.captured and it.payment_intent:
            return "payment.succeeded", it.amount
        case "charge.refunded" if it.captured and it.payment_intent:
            return "payment.refunded", it.amount_refunded
        case "refund.created" | "refund.updated" if it.status == "succeeded" and it.payment_intent:
            return "payment.refunded", it.amount
    return None


# `payment_intent.payment_failed` is left out: it is one declined try, and the buyer may try again.
_READ = re.compile(
    r"checkout\.session\.(completed|expired|async_payment_(succeeded|failed))"
    r"|payment_intent\.succeeded|charge\.(succeeded|refunded)|refund\.(created|updated)"
)


def _order_reference(event: _Event) -> str | None:
    # Not `client_reference_id`: a buyer can set that on any payment link of the same account.
    it = event.data.object
    if order_id := (it.metadata or {}).get("order_id"):
        return storable(str(order_id))[:255]
    return it.id if event.type.startswith("checkout.session.") else None


def _minor_units(total: Decimal, currency: str) -> int:
    scale = _SCALE.get(currency, 100)
    step = 10 if scale == 1000 else 1
    if total * scale % step:
        raise CallFailed(f"Stripe takes {currency} only in steps of {Decimal(step) / scale}")
    return int(total * scale)


def _refusal(reply: Reply) -> str:
    if reply.status == 401:  # Its own message quotes part of the key.
        return "Stripe refused the connection's api_key"
    try:
        return f"Stripe refused: {storable(str(read_json(reply.body)['error']['message']))[:300]}"
    except (ValueError, LookupError, TypeError):
        return f"Stripe answered with status {reply.status}"


class Stripe(HostedCheckout):
    name = "stripe"
    headers = ("content-type", "stripe-signature")

    api_key: Secret
    secret: Secret
    base_url: Origin = "https://api.stripe.com"

    def _signature(self, timestamp: str, body: bytes) -> str:
        key = self.secret.get_secret_value().encode()
        return hmac.digest(key, f"{timestamp}.".encode() + body, "sha256").hex()

    def verify(self, request: HookRequest) -> Signed | None:
        header = request.headers.get("stripe-signature", "")
        items = [item.strip().partition("=") for item in header.split(",")]
        timestamp = next((value for name, _, value in items if name == "t"), "")
        signed_at = unix_seconds(timestamp)
        if signed_at is None:
            return None
        offered = [value for name, _, value in items if name == "v1"]
        expected = self._signature(timestamp, request.body)
        return Signed(signed_at) if any_matches(expected, offered) else None

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        return {
            "content-type": "application/json",
            "stripe-signature": f"t={now},v1={self._signature(str(now), request.body)}",
        }

    def read(self, request: HookRequest) -> list[Fact]:
        document = read_json(request.body)
        envelope = _Envelope.model_validate(document)
        if _READ.fullmatch(envelope.type):
            event = _Event.model_validate(document)
            if meaning := _meaning(event.type, event.data.object):
                return [self._payment_fact(event, *meaning)]
        return [OtherFact(key=envelope.id, provider_type=envelope.type)]

    @staticmethod
    def _payment_fact(event: _Event, kind: PaymentType, minor_units: int | None) -> PaymentFact:
        it = event.data.object
        amount = None
        if kind in ("payment.succeeded", "payment.refunded"):
            if minor_units is None or it.currency is None:
                raise ValueError("data.object has no amount or no currency")
            amount = Decimal(minor_units) / _SCALE.get(it.currency, 100)
        return PaymentFact(
            key=event.id,
            type=kind,
            # A session that nobody tried to pay has no payment intent.
            transaction_id=it.payment_intent or it.id,
            happened_at=event.created,
            amount=amount,
            currency=None if amount is None else it.currency,
            live=event.livemode,
            order=None if kind == "payment.refunded" else _order_reference(event),
            refund_id=it.id if event.type.startswith("refund.") else None,
        )

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        # One line for the whole order, since a unit price may be a fraction of a cent.
        form = {
            "mode": "payment",
            "success_url": checkout.return_url,
            "cancel_url": checkout.return_url,
            "customer_email": checkout.email,
            "client_reference_id": checkout.order_id,
            "metadata[order_id]": checkout.order_id,
            "payment_intent_data[metadata][order_id]": checkout.order_id,
            "expires_at": int((checkout.opened_at + SESSION_LIFETIME).timestamp()),
            "line_items[0][quantity]": 1,
            "line_items[0][price_data][currency]": checkout.currency.lower(),
            "line_items[0][price_data][product_data][name]": checkout.description[:250],
            "line_items[0][price_data][unit_amount]": _minor_units(
                checkout.total, checkout.currency
            ),
        }
        headers = {
            "Authorization": f"Bearer {self.api_key.get_secret_value()}",
            "Content-Type": "application/x-www-form-urlencoded",
            "Idempotency-Key": checkout.idempotency_key,
        }
        url = f"{self.base_url}/v1/checkout/sessions"
        reply = call("POST", url, headers, urlencode(form).encode())
        if reply.status != 200:
            raise CallFailed(_refusal(reply))
        try:
            session = _Session.model_validate_json(reply.body)
        except ValidationError:
            raise CallFailed("Stripe's answer was not a Checkout Session") from None
        return StartedCheckout(reference=session.id, url=session.url)
