"""Implements Stripe: Checkout Sessions, their events, the status query and refunds."""

import hmac
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel

from providers.adapter import (
    AmountTooSmall,
    Call,
    CallFailed,
    CallRefused,
    CheckoutRequest,
    HookRequest,
    Reply,
    Shape,
    Signed,
    StartedCheckout,
    any_matches,
    parsed,
    unix_seconds,
)
from providers.confirming import FetchingGateway
from providers.facts import Fact, PaymentFact
from providers.fields import Identifier, Origin, PageUrl, Secret, Text, read_json
from providers.gateway import Purchase, RefundAnswer, RefundRequest, UnderWay
from providers.stripe.facts import (
    Charge,
    Dispute,
    Intent,
    Object,
    Refund,
    Session,
    event_fact,
    scale,
    shape_of_thin,
)
from providers.stripe.guide import GUIDE
from providers.stripe.statement import STATEMENT_FORMAT

# Without it, each account answers in the version of the day that it was opened.
API_VERSION = "2026-12-16.endive"
# Stripe wants a session to live 30 minutes or more, and we may start one until the order expires.
SESSION_LIFETIME = timedelta(minutes=65)
# It may forget an idempotency key after 24 hours.
KEYS_KEPT = timedelta(hours=23)

Listed = TypeVar("Listed", bound=Object)


class _Opened(BaseModel):
    id: Identifier
    url: PageUrl


class _Page(BaseModel, Generic[Listed]):
    data: list[Listed]
    has_more: bool


class _Error(BaseModel):
    type: Text = ""
    code: Text = ""
    message: Text


class _Refusal(BaseModel):
    error: _Error


def _minor_units(total: Decimal, currency: str) -> int:
    units = scale(currency)
    step = 10 if units == 1000 else 1
    if total * units % step:
        raise CallRefused(f"Stripe takes {currency} only in steps of {Decimal(step) / units}")
    return int(total * units)


def _failure(reply: Reply, path: str) -> CallFailed:
    # The messages of a 401 and a 403 quote part of the key.
    if reply.status == 401:
        return CallRefused("Stripe refused the connection's api_key", status=401)
    if not (refusal := parsed(reply, _Refusal)):
        why = f"Stripe answered with status {reply.status}"
        return CallRefused(why, status=404) if reply.status == 404 else CallFailed(why)
    if reply.status == 403:
        return CallRefused(f"The connection's api_key has no permission for {path}", status=403)
    why = refusal.error.message[:300]
    if refusal.error.code == "amount_too_small":
        return AmountTooSmall(f"Stripe refused: {why}", status=reply.status)
    if reply.status in (400, 402, 404, 429) and refusal.error.type != "idempotency_error":
        return CallRefused(f"Stripe refused: {why}", status=reply.status)
    return CallFailed(f"Stripe answered with status {reply.status}: {why}")


@contextmanager
def _if_offered() -> Iterator[None]:
    """Ignore the refusal of a call that the key may not make, or that a stand-in lacks."""
    try:
        yield
    except CallRefused as refusal:
        if refusal.status not in (403, 404):
            raise


def _answer(refund: Refund) -> RefundAnswer:
    return refund.fact() or UnderWay(refund.id)


