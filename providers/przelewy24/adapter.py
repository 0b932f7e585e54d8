"""Implements Przelewy24 (REST v1).

A payment stays the buyer's until we verify it, which also ends the retries of its webhook.
"""

import base64
import contextlib
import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Any, Generic, Literal, TypeVar
from urllib.parse import quote

from pydantic import Field

from providers.adapter import (
    Call,
    CallFailed,
    CallRefused,
    CheckoutRequest,
    HookRequest,
    Reply,
    Signed,
    StartedCheckout,
    any_matches,
    parsed,
)
from providers.confirming import ConfirmingGateway, NotConfirmed
from providers.facts import Fact, PaymentFact
from providers.fields import AccountNumber, Origin, Secret, Text, read_json, storable
from providers.gateway import Purchase, RefundAnswer, RefundRequest, UnderWay
from providers.przelewy24.facts import (
    RETURNED,
    UNPAID,
    VERIFIED,
    ListedRefund,
    Paid,
    RefundNotification,
    Shape,
    Transaction,
    confirm_panel_refund,
    refund_facts,
)
from providers.przelewy24.guide import GUIDE
from providers.przelewy24.statement import STATEMENT_FORMAT

PRODUCTION, SANDBOX = "https://secure.przelewy24.pl", "https://sandbox.przelewy24.pl"
PAGE_MINUTES = 30
LONGEST_URL = 250

# The fields of a notification that its sign covers, in their order.
_SIGNED_PAYMENT_FIELDS = (
    *("merchantId", "posId", "sessionId", "amount", "originAmount", "currency", "orderId"),
    *("methodId", "statement"),
)
_SIGNED_REFUND_FIELDS = (
    "orderId",
    "sessionId",
    "refundsUuid",
    "merchantId",
    "amount",
    "currency",
    "status",
)
_KNOWN_ALREADY = ("Request already exists", "Concurrent call")

Data = TypeVar("Data")


class _Answer(Shape, Generic[Data]):
    data: Data


class _Token(Shape):
    token: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,200}$")]


class _Verified(Shape):
    status: Literal["success"]


class _Status(Shape):
    status: int


class _Refunds(Shape):
    refunds: list[ListedRefund]


class _RefundResult(Shape):
    status: bool
    message: Text = ""


class _Refusal(Shape):
    error: Text | list[_RefundResult] | dict[str, Any]

    @property
    def words(self) -> str:
        if isinstance(self.error, list):
            return "; ".join(item.message for item in self.error)
        return storable(str(self.error))


def _failure(reply: Reply) -> CallFailed:
    refusal = parsed(reply, _Refusal)
    if reply.status == 401:
        why = "Przelewy24 refused the connection's pos_id or api_key, or this server's IP address"
        return CallRefused(why, status=401, needs_a_person=True)
    if refusal is None or reply.status not in (400, 403, 404, 409):
        return CallFailed(f"Przelewy24 answered with status {reply.status} and no result")
    why = f"Przelewy24 refused: {refusal.words}"[:300]
    if any(phrase.lower() in why.lower() for phrase in _KNOWN_ALREADY):
        return CallFailed(why)
    return CallRefused(why, status=reply.status)


def _data(reply: Reply, shape: type[_Answer[Data]]) -> Data:
    if reply.status not in (200, 201) or not (answer := parsed(reply, shape)):
        raise _failure(reply)
    return answer.data


def _hundredths(amount: Decimal | None) -> int:
    return int((amount or 0) * 100)


def _is_refund(document: object) -> bool:
    return isinstance(document, dict) and "refundsUuid" in document


