"""PayU Europe (REST 2.1): orders on its own page, and notifications of them and their refunds."""

import hashlib
import json
from typing import Annotated, Any
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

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
    parsed,
)
from providers.facts import Fact, OtherFact, PaymentFact, PaymentType
from providers.fields import (
    AccountNumber,
    Currency,
    Hundredths,
    Identifier,
    Origin,
    Secret,
    Text,
    read_json,
)

PRODUCTION, SANDBOX = "https://secure.payu.com", "https://secure.snd.payu.com"
PAGE_SECONDS = 30 * 60

# The sender names the algorithm, outside what is signed, so only these are ever used.
_ALGORITHMS = {it: it for it in ("md5", "sha1", "sha256", "sha384", "sha512")} | {"sha": "sha256"}
# PENDING is left out: it says only that the buyer began, and one who walks away leaves it so for
# days. It must not keep the codes reserved, or tell the buyer not to pay.
_STATUSES: dict[str, PaymentType] = {
    "WAITING_FOR_CONFIRMATION": "payment.pending",
    "COMPLETED": "payment.succeeded",
    "CANCELED": "payment.failed",
}


class _Shape(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Order(_Shape):
    order_id: Identifier
    status: Identifier
    ext_order_id: Text = ""
    total_amount: Hundredths | None = None
    currency_code: Currency | None = None


class _OrderNews(_Shape):
    order: _Order


class _Refund(_Shape):
    refund_id: Identifier
    status: Identifier
    amount: Hundredths
    currency_code: Currency | None = None


class _RefundNews(_Shape):
    order_id: Identifier
    refund: _Refund


class _Grant(BaseModel):
    access_token: Annotated[str, Field(pattern=r"^[!-~]+$")]


class _Created(_Shape):
    order_id: Identifier
    redirect_uri: Annotated[str, Field(pattern=r"^https?://[!-~]+$")]


class _Status(_Shape):
    status_code: Text
    code_literal: Text = ""
    status_desc: Text = ""


class _Refusal(_Shape):
    status: _Status


def _order_fact(order: _Order) -> Fact:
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


def _refund_fact(order_id: str, refund: _Refund) -> Fact:
    key = f"{order_id}:refund:{refund.refund_id}:{refund.status}"
    if refund.status != "FINALIZED":
        return OtherFact(key=key, provider_type=f"refund {refund.status}")
    return PaymentFact(
        key=key,
        type="payment.refunded",
        transaction_id=order_id,
        refund_id=refund.refund_id,
        amount=refund.amount,
        currency=refund.currency_code,
    )


def _refusal(reply: Reply) -> str:
    if (refusal := parsed(reply, _Refusal)) and reply.status >= 400:
        told = refusal.status
        why = f"{told.code_literal or told.status_code} {told.status_desc}"
        return f"PayU refused: {why.strip()[:300]}"
    return f"PayU answered with status {reply.status} and no payment page"


class PayU(HostedCheckout):
    name = "payu"
    headers = ("content-type", "openpayu-signature", "x-openpayu-signature")
    currencies = ("PLN", "EUR", "USD", "GBP", "CHF", "CZK", "DKK", "HUF", "NOK", "RON", "SEK")
    buyer_details = ("ip",)

    pos_id: AccountNumber
    client_id: AccountNumber
    client_secret: Secret
    second_key: Secret
    base_url: Origin | None = None

    def _signature(self, algorithm: str, body: bytes) -> str:
        key = self.second_key.get_secret_value().encode()
        return hashlib.new(algorithm, body + key).hexdigest()

    def verify(self, request: HookRequest) -> Signed | None:
        sent = request.headers
        header = sent.get("openpayu-signature") or sent.get("x-openpayu-signature", "")
        items = dict(item.strip().partition("=")[::2] for item in header.split(";"))
        algorithm = _ALGORITHMS.get(items.get("algorithm", "").lower().replace("-", ""))
        if algorithm is None:
            return None
        expected = self._signature(algorithm, request.body)
        return Signed() if any_matches(expected, [items.get("signature", "").lower()]) else None

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        signature = self._signature("sha256", request.body)
        header = f"sender=checkout;signature={signature};algorithm=SHA-256;content=DOCUMENT"
        return {"content-type": "application/json", "openpayu-signature": header}

    def read(self, request: HookRequest) -> list[Fact]:
        document = read_json(request.body)
        if isinstance(document, dict) and document.get("refund"):
            news = _RefundNews.model_validate(document)
            return [_refund_fact(news.order_id, news.refund)]
        return [_order_fact(_OrderNews.model_validate(document).order)]

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        origin = self.base_url or (PRODUCTION if checkout.live else SANDBOX)
        headers = {
            "Authorization": f"Bearer {self._access_token(origin, call)}",
            "Content-Type": "application/json",
        }
        body = json.dumps(self._order(checkout)).encode()
        reply = call("POST", f"{origin}/api/v2_1/orders", headers, body)
        # Success is a 302 that is meant for the buyer's browser. Its body is meant for us.
        if reply.status not in (200, 201, 302) or not (created := parsed(reply, _Created)):
            raise CallFailed(_refusal(reply))
        return StartedCheckout(reference=created.order_id, url=created.redirect_uri)

    def _access_token(self, origin: str, call: Call) -> str:
        """One for each checkout: none is kept, so none outlives a change of the secret."""
        form = {
            "grant_type": "client_credentials",
            "client_id": self.client_id,
            "client_secret": self.client_secret.get_secret_value(),
        }
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        url = f"{origin}/pl/standard/user/oauth/authorize"
        reply = call("POST", url, headers, urlencode(form).encode())
        if reply.status in (400, 401):
            raise CallFailed("PayU refused the connection's client_id or client_secret")
        if reply.status != 200 or not (grant := parsed(reply, _Grant)):
            raise CallFailed(f"PayU answered with status {reply.status} and no access token")
        return grant.access_token

    def _order(self, checkout: CheckoutRequest) -> dict[str, Any]:
        goods, amount = checkout.description[:250], str(int(checkout.total * 100))
        language = "pl" if checkout.language == "pl" else "en"
        return {
            "merchantPosId": self.pos_id,
            "extOrderId": checkout.idempotency_key,
            "description": goods,
            "currencyCode": checkout.currency,
            "totalAmount": amount,
            "products": [{"name": goods, "unitPrice": amount, "quantity": "1", "virtual": True}],
            "customerIp": checkout.buyer.get("ip", ""),
            "buyer": {"email": checkout.email, "language": language},
            "notifyUrl": checkout.hook_url,
            "continueUrl": checkout.return_url,
            "validityTime": str(PAGE_SECONDS),
        }
