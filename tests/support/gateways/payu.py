import hashlib
import json
from typing import ClassVar
from urllib.parse import parse_qsl

from tests.support.gateways.base import FORM, Gateway, is_ip
from tests.support.shop import unique

SUCCESS = {"statusCode": "SUCCESS"}
ORDER_STATUSES = {"open": "NEW", "begun": "PENDING", "paid": "COMPLETED", "declined": "CANCELED"}
REFUND_STATUSES = {"pending": "PENDING", "done": "FINALIZED", "failed": "CANCELED"}
REFUSALS = {"unpaid": "TRANS_NOT_ENDED", "too_much": "AMOUNT_TO_BIG", "no_funds": "NO_BALANCE"}


def error(status, code, literal=None):
    return status, {"status": {"statusCode": code} | ({"codeLiteral": literal} if literal else {})}


class PayUStandIn(Gateway):
    provider = "payu"
    wrong_settings: ClassVar = {"client_secret": "0123456789abcdef0123456789abcdef"}
    settings: ClassVar = {
        "pos_id": "100001",
        "client_id": "100002",
        "client_secret": "ffeeddccbbaa99887766554433221100",
        "second_key": "00112233445566778899aabbccddeeff",
    }

    def __init__(self):
        super().__init__()
        self.tokens = set()

    def answer(self, request, body):
        if self.is_down:
            return 503, "Service Unavailable"
        kind = request.headers["Content-Type"]
        if (request.path, kind) == ("/pl/standard/user/oauth/authorize", FORM):
            return self._authorize(dict(parse_qsl(body.decode())))
        if request.headers["Authorization"] not in self.tokens:
            return error(401, "UNAUTHORIZED")
        if kind != "application/json" or (request.command == "GET" and body):
            return error(403, "ERROR_SYNTAX")
        match request.command, *request.path.removeprefix("/api/v2_1/").split("/"):
            case "POST", "orders":
                return self._create(json.loads(body))
            case "GET", "orders", order_id if bill := self.bill_of(order_id):
                order = self._order(bill, ORDER_STATUSES[self.payment(bill).status])
                return 200, {"orders": [order], "status": SUCCESS}
            case "DELETE", "orders", order_id if bill := self.bill_of(order_id):
                if self.payment(bill).status == "paid":
                    return error(400, "ERROR_VALUE_INVALID")
                self.decline(bill)
                self.close_page(bill)
                return 200, {"orderId": order_id, "status": SUCCESS}
            case "GET", "orders", order_id, "refunds" if bill := self.bill_of(order_id):
                return 200, {"refunds": [self._refund(refund) for refund in self.refunds(bill)]}
            case "POST", "orders", order_id, "refunds" if bill := self.bill_of(order_id):
                return self._make_refund(bill, json.loads(body)["refund"])
        return error(404, "DATA_NOT_FOUND")

    def _make_refund(self, bill, wanted):
        def accept(refund):
            told = self._refund(refund)
            return 200, {"orderId": bill["orderId"], "refund": told, "status": SUCCESS}

        if not wanted.get("description"):
            return error(400, "ERROR_VALUE_MISSING", "MISSING_REFUND_SECTION")
        if wanted.get("currencyCode", self.currency) != self.currency:
            return error(400, "ERROR_VALUE_INVALID")
        amount, reference = int(wanted.get("amount") or self.total(bill)), wanted.get("extRefundId")
        for known in self.refunds(bill):
            if reference and known.reference == reference:
                mismatch = error(400, "OPENPAYU_BUSINESS_ERROR", "REFUND_IDEMPOTENCY_MISMATCH")
                return accept(known) if known.amount == amount else mismatch
        return self.take_refund(
            bill,
            amount,
            reference,
            accept,
            refuse=lambda why: error(400, "OPENPAYU_BUSINESS_ERROR", REFUSALS[why]),
        )

    def _refund(self, refund):
        told = {"refundId": refund.id, "amount": str(refund.amount), "currencyCode": self.currency}
        told |= {"extRefundId": refund.reference} if refund.reference else {}
        if refund.status == "failed":
            told["statusError"] = {"code": "BANK_ERROR", "description": "The account is closed"}
        return told | {"status": REFUND_STATUSES[refund.status]}

    def _authorize(self, form):
        client = {name: self.settings[name] for name in ("client_id", "client_secret")}
        if form != client | {"grant_type": "client_credentials"}:
            return 401, {"error": "invalid_client", "error_description": "Bad client credentials"}
        token = unique()
        self.tokens.add(f"Bearer {token}")
        return 200, {"access_token": token, "token_type": "bearer", "expires_in": 43199}

    def _create(self, order):
        total = sum(
            int(product["unitPrice"]) * int(product["quantity"]) for product in order["products"]
        )
        checks = {
            "merchantPosId": order["merchantPosId"] == self.settings["pos_id"],
            "customerIp": is_ip(order["customerIp"]),
            "currencyCode": order["currencyCode"] == self.currency,
            "totalAmount": order["totalAmount"] == str(total),
            "description": order["description"]
            and all(product["name"] for product in order["products"]),
            "extOrderId": all(bill["extOrderId"] != order["extOrderId"] for bill in self.bills),
            "notifyUrl": order["notifyUrl"].startswith("http"),
        }
        if fault := next((name for name, holds in checks.items() if not holds), None):
            status = {"statusCode": "ERROR_VALUE_INVALID", "statusDesc": f"Invalid {fault}"}
            return 400, {"status": status}
        order_id = f"{unique().upper()}GUEST000P01"
        page = f"{self.url}/pay/?orderId={order_id}"
        self.bills.append(order | {"orderId": order_id, "page": page})
        self.pages[page.removeprefix(self.url)] = self.bills[-1]
        told = {"status": SUCCESS, "redirectUri": page, "orderId": order_id}
        return 302, told, ("Location", page)

    def signed(self, document, named="MD5", used="md5", header="openpayu-signature"):
        body = json.dumps(document, ensure_ascii=False).encode()
        signature = hashlib.new(used, body + self.settings["second_key"].encode()).hexdigest()
        value = f"signature={signature};algorithm={named};content=DOCUMENT;sender=checkout"
        return {"data": body, "headers": {header: value, "content-type": "application/json"}}

    def _order(self, bill, status):
        told = ("orderId", "extOrderId", "merchantPosId", "currencyCode", "totalAmount")
        return {name: bill[name] for name in told} | {"status": status}

    def status(self, bill, status, **changes):
        return self.signed({"order": self._order(bill, status) | changes})

    def refund(self, bill, refund_id, amount, status="FINALIZED"):
        refund = {"refundId": refund_id, "amount": amount, "currencyCode": "PLN", "status": status}
        return self._about_refund(bill, refund)

    def _about_refund(self, bill, refund):
        ids = {name: bill[name] for name in ("orderId", "extOrderId")}
        return self.signed(ids | {"refund": refund | {"statusDateTime": "1767225600000"}})

    def transaction_id(self, bill):
        return bill["orderId"]

    def total(self, bill):
        return int(bill["totalAmount"])

    def payment_notifications(self, bill):
        statuses = ("PENDING", ORDER_STATUSES[self.payment(bill).status])
        return [self.status(bill, status) for status in statuses]

    def refund_notifications(self, bill, refund):
        is_over = refund.status != "pending"
        return [self._about_refund(bill, self._refund(refund))] if is_over else []

    def return_url(self, bill, is_paid):
        return bill["continueUrl"] + ("" if is_paid else "?error=501")