class Przelewy24(ConfirmingGateway):
    name = "przelewy24"
    guide = GUIDE
    statement_format = STATEMENT_FORMAT
    headers = ("content-type",)
    currencies = ("PLN", "EUR", "GBP", "CZK", "USD", "CHF", "DKK", "HUF", "NOK", "RON", "SEK")
    longest_email = 50
    notifies_of_refunds = False

    merchant_id: AccountNumber
    pos_id: AccountNumber
    api_key: Secret
    crc: Secret
    base_url: Origin | None = None

    def sign_of(self, fields: Mapping[str, object], *covered: str) -> str:
        """Return the `sign` of the covered fields, in the order given. Raises ValueError."""
        values = {name: fields.get(name) for name in covered}
        if not all(isinstance(value, str | int | None) for value in values.values()):
            raise ValueError("a signed field is neither text nor a whole number")
        values["crc"] = self.crc.get_secret_value()
        text = json.dumps(values, separators=(",", ":"), ensure_ascii=False)
        return hashlib.sha384(text.encode()).hexdigest()

    def _parse_and_sign(self, body: bytes) -> tuple[dict[str, Any], str]:
        """Return a webhook's parsed body, and the `sign` that it should have. Raises ValueError."""
        document = read_json(body)
        if not isinstance(document, dict):
            raise ValueError("it is no JSON object")
        return document, self.sign_of(
            document, *(_SIGNED_REFUND_FIELDS if _is_refund(document) else _SIGNED_PAYMENT_FIELDS)
        )

    def verify(self, request: HookRequest) -> Signed | None:
        try:
            document, expected = self._parse_and_sign(request.body)
        except ValueError:
            return None
        offered = document.get("sign")
        is_signed = isinstance(offered, str) and any_matches(expected, [storable(offered).lower()])
        return Signed() if is_signed else None

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        return {"content-type": "application/json"}

    def signed_anew(self, request: HookRequest, now: int) -> HookRequest:
        document, sign = self._parse_and_sign(request.body)
        body = json.dumps(document | {"sign": sign}, default=str).encode()
        return replace(super().signed_anew(request, now), body=body)

    def read(self, request: HookRequest) -> list[Fact]:
        document = read_json(request.body)
        shape = RefundNotification if _is_refund(document) else Paid
        return [shape.model_validate(document).fact()]

    def _origin(self, live: bool) -> str:
        return self.base_url or (PRODUCTION if live else SANDBOX)

    def _ask(self, call: Call, live: bool, method: str, path: str, payload: object = None) -> Reply:
        login = f"{self.pos_id}:{self.api_key.get_secret_value()}".encode()
        headers = {
            "Authorization": f"Basic {base64.b64encode(login).decode()}",
            "Content-Type": "application/json",
        }
        body = json.dumps(payload).encode() if payload else b""
        return call(method, f"{self._origin(live)}/api/v1{path}", headers, body)

    def _session_fields(
        self, session_id: str, amount: Decimal | None, currency: str
    ) -> dict[str, object]:
        return {
            "merchantId": int(self.merchant_id),
            "posId": int(self.pos_id),
            "sessionId": session_id,
            "amount": _hundredths(amount),
            "currency": currency,
        }

    def check_credentials(self, live: bool, call: Call) -> None:
        _data(self._ask(call, live, "GET", "/testAccess"), _Answer[Literal[True]])

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        payload = self._session_fields(
            checkout.idempotency_key, checkout.total, checkout.currency
        ) | {
            "description": checkout.description[:250],
            "email": checkout.email,
            "country": "PL",
            "language": "pl" if checkout.language == "pl" else "en",
            "urlReturn": checkout.return_url_within(LONGEST_URL),
            "urlStatus": checkout.hook_url,
            "timeLimit": PAGE_MINUTES,
            "encoding": "UTF-8",
        }
        payload["sign"] = self.sign_of(payload, "sessionId", "merchantId", "amount", "currency")
        reply = self._ask(call, checkout.live, "POST", "/transaction/register", payload)
        token = _data(reply, _Answer[_Token]).token
        page = f"{self._origin(checkout.live)}/trnRequest/{token}"
        return StartedCheckout(reference=checkout.idempotency_key, url=page)

    def confirm(self, fact: PaymentFact, purchase: Purchase, call: Call) -> PaymentFact | str:
        if not fact.is_success:
            return confirm_panel_refund(
                fact, self._refunds(fact.transaction_id, purchase.live, call)
            )
        if fact.currency != purchase.currency:  # It could not be credited, so it is not taken.
            raise NotConfirmed(f"The money is in {fact.currency}, not {purchase.currency}")
        payload = self._session_fields(purchase.reference, fact.amount, purchase.currency)
        payload["orderId"] = int(fact.transaction_id)
        payload["sign"] = self.sign_of(payload, "sessionId", "orderId", "amount", "currency")
        try:
            reply = self._ask(call, purchase.live, "PUT", "/transaction/verify", payload)
            _data(reply, _Answer[_Verified])
        except CallFailed as error:
            # This call or an earlier one may have worked, and a second verify may be refused.
            found = self._transaction(purchase, call)
            if found is None or found.fact().dedup_fields != fact.dedup_fields:
                raise
            if found.status == RETURNED:
                raise NotConfirmed("Przelewy24 has returned the payment to the buyer") from error
            if found.status != VERIFIED:
                raise
        return fact.model_copy(update={"to_confirm": None})

    def _transaction(self, purchase: Purchase, call: Call) -> Transaction | None:
        """Fetch the purchase's transaction, or return None while it is unpaid."""
        path = f"/transaction/by/sessionId/{quote(purchase.reference, safe='')}"
        reply = self._ask(call, purchase.live, "GET", path)
        if reply.status == 404 or _data(reply, _Answer[_Status]).status == UNPAID:
            return None
        # What the answer leaves out is as we registered it. A verify refuses any other amount.
        registered = self._session_fields(purchase.reference, purchase.total, purchase.currency)
        try:
            return Transaction.model_validate(registered | _data(reply, _Answer[dict[str, Any]]))
        except ValueError:
            raise _failure(reply) from None

    def _refunds(self, order_id: str, live: bool, call: Call) -> list[ListedRefund]:
        reply = self._ask(call, live, "GET", f"/refund/by/orderId/{order_id}")
        return [] if reply.status == 404 else _data(reply, _Answer[_Refunds]).refunds

    def query_payment(self, purchase: Purchase, call: Call) -> list[PaymentFact]:
        if (found := self._transaction(purchase, call)) is None:
            return []
        # One that was returned may never have been verified, and then it must buy nothing.
        paid = found.fact(is_verified=found.status == VERIFIED)
        if found.status not in (VERIFIED, RETURNED):
            return [paid]
        listed = self._refunds(found.order_id, purchase.live, call)
        return [paid, *refund_facts(listed, found.order_id, found.currency)]

    def refund(self, refund: RefundRequest, call: Call) -> RefundAnswer:
        purchase = refund.purchase
        item = {
            "orderId": int(purchase.transaction_id or 0),
            "sessionId": purchase.reference,
            "amount": _hundredths(refund.amount),
        }
        ids = {"requestId": refund.id, "refundsUuid": refund.id}
        payload = ids | {"urlStatus": refund.hook_url, "refunds": [item]}
        reply = self._ask(call, purchase.live, "POST", "/transaction/refund", payload)
        try:
            taken = _data(reply, _Answer[tuple[_RefundResult]])[0]
        except CallFailed:
            # However it words that, it refuses an id that it knows.
            with contextlib.suppress(CallFailed):
                if reply.status in (400, 409) and (known := self.find_refund(refund, call)):
                    return known
            raise
        if not taken.status:
            raise CallRefused(f"Przelewy24 refused: {taken.message}"[:300], status=reply.status)
        return UnderWay(refund.id)

    def find_refund(self, refund: RefundRequest, call: Call) -> RefundAnswer | None:
        purchase, order_id = refund.purchase, refund.purchase.transaction_id or ""
        for listed in self._refunds(order_id, purchase.live, call):
            if listed.request_id == refund.id:
                return listed.fact(order_id, purchase.currency) or UnderWay(refund.id)
        return None
