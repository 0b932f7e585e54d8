"""Implements iyzico's Checkout Form. A webhook has no amount, so the result is always fetched."""

import base64
import hashlib
import hmac
import json
import re
import secrets
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import urlencode

from providers.adapter import (
    Call,
    CallFailed,
    CallRefused,
    CheckoutRequest,
    HookRequest,
    PhoneNeeded,
    Reply,
    Signed,
    StartedCheckout,
    any_matches,
    parsed,
)
from providers.confirming import ConfirmingGateway, NotConfirmed
from providers.facts import Fact, PaymentFact
from providers.fields import Identifier, Origin, PageUrl, Secret, Text, read_json, storable
from providers.gateway import Purchase, RefundAnswer, RefundRequest, is_our_refund_id
from providers.iyzico.facts import Notification, Report, ReportedPayment, Result, Shape, refunded
from providers.iyzico.guide import GUIDE
from providers.iyzico.statement import STATEMENT_FORMAT

PRODUCTION, SANDBOX = "https://api.iyzipay.com", "https://sandbox-api.iyzipay.com"
SIGNATURE = "x-iyz-signature-v3"

_NOT_PAID_YET = "5122"
_RATE_LIMITED, _LIMITS_LAST_SECONDS = "50000", 60
_BAD_CREDENTIALS = ("1000", "1001", "1002")


class _Done(Shape):
    status: Literal["success"]


class _Form(_Done):
    token: Identifier
    payment_page_url: PageUrl
    signature: Text = ""


class _Failure(Shape):
    status: Literal["failure"]
    error_code: Text = ""
    error_message: Text = ""
    retryable: bool | None = None

    @property
    def proves_nothing_was_done(self) -> bool:
        """Return whether the error shows that iyzico did not carry out the request.

        Code 1 is iyzico's internal error, and a five-digit code is a bank's, timeouts among them.
        iyzico may retry by itself what it calls retryable.
        """
        return 2 <= len(self.error_code) <= 4 and not self.retryable


def _is_limited(reply: Reply) -> bool:
    failure = parsed(reply, _Failure)
    return failure is not None and failure.error_code == _RATE_LIMITED


def _is_outage(reply: Reply) -> bool:
    """Return whether the reply says nothing about the request, whatever its body seems to say."""
    return reply.status >= 500 or reply.status in (408, 429) or _is_limited(reply)


def _failure(reply: Reply, *, any_refusal_is_firm: bool = True) -> CallFailed:
    if _is_limited(reply):
        why = "iyzico's limit of requests is reached"
        return CallRefused(why, status=reply.status, pause=_LIMITS_LAST_SECONDS)
    failure = parsed(reply, _Failure)
    if failure is None or _is_outage(reply):
        return CallFailed(f"iyzico answered with status {reply.status} and no result")
    if reply.status == 401 or failure.error_code in _BAD_CREDENTIALS:
        why = "iyzico refused the connection's api_key or secret"
        return CallRefused(why, status=reply.status, needs_a_person=True)
    why = f"iyzico refused: {failure.error_code} {failure.error_message}"[:300]
    if any_refusal_is_firm and failure.proves_nothing_was_done:
        return CallRefused(why, status=reply.status)
    return CallFailed(why)


