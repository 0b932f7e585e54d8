"""Implements PayU Europe (REST 2.1): its payment page, webhooks, status query and refunds."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from pydantic import BaseModel, Field, model_validator

from providers.adapter import (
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
)
from providers.facts import Fact, PaymentFact
from providers.fields import AccountNumber, Identifier, Origin, PageUrl, Secret, Text, read_json
from providers.gateway import Gateway, Purchase, RefundAnswer, RefundRequest, UnderWay
from providers.payu.facts import (
    CamelCase,
    Order,
    Refund,
    notification_fact,
    order_fact,
    refund_fact,
)
from providers.payu.guide import GUIDE
from providers.payu.statement import STATEMENT_FORMAT

PRODUCTION, SANDBOX = "https://secure.payu.com", "https://secure.snd.payu.com"
PAGE_SECONDS = 30 * 60

# The sender names the algorithm, outside what is signed, so only these are ever used.
_ALGORITHMS = {name: name for name in ("md5", "sha1", "sha256", "sha384", "sha512")} | {
    "sha": "sha256"
}
# With these the refund may exist, or may have been made all the same.
_INCONCLUSIVE = re.compile("IDEMPOTENCY|NOT_UNIQUE|INTERNAL|GENERAL_ERROR|NOT_AVAILABLE|TIMEOUT")


class _Grant(BaseModel):
    access_token: Annotated[str, Field(pattern=r"^[!-~]+$")]


class _Created(CamelCase):
    order_id: Identifier
    redirect_uri: PageUrl


class _Status(CamelCase):
    status_code: Text
    code_literal: Text = ""
    status_desc: Text = ""


class _Refusal(CamelCase):
    status: _Status


class _Orders(CamelCase):
    orders: Annotated[list[Order], Field(min_length=1)]


class _Refunded(CamelCase):
    refund: Refund


class _Refunds(CamelCase):
    refunds: list[Refund]

    @model_validator(mode="before")
    @classmethod
    def _wrapped(cls, document: object) -> object:
        """Accept both a bare list, as PayU's OpenAPI file shows, and the object that its clients
        read.
        """
        return {"refunds": document} if isinstance(document, list) else document


def _failure(reply: Reply, wanted: str) -> CallFailed:
    if not ((refusal := parsed(reply, _Refusal)) and reply.status >= 400):
        why = f"PayU answered with status {reply.status} and no {wanted}"
        return CallRefused(why, status=404) if reply.status == 404 else CallFailed(why)
    status = refusal.status
    why = f"{status.code_literal or status.status_code} {status.status_desc}".strip()[:300]
    is_open = _INCONCLUSIVE.search(f"{status.code_literal} {status.status_code}")
    if reply.status in (400, 401, 403, 404, 429) and not is_open:
        return CallRefused(f"PayU refused: {why}", status=reply.status)
    return CallFailed(f"PayU answered with status {reply.status}: {why}")


def _answer(order_id: str, refund: Refund) -> RefundAnswer:
    # A key of its own, as the notification may come first and lack our reference.
    fact = refund_fact(order_id, refund, ":queried")
    return fact if isinstance(fact, PaymentFact) else UnderWay(refund.refund_id)


@dataclass(frozen=True)
class _OrdersClient:
    """A client for PayU's orders API, with one access token."""

    url: str
    access_token: str = field(repr=False)
    call: Call

    def ask(self, path: str, document: object, shape: type[Shape], wanted: str) -> Shape:
        """Make a POST if there is a document, and otherwise a GET, and return the parsed reply."""
        method, body = ("POST", json.dumps(document).encode()) if document else ("GET", b"")
        reply = self._send(method, path, body)
        # A new order's success is a 302 meant for the buyer's browser. Its body is meant for us.
        if reply.status not in (200, 201, 302) or not (answer := parsed(reply, shape)):
            raise _failure(reply, wanted)
        return answer

    def cancel(self, order_id: str) -> None:
        if (reply := self._send("DELETE", f"/{quote(order_id)}", b"")).status != 200:
            raise _failure(reply, "cancellation")

    def _send(self, method: str, path: str, body: bytes) -> Reply:
        headers = {
            "Authorization": f"Bearer {self.access_token}",
            "Content-Type": "application/json",
        }
        return self.call(method, self.url + path, headers, body)

    def look_up(self, order_id: str) -> tuple[Order, list[Refund]]:
        path = f"/{quote(order_id)}"
        order = self.ask(path, None, _Orders, "order").orders[0]
        if order.status != "COMPLETED":
            return order, []
        try:
            return order, self.ask(f"{path}/refunds", None, _Refunds, "refunds").refunds
        except CallRefused as refusal:
            if refusal.status == 404:  # The order is there, so it is refunds that it has none of.
                return order, []
            raise


