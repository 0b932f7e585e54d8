import base64
import hashlib
import json
import random
from collections import Counter
from typing import ClassVar

from tests.support.gateways.base import Gateway
from tests.support.shop import unique

REFUND_STATUSES = {"done": 1, "pending": 2, "failed": 4}
REFUSALS = {
    "unpaid": "Transaction in wrong status - cannot refund",
    "too_much": "The amount of refund exceeds available amount for the transaction",
    "no_funds": "Insufficient funds available",
}


def error(status, words):
    return status, {"error": words, "code": status}


def data(content, status=200):
    return status, {"data": content, "responseCode": 0}


class Przelewy24StandIn(Gateway):
    """It refuses a second verify, the harder of the two things that the real one may do.

    `after_verify(answer)` runs once a verify has taken effect, and returns what is answered.
    """

    provider = "przelewy24"
    wrong_settings: ClassVar = {"api_key": "0123456789abcdef0123456789abcdef"}
    settings: ClassVar = {
        "merchant_id": "100001",
        "pos_id": "100002",
        "api_key": "ffeeddccbbaa99887766554433221100",
        "crc": "0123456789abcdef",
    }

    def __init__(self):
        super().__init__()
        self.verified, self.verify_calls = set(), Counter()
        self.after_verify = lambda answer: answer

    def sign(self, fields):
        text = json.dumps(
            fields | {"crc": self.settings["crc"]}, separators=(",", ":"), ensure_ascii=False
        )
        return hashlib.sha384(text.encode()).hexdigest()

    def _is_signed(self, asked, covered):
        ids = (str(asked["merchantId"]), str(asked["posId"]))
        is_ours = ids == (self.settings["merchant_id"], self.settings["pos_id"])
        numbers = all(type(asked[name]) is int for name in ("merchantId", "posId", "amount"))
        sign = self.sign({name: asked[name] for name in covered.split()})
        return is_ours and numbers and asked["sign"] == sign

    def _session(self, session_id):
        return next((bill for bill in self.bills if bill["sessionId"] == session_id), None)

    def answer(self, request, body):
        if self.is_down:
            return 503, "Service Unavailable"
        login = f"{self.settings['pos_id']}:{self.settings['api_key']}".encode()
        if request.headers["Authorization"] != f"Basic {base64.b64encode(login).decode()}":
            return error(401, "Incorrect authentication")
        match request.command, *request.path.removeprefix("/api/v1/").split("/"):
            case "GET", "testAccess":
                return 200, {"data": True, "error": ""}
            case "POST", "transaction", "register":
                return self._register(json.loads(body))
            case "PUT", "transaction", "verify":
                return self._verify(json.loads(body))
            case "POST", "transaction", "refund":
                return self._refund(json.loads(body))
            case "GET", "transaction", "by", "sessionId", name if bill := self._session(name):
                return data(self._transaction(bill))
            case "GET", "refund", "by", "orderId", name if bill := self.bill_of(name):
                listed = [
                    {"requestId": refund.reference or "", "amount": refund.amount}
                    | {"status": REFUND_STATUSES[refund.status]}
                    for refund in self.refunds(bill)
                ]
                return data({"refunds": listed}) if listed else error(404, "Refund not found")
        return error(404, "Transaction not found")

    def _register(self, asked):
        checks = {
            "sign": self._is_signed(asked, "sessionId merchantId amount currency"),
            "sessionId": len(asked["sessionId"]) <= 100 and not self._session(asked["sessionId"]),
            "email": len(asked["email"]) <= 50,
            "language": asked["language"] in ("pl", "en"),
            "description": asked["description"] and len(asked["country"]) == 2,
            "urlReturn": asked["urlReturn"].startswith("http") and len(asked["urlReturn"]) <= 250,
            "urlStatus": asked["urlStatus"].startswith("http") and len(asked["urlStatus"]) <= 250,
            "timeLimit": 0 <= asked["timeLimit"] <= 99,
        }
        if fault := next((name for name, holds in checks.items() if not holds), None):
            return error(400, f"Invalid {fault}")
        token = f"{unique()}-{unique()}".upper()
        page = f"{self.url}/trnRequest/{token}"
        self.bills.append(asked | {"orderId": random.randrange(2**53, 2**63), "page": page})
        self.pages[page.removeprefix(self.url)] = self.bills[-1]
        return data({"token": token})

    def _verify(self, asked):
        with self._refunding:
            self.verify_calls[asked["orderId"]] += 1
            bill = self._session(asked["sessionId"])
            if not (
                bill
                and self._is_signed(asked, "sessionId orderId amount currency")
                and all(asked[name] == bill[name] for name in ("orderId", "amount", "currency"))
                and self._transaction(bill)["status"] == 1
            ):
                return error(400, "Error call 2")
            self.verified.add(bill["orderId"])
        return self.after_verify(data({"status": "success"}))

    def _transaction(self, bill):
        payment = self.payment(bill)
        if payment.status != "paid":
            return {"sessionId": bill["sessionId"], "orderId": 0, "amount": 0, "status": 0}
        is_returned = payment.refunded == bill["amount"]
        status = 3 if is_returned else 2 if bill["orderId"] in self.verified else 1
        told = {name: bill[name] for name in ("sessionId", "orderId", "amount", "currency")}
        return told | {"status": status}

    def _refund(self, asked):
        [item] = asked["refunds"]
        bill, reference = self._session(item["sessionId"]), asked["requestId"]
        if len(reference) > 45 or reference != asked["refundsUuid"][:35] or not asked["urlStatus"]:
            return error(400, "Invalid input parameters")
        if not bill or bill["orderId"] != item["orderId"]:
            return error(409, [item | {"status": False, "message": "Transaction not found"}])
        if any(refund.reference == reference for refund in self.refunds(bill)):
            return error(400, "Request already exists")
        return self.take_refund(
            bill,
            item["amount"],
            reference,
            accept=lambda _refund: data([item | {"status": True, "message": "success"}], 201),
            refuse=lambda why: error(409, [item | {"status": False, "message": REFUSALS[why]}]),
        )

    def _signed(self, covered, **unsigned):
        body = json.dumps(covered | unsigned | {"sign": self.sign(covered)}).encode()
        return {"data": body, "headers": {"content-type": "application/json"}}

    def notification(self, bill):
        told = {name: bill[name] for name in ("merchantId", "posId", "sessionId", "amount")}
        told |= {"originAmount": bill["amount"], "currency": bill["currency"]}
        told |= {"orderId": bill["orderId"], "methodId": 154, "statement": "Doładowanie 1/2"}
        return self._signed(told)

    def transaction_id(self, bill):
        return str(bill["orderId"])

    def total(self, bill):
        return bill["amount"]

    def payment_notifications(self, bill):
        return [self.notification(bill)] if self.payment(bill).status == "paid" else []

    def refund_notifications(self, bill, refund):
        if refund.status == "pending":
            return []
        told = {name: bill[name] for name in ("orderId", "sessionId")}
        told |= {"refundsUuid": refund.reference or refund.id, "merchantId": bill["merchantId"]}
        told |= {"amount": refund.amount, "currency": bill["currency"]}
        told |= {"status": int(refund.status == "failed")}
        return [self._signed(told, requestId=refund.reference or "", timestamp=refund.created)]

    def return_url(self, bill, is_paid):
        return bill["urlReturn"]