class Iyzico(ConfirmingGateway):
    name = "iyzico"
    guide = GUIDE
    statement_format = STATEMENT_FORMAT
    headers = ("content-type", SIGNATURE)
    currencies = ("TRY", "EUR", "USD", "GBP", "CHF", "NOK")
    buyer_details = ("name", "national_id", "address", "city", "country", "ip")
    # Its documents call `gsmNumber` optional, yet it has an error for a missing one.
    optional_buyer_details = ("phone",)
    notifies_of_refunds = False
    refund_shows_within = timedelta(minutes=5)  # Its report may lag.

    api_key: Secret
    secret: Secret
    base_url: Origin | None = None

    def _mac(self, text: str) -> str:
        key = self.secret.get_secret_value().encode()
        return hmac.digest(key, storable(text).encode(), "sha256").hex()

    def _signature(self, body: bytes) -> str:
        """Return the signature that a webhook with this body should have. Raises ValueError."""
        document = read_json(body)
        if not isinstance(document, dict):
            raise ValueError("it is no JSON object")
        # A webhook without a token is about a direct API payment, which `read` ignores.
        ids = ("iyziPaymentId", "token") if document.get("token") else ("paymentId",)
        covered = [
            document.get(name)
            for name in ("iyziEventType", *ids, "paymentConversationId", "status")
        ]
        if not all(isinstance(value, str | int | None) for value in covered):
            raise ValueError("a signed field is neither text nor a number")
        text = "".join(str(value) for value in covered if value is not None)
        return self._mac(self.secret.get_secret_value() + text)

    def verify(self, request: HookRequest) -> Signed | None:
        try:
            expected = self._signature(request.body)
        except ValueError:
            return None
        offered = request.headers.get(SIGNATURE, "").lower()
        return Signed() if any_matches(expected, [offered]) else None

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        return {"content-type": "application/json", SIGNATURE: self._signature(request.body)}

    def read(self, request: HookRequest) -> list[Fact]:
        document = read_json(request.body)
        if isinstance(document, dict):  # Only the id that the signature covers.
            document.pop("paymentId" if document.get("token") else "iyziPaymentId", None)
            document["token"] = document.get("token") or None
        return [Notification.model_validate(document).fact()]

    def authorization(self, random_key: str, path: str, body: str) -> str:
        signature = self._mac(random_key + path.partition("?")[0] + body)
        api_key = self.api_key.get_secret_value()
        parts = f"apiKey:{api_key}&randomKey:{random_key}&signature:{signature}"
        return f"IYZWSv2 {base64.b64encode(parts.encode()).decode()}"

    def _ask(self, call: Call, live: bool, path: str, document: object = None) -> Reply:
        body, random_key = json.dumps(document) if document else "", secrets.token_hex(8)
        headers = {
            "Authorization": self.authorization(random_key, path, body),
            "x-iyzi-rnd": random_key,
            "Content-Type": "application/json",
        }
        origin = self.base_url or (PRODUCTION if live else SANDBOX)
        return call("POST" if body else "GET", origin + path, headers, body.encode())

    def check_credentials(self, live: bool, call: Call) -> None:
        question = {"locale": "en", "price": "1.00"}
        reply = self._ask(call, live, "/payment/iyzipos/installment", question)
        if reply.status != 200 or not parsed(reply, _Done):
            raise _failure(reply)

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        path = "/payment/iyzipos/checkoutform/initialize/auth/ecom"
        reply = self._ask(call, checkout.live, path, _form_request(checkout))
        if reply.status != 200 or not (form := parsed(reply, _Form)):
            failure = _failure(reply)
            is_about_the_phone = re.search("gsm|phone|telefon", str(failure), re.IGNORECASE)
            raise PhoneNeeded(str(failure), status=reply.status) if is_about_the_phone else failure
        expected = self._mac(f"{checkout.order_id}:{form.token}")
        if form.signature and not any_matches(expected, [form.signature]):
            raise CallFailed("iyzico's answer has a wrong signature")
        return StartedCheckout(reference=form.token, url=form.payment_page_url)

    def _result(self, purchase: Purchase, payment_id: str | None, call: Call) -> Result | None:
        """Fetch the result of the newest attempt to pay, or return None if there was none."""
        question = {"locale": "en", "conversationId": purchase.order_id}
        path = "/payment/iyzipos/checkoutform/auth/ecom/detail"
        reply = self._ask(call, purchase.live, path, question | {"token": purchase.reference})
        if result := self._verified_result(reply, of_a_form=True):
            return result
        failure = None if _is_outage(reply) else parsed(reply, _Failure)
        if failure and payment_id:  # A review or an outage may outlast the token.
            question["paymentId"] = payment_id
            by_id = self._ask(call, purchase.live, "/payment/detail", question)
            if result := self._verified_result(by_id, of_a_form=False):
                return result
            if _is_outage(by_id):
                raise _failure(by_id)
        if failure and failure.error_code == _NOT_PAID_YET:
            return None
        raise _failure(reply, any_refusal_is_firm=False)

    def _verified_result(self, reply: Reply, *, of_a_form: bool) -> Result | None:
        result = parsed(reply, Result) if reply.status == 200 else None
        if result and result.payment_status == "SUCCESS":
            expected = self._mac(":".join(result.signed_parts(of_a_form=of_a_form)))
            if not any_matches(expected, [result.signature]):
                raise NotConfirmed("iyzico's answer has a wrong signature")
        return result

    def confirm(self, fact: PaymentFact, purchase: Purchase, call: Call) -> PaymentFact | str:
        result = self._result(purchase, fact.transaction_id, call)
        learned = result.fact(purchase) if result else None
        if learned and learned.transaction_id == fact.transaction_id:
            return learned
        if fact.is_success:
            raise NotConfirmed("iyzico does not show this payment as made")
        return "This try did not pay, and the buyer may try again on the same form."

    def query_payment(self, purchase: Purchase, call: Call) -> list[PaymentFact]:
        result = self._result(purchase, purchase.transaction_id, call)
        if not (result and (fact := result.fact(purchase))):
            return []
        if not fact.is_success:
            return [fact]
        report = self._report(fact.transaction_id, purchase.live, call)
        # An account that is given no report must still have its payments delivered.
        return [fact, *(report.facts(purchase.currency) if report else ())]

    def _report(self, payment_id: str, live: bool, call: Call) -> ReportedPayment | None:
        """Fetch the payment's report, or return None if iyzico answers but has none to give."""
        question = urlencode({"locale": "en", "paymentId": payment_id})
        reply = self._ask(call, live, f"/v2/reporting/payment/details?{question}")
        if _is_outage(reply):
            raise _failure(reply)
        report = parsed(reply, Report)
        listed = report.payments if report else ()
        return next((payment for payment in listed if payment.payment_id == payment_id), None)

    def refund(self, refund: RefundRequest, call: Call) -> RefundAnswer:
        purchase, payment_id = refund.purchase, refund.purchase.transaction_id or ""
        document = {
            "locale": "en",
            "conversationId": refund.id,  # It stops no repeat, but the report shows it.
            "paymentId": payment_id,
            "price": f"{refund.amount:.2f}",
            "currency": purchase.currency,
        }
        reply = self._ask(call, purchase.live, "/v2/payment/refund", document)
        if reply.status != 200 or not parsed(reply, _Done):
            raise _failure(reply)
        return refunded(payment_id, refund.id, refund.amount, purchase.currency)

    def find_refund(self, refund: RefundRequest, call: Call) -> RefundAnswer | None:
        purchase, payment_id = refund.purchase, refund.purchase.transaction_id or ""
        if (report := self._report(payment_id, purchase.live, call)) is None:
            raise CallFailed("iyzico gives no report of the payment")
        listed = report.refunds
        ours = [entry for entry in listed if entry.refund_id == refund.id]
        if done := next((entry for entry in ours if entry.is_done), None):
            return refunded(payment_id, refund.id, done.refund_price, purchase.currency)
        if ours:
            raise CallFailed("iyzico lists the refund, but not as done")
        if any(
            entry.refund_price == refund.amount
            and not is_our_refund_id(entry.refund_id)
            and entry.refund_id not in refund.known_refund_ids
            for entry in listed
        ):
            raise CallFailed("iyzico lists a new refund of this amount, which may be this one")
        return None