class PayU(Gateway):
    name = "payu"
    guide = GUIDE
    statement_format = STATEMENT_FORMAT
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
        return [notification_fact(read_json(request.body))]

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        orders = self._sign_in(checkout.live, call)
        created = orders.ask("", self._order(checkout), _Created, "payment page")
        return StartedCheckout(reference=created.order_id, url=created.redirect_uri)

    def close_checkout(self, purchase: Purchase, call: Call) -> None:
        """Cancel an order that nobody has begun to pay. After that, money may be on its way."""
        orders = self._sign_in(purchase.live, call)
        if orders.look_up(purchase.reference)[0].status == "NEW":
            orders.cancel(purchase.reference)

    def check_credentials(self, live: bool, call: Call) -> None:
        self._sign_in(live, call)

    def query_payment(self, purchase: Purchase, call: Call) -> list[PaymentFact]:
        order, refunds = self._sign_in(purchase.live, call).look_up(purchase.known_as)
        as_created = {
            "ext_order_id": order.ext_order_id or purchase.order_id,
            "total_amount": order.total_amount or purchase.total,
            "currency_code": order.currency_code or purchase.currency,
        }
        order = order.model_copy(update=as_created)
        answers = [order_fact(order), *(_answer(order.order_id, refund) for refund in refunds)]
        return [fact for fact in answers if isinstance(fact, PaymentFact)]

    def refund(self, refund: RefundRequest, call: Call) -> RefundAnswer:
        """Ask for a refund. It is idempotent: a retry gets the refund that PayU already has."""
        purchase, order_id = refund.purchase, refund.purchase.known_as
        wanted = {
            "description": f"Refund {purchase.order_id}",
            "amount": str(int(refund.amount * 100)),
            "currencyCode": purchase.currency,
            "extRefundId": refund.id,
        }
        orders, path = self._sign_in(purchase.live, call), f"/{quote(order_id)}/refunds"
        return _answer(order_id, orders.ask(path, {"refund": wanted}, _Refunded, "refund").refund)

    def find_refund(self, refund: RefundRequest, call: Call) -> RefundAnswer | None:
        order_id = refund.purchase.known_as
        _, listed = self._sign_in(refund.purchase.live, call).look_up(order_id)
        return next(
            (_answer(order_id, entry) for entry in listed if entry.reference == refund.id), None
        )

    def _sign_in(self, live: bool, call: Call) -> _OrdersClient:
        """Get a new access token. None is kept, so none outlives a change of the secret."""
        origin = self.base_url or (PRODUCTION if live else SANDBOX)
        form = {
            "grant_type": "client_credentials",
            "client_id": self.client_id,
            "client_secret": self.client_secret.get_secret_value(),
        }
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        url = f"{origin}/pl/standard/user/oauth/authorize"
        reply = call("POST", url, headers, urlencode(form).encode())
        if reply.status in (400, 401):
            raise CallRefused("PayU refused the connection's client_id or client_secret")
        if reply.status != 200 or not (grant := parsed(reply, _Grant)):
            raise CallFailed(f"PayU answered with status {reply.status} and no access token")
        return _OrdersClient(f"{origin}/api/v2_1/orders", grant.access_token, call)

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
