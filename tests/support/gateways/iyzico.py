import base64
import hmac
import json
import random
import re
import uuid
from decimal import Decimal
from html import escape
from typing import ClassVar
from urllib.parse import parse_qsl

from tests.support.gateways.base import BUYER, Gateway, is_ip

FORMS = "/payment/iyzipos/checkoutform"
STATUSES = {"paid": "SUCCESS", "declined": "FAILURE", "awaited": "INIT_BANK_TRANSFER"}
REFUSALS = {"unpaid": "5092", "too_much": "5093", "no_funds": "5117"}
POSTING_BACK = """<!doctype html><link rel="icon" href="data:,"><form method="post" action="{url}">
<input type="hidden" name="token" value="{token}"></form><script>document.forms[0].submit()</script>
"""


def failure(code, message, status=200):
    return status, {"status": "failure", "errorCode": code, "errorMessage": message}


def new_payment_id():
    return str(random.randrange(10**7, 10**9))


class IyzicoStandIn(Gateway):
    """`results[token]` changes what is retrieved, before it is signed."""

    provider, currency = "iyzico", "TRY"
    has_pending_refunds = False
    buyer: ClassVar = {
        **{name: BUYER[name] for name in ("name", "address")},
        **{"national_id": "11111111111", "city": "İstanbul", "country": "Türkiye"},
    }
    wrong_settings: ClassVar = {"api_key": "sandbox-another-api-key"}
    settings: ClassVar = {
        "api_key": "sandbox-example-api-key",
        "secret": "sandbox-example-secret-not-real",
    }

    def __init__(self):
        super().__init__()
        self.results, self.cancelled = {}, set()
        self.knows_tokens = self.gives_reports = True
        self.needs_a_phone = False
        self.limited = ()
        """The ends of the paths whose limit of requests is reached."""

    def mac(self, text):
        return hmac.digest(self.settings["secret"].encode(), text.encode(), "sha256").hex()

    def answer(self, request, body):
        if self.is_down:
            return 503, "Service Unavailable"
        path, _, query = request.path.partition("?")
        random_key = request.headers["x-iyzi-rnd"] or ""
        signature = self.mac(random_key + path + body.decode())
        login = f"apiKey:{self.settings['api_key']}&randomKey:{random_key}&signature:{signature}"
        if (
            request.headers["Authorization"]
            != f"IYZWSv2 {base64.b64encode(login.encode()).decode()}"
        ):
            return failure("1001", "api credentials are not found", 401)
        if path.endswith(self.limited):
            return failure(50000, "Request Limit Exceeded")
        asked = json.loads(body) if body else dict(parse_qsl(query))
        bill = self.bill_of(asked.get("paymentId"))
        match request.command, path.removeprefix(FORMS):
            case "POST", "/initialize/auth/ecom":
                return self._open(asked)
            case "POST", "/auth/ecom/detail":
                bill = self.pages.get(f"/pay?token={asked['token']}") if self.knows_tokens else None
                return self._result(bill, asked) if bill else failure("5124", "token bulunamadı")
            case "POST", "/payment/iyzipos/installment":
                return 200, {"status": "success", "installmentDetails": []}
            case "POST", "/payment/detail" if bill:
                return self._result(bill, asked)
            case "POST", "/v2/payment/refund" if bill:
                return self._refund(bill, asked)
            case "GET", "/v2/reporting/payment/details" if bill and self.gives_reports:
                return 200, {"status": "success", "payments": [self._report(bill)]}
        return failure("5087", "not found")

    def _open(self, form):
        buyer, items = form["buyer"], form["basketItems"]
        needed = "id name surname email identityNumber registrationAddress city country"
        checks = {
            "buyer": all(buyer.get(name) for name in needed.split()) and is_ip(buyer["ip"]),
            "address": all(
                form[kind].get(name)
                for kind in ("billingAddress", "shippingAddress")
                for name in ("contactName", "address", "city", "country")
            ),
            "basketItems": all(item["id"] and item["name"] and item["category1"] for item in items),
            "price": 0 < Decimal(form["price"]) == sum(Decimal(item["price"]) for item in items),
            "callbackUrl": form["callbackUrl"].startswith("http"),
            "locale": form["locale"] in ("tr", "en"),
        }
        if fault := next((name for name, holds in checks.items() if not holds), None):
            return failure("11", f"Invalid {fault}")
        if self.needs_a_phone and not re.fullmatch(r"\+[0-9]{8,15}", buyer.get("gsmNumber", "")):
            return failure("5", "gsmNumber is required")
        token = str(uuid.uuid4())
        page = f"{self.url}/pay?token={token}"
        self.bills.append(form | {"token": token, "paymentId": new_payment_id(), "page": page})
        self.pages[page.removeprefix(self.url)] = self.bills[-1]
        told = {"status": "success", "token": token, "paymentPageUrl": page}
        return 200, told | {"signature": self.mac(f"{form['conversationId']}:{token}")}

    def _result(self, bill, asked):
        if (status := self.payment(bill).status) == "open":
            return failure("5122", "Gönderilen tokena ait ödeme bilgisi bulunamadı")
        told = {name: bill[name] for name in ("paymentId", "currency", "basketId")}
        told |= {name: float(bill[name]) for name in ("price", "paidPrice")}
        told |= {"status": "success", "paymentStatus": STATUSES[status], "fraudStatus": 1}
        told |= {name: asked[name] for name in ("conversationId", "token") if name in asked}
        told |= self.results.get(bill["token"], {})
        covered = ["paymentId", "currency", "basketId", "conversationId", "paidPrice", "price"]
        covered = ["paymentStatus", *covered, "token"] if "token" in asked else covered
        text = ":".join(str(told.get(name, "")).removesuffix(".0") for name in covered)
        return 200, {"signature": self.mac(text)} | told

    def _refund(self, bill, asked):
        """It does whatever it is asked, however often."""
        done = {name: asked[name] for name in ("paymentId", "price", "currency", "conversationId")}
        return self.take_refund(
            bill,
            self.minor_units(bill, asked["price"]),
            asked["conversationId"],
            accept=lambda _refund: (200, done | {"status": "success", "retryable": False}),
            refuse=lambda why: failure(REFUSALS[why], why),
        )

    def _report(self, bill):
        refunds = [
            {"refundTxId": refund.id, "refundPrice": refund.amount / 100, "refundStatus": 1}
            | ({"refundConversationId": refund.reference} if refund.reference else {})
            for refund in self.refunds(bill)
        ]
        cancel = {"refundId": 1, "refundPrice": float(bill["paidPrice"]), "refundStatus": 1}
        return {
            "paymentId": int(bill["paymentId"]),
            "itemTransactions": [{"refunds": refunds}],
            "cancels": [cancel] if bill["token"] in self.cancelled else [],
        }

    def notification(self, bill, status="SUCCESS", kind="CHECKOUT_FORM_AUTH"):
        told = {
            "iyziEventType": kind,
            "iyziPaymentId": int(bill["paymentId"]),
            "token": bill["token"],
            "paymentConversationId": bill["conversationId"],
            "status": status,
        }
        signature = self.mac(self.settings["secret"] + "".join(map(str, told.values())))
        told |= {"merchantId": 100001, "iyziReferenceCode": str(uuid.uuid4())}
        headers = {"content-type": "application/json", "x-iyz-signature-v3": signature}
        return {"data": json.dumps(told).encode(), "headers": headers}

    def try_again(self, bill):
        """Another card on the same form is another payment."""
        kept = self.pages[bill["page"].removeprefix(self.url)]
        kept["paymentId"] = new_payment_id()
        return bill | kept

    def transaction_id(self, bill):
        return bill["paymentId"]

    def total(self, bill):
        return self.minor_units(bill, bill["paidPrice"])

    def payment_notifications(self, bill):
        return [self.notification(bill, STATUSES[self.payment(bill).status])]

    def return_url(self, bill, is_paid):
        return bill["callbackUrl"]

    def respond(self, request, body):
        if request.command != "POST" or (bill := self.pages.get(request.path)) is None:
            return super().respond(request, body)
        back = self.finish(bill, body == b"do=pay")
        page = POSTING_BACK.format(url=escape(back), token=bill["token"]).encode()
        request.send_response(200)
        request.send_header("Content-Type", "text/html")
        request.end_headers()
        return request.wfile.write(page)