def _gsm_number(phone: str) -> str:
    """Write a Turkish mobile number as iyzico's samples do, and leave any other as it is."""
    turkish = re.fullmatch("(?:0|90|0090)?(5[0-9]{9})", phone)
    return f"+90{turkish[1]}" if turkish else phone


def _form_request(checkout: CheckoutRequest) -> dict[str, Any]:
    buyer, price = checkout.buyer, f"{checkout.total:.2f}"
    *given_names, surname = buyer["name"].split()
    place = {"city": buyer["city"], "country": buyer["country"]}
    address = place | {"contactName": buyer["name"], "address": buyer["address"]}
    item = {"id": checkout.order_id, "name": checkout.description[:250], "price": price}
    return {
        "locale": "tr" if checkout.language == "tr" else "en",
        "conversationId": checkout.order_id,
        "basketId": checkout.order_id,
        "price": price,
        "paidPrice": price,
        "currency": checkout.currency,
        "paymentGroup": "PRODUCT",
        "callbackUrl": checkout.posting_back_url,
        "buyer": {
            "id": hashlib.sha256(checkout.email.encode()).hexdigest()[:32],
            "name": " ".join(given_names) or surname,
            "surname": surname,
            "email": checkout.email,
            "identityNumber": buyer["national_id"],
            "registrationAddress": buyer["address"],
            "ip": buyer.get("ip", ""),
            **place,
            **({"gsmNumber": _gsm_number(buyer["phone"])} if buyer.get("phone") else {}),
        },
        "billingAddress": address,
        "shippingAddress": address,
        "basketItems": [item | {"category1": "Prepaid", "itemType": "VIRTUAL"}],
    }
