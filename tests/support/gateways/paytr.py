import base64
import hmac
import json
import re
from decimal import Decimal
from typing import ClassVar
from urllib.parse import parse_qsl, urlencode

from tests.support.gateways.base import BUYER, FORM, Gateway, is_ip
from tests.support.shop import unique

REFUSALS = {
    "unpaid": ("005", "merchant_oid ile basarili odeme bulunamadi"),
    "too_much": ("009", "Toplam iade tutari odeme tutarindan fazla olamaz"),
    "no_funds": ("010", "Net bakiyeniz yetersiz"),
}


def error(number, message):
    return 200, {"status": "error", "err_no": number, "err_msg": message}


def with_a_comma(hundredths):
    return str(Decimal(hundredths) / 100).replace(".", ",")


class PayTRStandIn(Gateway):
    provider, currency, buyer = "paytr", "TRY", BUYER
    has_pending_refunds = False
    wrong_settings: ClassVar = {"merchant_key": "anotherKey123456"}
    settings: ClassVar = {
        "merchant_id": "100001",
        "merchant_key": "exampleKey123456",
        "merchant_salt": "exampleSalt12345",
    }
    SHAPES: ClassVar = {
        "merchant_id": "100001",
        "merchant_oid": "[A-Za-z0-9]{1,64}",
        "email": "(?=.{1,100}$).+@.+",
        "payment_amount": "[1-9][0-9]*",
        "currency": "TL|TRY|EUR|USD|GBP|RUB",
        "no_installment": "[01]",
        "max_installment": "0|[2-9]|1[0-2]",
        "user_name": ".{1,60}",
        "user_address": ".{1,400}",
        "user_phone": ".{1,20}",
        "merchant_ok_url": "https?://.{1,390}",
        "merchant_fail_url": "https?://.{1,390}",
        "test_mode": "[01]",
        "lang": "tr|en",
    }

    def __init__(self):
        super().__init__()
        self.surcharge = 0
        """In kuruş, on top of every payment, as for instalments."""
        self.locked_refunds = 0
        """So many calls for a refund are told to come later."""
        self.odd_returns = []

    def mac(self, text):
        digest = hmac.digest(self.settings["merchant_key"].encode(), text.encode(), "sha256")
        return base64.b64encode(digest).decode()

    def token_of(self, form):
        covered = "merchant_id user_ip merchant_oid email payment_amount user_basket"
        covered += " no_installment max_installment currency test_mode"
        return self.mac(
            "".join(form[name] for name in covered.split()) + self.settings["merchant_salt"]
        )

    def answer(self, request, body):
        if self.is_down:
            return 503, "Service Unavailable"
        form = dict(parse_qsl(body.decode()))
        match request.path, request.headers["Content-Type"] == FORM:
            case "/odeme/api/get-token", True:
                return self._open(form)
            case "/odeme/durum-sorgu", True:
                return self._query(form)
            case "/odeme/iade", True:
                return self._refund(form)
        return 404, {}

    def _is_signed(self, form, *covered):
        text = "".join(form.get(name, "") for name in ("merchant_id", *covered))
        return form.get("paytr_token") == self.mac(text + self.settings["merchant_salt"])

    def _query(self, form):
        if form.get("merchant_id") != self.settings["merchant_id"]:
            return error("001", "Gecersiz istek veya magaza aktif degil")
        if not self._is_signed(form, "merchant_oid"):
            return error("003", "paytr_token gonderilmedi veya gecersiz")
        bill = self.bill_of(form["merchant_oid"])
        if bill is None or self.payment(bill).status != "paid":
            return error("004", "merchant_oid ile basarili odeme bulunamadi")
        returns = [
            {
                "return_amount": f"{Decimal(refund.amount) / 100:.2f}",
                "reference_no": refund.reference or "",
            }
            for refund in reversed(self.refunds(bill))
        ]
        return 200, {
            "status": "success",
            "payment_amount": with_a_comma(bill["payment_amount"]),
            "payment_total": with_a_comma(self.total(bill)),
            "currency": bill["currency"],
            "test_mode": bill["test_mode"],
            "returns": returns + self.odd_returns,
        }

    def _refund(self, form):
        if not self._is_signed(form, "merchant_oid", "return_amount"):
            return error("004", "paytr_token gonderilmedi veya gecersiz")
        if not re.fullmatch(r"[0-9]+(\.[0-9]{1,2})?", form["return_amount"]):
            return error("003", "Gecersiz return_amount")
        if not re.fullmatch("[A-Za-z0-9]{0,64}", form.get("reference_no", "")):
            return error("001", "Gecersiz istek veya magaza aktif degil")
        if (bill := self.bill_of(form["merchant_oid"])) is None:
            return error(*REFUSALS["unpaid"])
        if self.locked_refunds:
            self.locked_refunds -= 1
            return error("000", "iade yapilamiyor, daha sonra tekrar deneyin")
        echoed = {
            name: form.get(name) for name in ("merchant_oid", "return_amount", "reference_no")
        }
        return self.take_refund(
            bill,
            self.minor_units(bill, form["return_amount"]),
            form.get("reference_no"),
            accept=lambda _: (200, {"status": "success", "is_test": 1} | echoed),
            refuse=lambda why: error(*REFUSALS[why]),
        )

    def _open(self, form):
        if fault := self._fault(form):
            return 200, {"status": "failed", "reason": f"gecersiz: {fault}"}
        token = unique()
        self.bills.append(form | {"page": f"{self.url}/odeme/guvenli/{token}"})
        self.pages[f"/odeme/guvenli/{token}"] = form
        return 200, {"status": "success", "token": token}

    def _fault(self, form):
        for name, shape in self.SHAPES.items():
            if not re.fullmatch(shape, form.get(name, "")):
                return name
        basket = json.loads(base64.b64decode(form["user_basket"]))
        checks = {
            "user_ip": is_ip(form.get("user_ip", "")),
            "user_basket": sum(Decimal(price) * count for _, price, count in basket) * 100
            == int(form["payment_amount"]),
            "merchant_oid": all(
                bill["merchant_oid"] != form["merchant_oid"] for bill in self.bills
            ),
        }
        fault = next((name for name, holds in checks.items() if not holds), None)
        return fault or (form.get("paytr_token") != self.token_of(form) and "paytr_token")

    def _notification(self, bill, status, total, unsigned):
        oid, salt = bill["merchant_oid"], self.settings["merchant_salt"]
        form = {"merchant_oid": oid, "status": status, "total_amount": total}
        form |= {"hash": self.mac(f"{oid}{salt}{status}{total}"), "payment_type": "card"}
        form |= {"test_mode": "1"} if bill["test_mode"] == "1" else {}
        return {"data": urlencode(form | unsigned).encode(), "headers": {"content-type": FORM}}

    def paid(self, bill, total=None, **unsigned):
        asked = {"payment_amount": bill["payment_amount"], "currency": bill["currency"]}
        return self._notification(
            bill, "success", total or bill["payment_amount"], asked | unsigned
        )

    def failed(self, bill):
        return self._notification(bill, "failed", "0", {"failed_reason_code": "6"})

    def transaction_id(self, bill):
        return bill["merchant_oid"]

    def total(self, bill):
        return int(bill["payment_amount"]) + self.surcharge

    def payment_notifications(self, bill):
        is_paid = self.payment(bill).status == "paid"
        return [self.paid(bill, str(self.total(bill))) if is_paid else self.failed(bill)]

    def send(self, signed):
        answer = super().send(signed)
        assert answer.content == b"OK"
        return answer

    def return_url(self, bill, is_paid):
        return bill["merchant_ok_url" if is_paid else "merchant_fail_url"]
