"""PayTR: the iFrame API, and the notification of each payment's result."""

import base64
import hmac
import json
import re
from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlencode

from pydantic import BaseModel, Field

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
from providers.facts import Fact, PaymentFact
from providers.fields import AccountNumber, Hundredths, Identifier, Origin, Secret, Text

FORM = {"content-type": "application/x-www-form-urlencoded"}
PAGE_MINUTES = 30
# The fields of a request that its token covers, in their order.
_COVERED = (
    *("merchant_id", "user_ip", "merchant_oid", "email", "payment_amount", "user_basket"),
    *("no_installment", "max_installment", "currency", "test_mode"),
)


class _Result(BaseModel):
    merchant_oid: Annotated[Identifier, Field(max_length=64)]
    status: Literal["success", "failed"]


class _Success(BaseModel):
    total_amount: Hundredths


class _Token(BaseModel):
    status: Literal["success"]
    token: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,500}$")]


class _Refusal(BaseModel):
    reason: Text


def _merchant_oid(checkout: CheckoutRequest) -> str:
    """PayTR takes only letters and digits, and each id once."""
    return checkout.idempotency_key.replace("_", "").replace("-", "n")


def _our_id(merchant_oid: str) -> str:
    ours = re.fullmatch("(ord|top)([0-9a-f]+)(n[0-9]+)?", merchant_oid)
    return f"{ours[1]}_{ours[2]}" if ours else merchant_oid


def _form(request: HookRequest) -> dict[str, str]:
    return dict(parse_qsl(request.body.decode(errors="replace"), keep_blank_values=True))


class PayTR(HostedCheckout):
    name = "paytr"
    headers = ("content-type",)
    currencies = ("TRY", "EUR", "USD", "GBP", "RUB")
    buyer_details = ("name", "phone", "address", "ip")

    merchant_id: AccountNumber
    merchant_key: Secret
    merchant_salt: Secret
    base_url: Origin = "https://www.paytr.com"

    def _mac(self, before_salt: str, after_salt: str = "") -> str:
        text = before_salt + self.merchant_salt.get_secret_value() + after_salt
        key = self.merchant_key.get_secret_value().encode()
        return base64.b64encode(hmac.digest(key, text.encode(), "sha256")).decode()

    def _hash(self, form: dict[str, str]) -> str:
        result = form.get("status", "") + form.get("total_amount", "")
        return self._mac(form.get("merchant_oid", ""), result)

    def verify(self, request: HookRequest) -> Signed | None:
        form = _form(request)
        return Signed() if any_matches(self._hash(form), [form.get("hash", "")]) else None

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        return dict(FORM)

    def signed_anew(self, request: HookRequest, now: int) -> HookRequest:
        form = _form(request)
        body = urlencode(form | {"hash": self._hash(form)}).encode()
        return replace(super().signed_anew(request, now), body=body)

    def read(self, request: HookRequest) -> list[Fact]:
        form = _form(request)
        result = _Result.model_validate(form)
        is_paid = result.status == "success"
        fact = PaymentFact(
            key=f"{result.merchant_oid}:{result.status}",
            type="payment.succeeded" if is_paid else "payment.failed",
            transaction_id=result.merchant_oid,
            order=_our_id(result.merchant_oid),
            amount=_Success.model_validate(form).total_amount if is_paid else None,
            may_include_surcharge=is_paid,
            # Unsigned, so it can stop a payment but vouch for none. A store that PayTR has not
            # taken live yet accepts test cards, whatever mode we asked for.
            live=False if is_paid and form.get("test_mode") == "1" else None,
        )
        return [fact]

    def start_checkout(self, checkout: CheckoutRequest, call: Call) -> StartedCheckout:
        basket = [[checkout.description[:250], f"{checkout.total:.2f}", 1]]
        form = {
            "merchant_id": self.merchant_id,
            "merchant_oid": _merchant_oid(checkout),
            "payment_amount": str(int(checkout.total * 100)),
            "currency": "TL" if checkout.currency == "TRY" else checkout.currency,
            "user_basket": base64.b64encode(json.dumps(basket).encode()).decode(),
            "email": checkout.email,
            "user_ip": checkout.buyer.get("ip", ""),
            "user_name": checkout.buyer["name"][:60],
            "user_address": checkout.buyer["address"],
            "user_phone": checkout.buyer["phone"],
            "no_installment": "0",
            "max_installment": "0",
            "test_mode": "0" if checkout.live else "1",
            "merchant_ok_url": checkout.return_url,
            "merchant_fail_url": checkout.return_url,
            "timeout_limit": str(PAGE_MINUTES),
            "lang": "tr" if checkout.language == "tr" else "en",
            "debug_on": "1",  # A refusal then says why.
        }
        form["paytr_token"] = self._mac("".join(form[name] for name in _COVERED))
        reply = call("POST", f"{self.base_url}/odeme/api/get-token", FORM, urlencode(form).encode())
        if reply.status != 200 or not (answer := parsed(reply, _Token)):
            raise CallFailed(_refusal(reply))
        return StartedCheckout(
            reference=form["merchant_oid"],
            url=checkout.framing_url,
            frame_url=f"{self.base_url}/odeme/guvenli/{answer.token}",
        )


def _refusal(reply: Reply) -> str:
    if refusal := parsed(reply, _Refusal):
        return f"PayTR refused: {refusal.reason[:300]}"
    return f"PayTR answered with status {reply.status} and no token"
