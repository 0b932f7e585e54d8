"""Implements PayTR's iFrame API, with its webhook, status query and refunds."""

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
    CallRefused,
    CheckoutRequest,
    HookRequest,
    Reply,
    Signed,
    StartedCheckout,
    any_matches,
    parsed,
)
from providers.facts import Fact, PaymentFact
from providers.fields import AccountNumber, Hundredths, Identifier, Origin, Secret, Text
from providers.gateway import Gateway, Purchase, RefundAnswer, RefundRequest
from providers.paytr.guide import GUIDE
from providers.paytr.statement import STATEMENT_FORMAT
from providers.paytr.status import Status, reference_no, refund_fact

FORM = {"content-type": "application/x-www-form-urlencoded"}
PAGE_MINUTES = 30
LONGEST_URL = 400
# The fields of a request that its token covers, in their order.
_COVERED = (
    *("merchant_id", "user_ip", "merchant_oid", "email", "payment_amount", "user_basket"),
    *("no_installment", "max_installment", "currency", "test_mode"),
)
# Its documented reasons for not refunding. Any other error leaves open what it did.
_REFUND_REFUSALS = ("001", "002", "003", "004", "005", "007", "008", "009", "010", "011")
# Its refunds are locked while it pays merchants out.
_TRY_LATER, _PAUSE_SECONDS = "000", 60
_QUERY_REFUSALS = {
    "001": "PayTR knows no active store with the connection's merchant_id",
    "003": "PayTR refused the connection's merchant_key or merchant_salt",
}
_NO_PAYMENT = "004"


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


class _Answer(BaseModel):
    status: Text
    err_no: Text = ""
    err_msg: Text = ""

    @property
    def why(self) -> str:
        return f"{self.err_no} {self.err_msg}".strip()[:300] or self.status[:300]

    @property
    def finds_no_payment(self) -> bool:
        """Return whether PayTR has no such payment. Only `err_msg` is promised, in Turkish or
        English.
        """
        if self.err_no:
            return self.err_no == _NO_PAYMENT
        return bool(re.search("bulunamad|not found|no .*payment", self.err_msg, re.IGNORECASE))


def _merchant_oid(checkout: CheckoutRequest) -> str:
    """Return PayTR's id for a checkout. It takes only letters and digits, and each id once."""
    return checkout.idempotency_key.replace("_", "").replace("-", "n")


def _our_id(merchant_oid: str) -> str:
    ours = re.fullmatch("(ord|top)([0-9a-f]+)(n[0-9]+)?", merchant_oid)
    return f"{ours[1]}_{ours[2]}" if ours else merchant_oid


def _form(request: HookRequest) -> dict[str, str]:
    return dict(parse_qsl(request.body.decode(errors="replace"), keep_blank_values=True))


class PayTR(Gateway):
    name = "paytr"
    guide = GUIDE
    statement_format = STATEMENT_FORMAT
    headers = ("content-type",)
    currencies = ("TRY", "EUR", "USD", "GBP", "RUB")
    buyer_details = ("name", "phone", "address", "ip")
    notifies_of_refunds = False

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
            "merchant_ok_url": checkout.return_url_within(LONGEST_URL),
            "merchant_fail_url": checkout.return_url_within(LONGEST_URL),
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

    def check_credentials(self, live: bool, call: Call) -> None:
        """Query a payment that does not exist, since PayTR checks the token before it looks."""
        self._status("connectiontest", call)

    def query_payment(self, purchase: Purchase, call: Call) -> list[PaymentFact]:
        """Query the payment. PayTR knows only of successes, so no answer ever proves a failure."""
        status = self._status(purchase.reference, call)
        return status.facts(purchase.reference, _our_id(purchase.reference)) if status else []

    def refund(self, refund: RefundRequest, call: Call) -> RefundAnswer:
        merchant_oid = refund.purchase.known_as
        covered = {"merchant_oid": merchant_oid, "return_amount": f"{refund.amount:.2f}"}
        _, answer = self._ask("iade", covered, call, reference_no=reference_no(refund.id))
        if answer.status == "success":
            return refund_fact(merchant_oid, refund.id, refund.amount)
        if answer.err_no == _TRY_LATER:
            raise CallRefused(f"PayTR makes no refund now: {answer.why}", pause=_PAUSE_SECONDS)
        if answer.err_no in _REFUND_REFUSALS:
            raise CallRefused(f"PayTR refused: {answer.why}")
        raise CallFailed(f"PayTR answered: {answer.why}")

    def find_refund(self, refund: RefundRequest, call: Call) -> RefundAnswer | None:
        merchant_oid = refund.purchase.known_as
        if (status := self._status(merchant_oid, call)) is None:
            raise CallFailed("PayTR does not find the payment, so it does not list its refunds")
        for listed in status.returns:
            if listed.our_id == refund.id:
                return refund_fact(merchant_oid, refund.id, listed.return_amount or refund.amount)
        if any(
            listed.may_be_ours and listed.return_amount in (refund.amount, None)
            for listed in status.returns
        ):
            raise CallFailed(
                "PayTR lists a refund that may be this one, but does not say whose it is"
            )
        return None

    def _status(self, merchant_oid: str, call: Call) -> Status | None:
        reply, answer = self._ask("durum-sorgu", {"merchant_oid": merchant_oid}, call)
        if answer.status == "success":
            if (status := parsed(reply, Status)) is None:
                raise CallFailed("PayTR's answer about the payment could not be read")
            return status
        if answer.finds_no_payment:
            return None
        if why := _QUERY_REFUSALS.get(answer.err_no):
            raise CallRefused(why)
        raise CallFailed(f"PayTR answered: {answer.why}")

    def _ask(
        self, path: str, covered: dict[str, str], call: Call, **uncovered: str
    ) -> tuple[Reply, _Answer]:
        form = {"merchant_id": self.merchant_id} | covered
        form |= {"paytr_token": self._mac("".join(form.values()))} | uncovered
        reply = call("POST", f"{self.base_url}/odeme/{path}", FORM, urlencode(form).encode())
        if reply.status != 200 or not (answer := parsed(reply, _Answer)):
            raise CallFailed(f"PayTR answered with status {reply.status} and no result")
        return reply, answer


def _refusal(reply: Reply) -> str:
    if refusal := parsed(reply, _Refusal):
        return f"PayTR refused: {refusal.reason[:300]}"
    return f"PayTR answered with status {reply.status} and no token"