class Stripe(FetchingGateway):
    name = "stripe"
    guide = GUIDE
    statement_format = STATEMENT_FORMAT
    headers = ("content-type", "stripe-signature")
    reports_disputes = True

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
        return [event_fact(read_json(request.body))]

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        # One line for the whole order, since a unit price may be a fraction of a cent.
        form = {
            "mode": "payment",
            # An account may have it on by default. Stripe would be the seller, and want tax codes.
            "managed_payments[enabled]": "false",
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
        session = self._ask("checkout/sessions", form, _Opened, call, checkout.idempotency_key)
        return StartedCheckout(reference=session.id, url=session.url)

    def close_checkout(self, purchase: Purchase, call: Call) -> None:
        """Expire the session. Stripe refuses that for one that is no longer open."""
        path = f"checkout/sessions/{quote(purchase.reference)}/expire"
        # A new key each time, since Stripe replays even an error to a known one.
        self._ask(path, {}, Session, call, secrets.token_hex(16))

    def fetch(self, fact: PaymentFact, call: Call) -> list[PaymentFact]:
        event_type, _, object_id = (fact.to_confirm or "").partition(" ")
        if (shape := shape_of_thin(event_type)) is None:
            return []
        # The path is ours. The event's own `url` is not needed, so no address comes from outside.
        named = self._ask(f"{shape.path}/{quote(object_id)}", {}, shape, call)
        if isinstance(named, Charge) and event_type == "charge.refunded" and named.payment_intent:
            # Its running total is no longer that of the event's time. Its refunds are exact.
            refunds = self._all("refunds", _Page[Refund], named.payment_intent, call)
            facts = [refund.fact() for refund in refunds]
        elif isinstance(named, Refund | Dispute):
            facts = [named.fact()]
        else:
            facts = [named.told_by(event_type, fact.happened_at)]
        return [found for found in facts if found]

    def check_credentials(self, live: bool, call: Call) -> None:
        theirs, ours = ("test", "live") if live else ("live", "test")
        if self.api_key.get_secret_value().startswith((f"sk_{theirs}_", f"rk_{theirs}_")):
            raise CallRefused(f"The api_key is for Stripe's {theirs} mode, in a {ours} shop")
        # A restricted key may lack any of them.
        for path in ("checkout/sessions", "payment_intents", "refunds", "disputes"):
            self._ask(path, {"limit": 1}, _Page[Object], call)

    def query_payment(self, purchase: Purchase, call: Call) -> list[PaymentFact]:
        session = self._ask(f"checkout/sessions/{quote(purchase.reference)}", {}, Session, call)
        if session.status == "expired":
            return [session.fact("payment.failed")]
        if session.status != "complete" or not (intent_id := session.payment_intent):
            return []
        if session.payment_status != "paid":
            # The session looks the same while a delayed method is under way and after it failed.
            with _if_offered():
                intent = self._ask(f"payment_intents/{quote(intent_id)}", {}, Intent, call)
                if intent.status in ("requires_payment_method", "canceled"):
                    return [session.fact("payment.failed")]
            return [session.fact("payment.pending")]
        if session.amount_total is None or session.currency is None:
            raise CallFailed("Stripe's answer has no amount or no currency")
        return [session.fact("payment.succeeded"), *self._refunds_and_disputes(intent_id, call)]

    def _refunds_and_disputes(self, intent_id: str, call: Call) -> list[PaymentFact]:
        facts: list[PaymentFact | None] = []
        # Having no way to read these must not keep a buyer from what was paid for.
        with _if_offered():
            facts += [
                refund.fact() for refund in self._all("refunds", _Page[Refund], intent_id, call)
            ]
        with _if_offered():
            facts += [
                dispute.fact() for dispute in self._all("disputes", _Page[Dispute], intent_id, call)
            ]
        return [fact for fact in facts if fact]

    def refund(self, refund: RefundRequest, call: Call) -> RefundAnswer:
        """Ask for a refund, with our id of it as the idempotency key.

        The key stays the same even while Stripe replays a 500, which may yet take effect.
        """
        is_forgotten = datetime.now(UTC) - refund.asked_at > KEYS_KEPT
        if is_forgotten and (found := self.find_refund(refund, call)):
            return found
        form = {
            "payment_intent": refund.purchase.transaction_id,
            "amount": _minor_units(refund.amount, refund.purchase.currency),
            "metadata[refund_id]": refund.id,
        }
        return _answer(self._ask("refunds", form, Refund, call, refund.id))

    def find_refund(self, refund: RefundRequest, call: Call) -> RefundAnswer | None:
        listed = self._all("refunds", _Page[Refund], str(refund.purchase.transaction_id), call)
        return next((_answer(entry) for entry in listed if entry.reference == refund.id), None)

    def _all(
        self, path: str, shape: type[_Page[Listed]], intent_id: str, call: Call
    ) -> Iterator[Listed]:
        wanted = {"payment_intent": intent_id, "limit": 100}
        while True:
            page = self._ask(path, wanted, shape, call)
            yield from page.data
            if not (page.has_more and page.data):
                return
            wanted["starting_after"] = page.data[-1].id

    def _ask(
        self,
        path: str,
        fields: Mapping[str, object],
        shape: type[Shape],
        call: Call,
        idempotency_key: str | None = None,
    ) -> Shape:
        """Make a POST if there is an idempotency key, otherwise a GET, and parse the reply."""
        url, form = f"{self.base_url}/v1/{path}", urlencode(fields)
        headers = {
            "Authorization": f"Bearer {self.api_key.get_secret_value()}",
            "Stripe-Version": API_VERSION,
        }
        if idempotency_key:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            headers["Idempotency-Key"] = idempotency_key
            reply = call("POST", url, headers, form.encode())
        else:
            reply = call("GET", f"{url}?{form}".removesuffix("?"), headers, b"")
        if reply.status != 200:
            raise _failure(reply, path)
        if (answer := parsed(reply, shape)) is None:
            raise CallFailed(f"Stripe's answer about {path} could not be read")
        return answer
