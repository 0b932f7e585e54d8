"""Implements `paidonce`: another shop's dealer API, on this installation or another."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Generic, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from providers.adapter import Call, CallFailed, DealerApiUrl, Reply, Shape, parsed, unexplained
from providers.fields import MAX_QUANTITY, Currency, Identifier, Origin, Secret, Text
from providers.paidonce.guide import GUIDE
from providers.supplier import (
    CatalogueItem,
    CataloguePage,
    Checked,
    Delivered,
    FindResult,
    NotFound,
    NotSent,
    OrderResult,
    Pending,
    RefusalReason,
    Refused,
    SuppliedCode,
    SupplyOrder,
    Unknown,
)
from providers.supplier_api import (
    Code,
    Cost,
    Count,
    Label,
    Number,
    Serial,
    Wholesaler,
    unanswered,
)

PAGE_SIZE = 1000

_REASONS: dict[str, RefusalReason] = {
    "out_of_stock": "no_stock",
    "balance_too_low": "no_balance",
    "above_max_total": "cost",
    "conflict": "other",
    "invalid": "other",
}


class _Fault(BaseModel):
    field: Text


class _Problem(BaseModel):
    code: Text
    detail: Text
    errors: list[_Fault]


class _Page(BaseModel, Generic[Shape]):
    data: list[Shape]
    next: Identifier | None


class _Wallet(BaseModel):
    balance: Number
    held: Number
    currency: Currency
    live: bool


class _Field(BaseModel):
    name: Identifier
    label: Label


class _Product(BaseModel):
    sku: Identifier
    name: Label
    price: Cost
    available: bool
    delivery: Literal["code", "direct"]
    fields: list[_Field]


class _Line(BaseModel):
    status: Text
    quantity: Count
    failed: Count


class _Order(BaseModel):
    id: Identifier
    status: Text
    total: Cost
    returned: Cost
    lines: list[_Line] = Field(min_length=1, max_length=1)
    codes: list[Code]
    serials: list[Serial]


class _Check(BaseModel):
    valid: bool | None
    name: Label


class PaidOnce(Wholesaler):
    name = "paidonce"
    guide = GUIDE
    orders_at_once = 8
    max_quantity = MAX_QUANTITY

    base_url: Origin
    api_key: Secret
    currency: Currency | None = None

    @classmethod
    def defaults_for(cls, currency: str) -> dict[str, str]:
        return {"currency": currency}

    @property
    def cost_currency(self) -> str | None:
        return self.currency

    def order(self, order: SupplyOrder, call: Call) -> OrderResult:
        line = {"sku": order.sku, "quantity": order.quantity, "fields": dict(order.fields)}
        request = line | {
            "pay_with": "wallet",
            "via": order.via,
            "only_if": {
                "max_total": f"{order.max_cost:f}",
                "currency": self.currency,
                "live": not self.sandbox,
                "delivery": "direct" if order.is_direct else "code",
            },
        }
        try:
            reply = self._send(call, "POST", "/orders", request, order.reference)
        except CallFailed as error:
            return unanswered(error)
        if reply.status == 201 and (placed := parsed(reply, _Order)):
            return _result(placed)
        problem, detail = parsed(reply, _Problem), self._why(reply)
        if problem is None or reply.status >= 500:
            return Unknown(detail, reply.retry_after)
        if reply.status in (401, 403, 429):
            return NotSent(detail, reply.retry_after)
        if any(fault.field.startswith("fields") for fault in problem.errors):
            return Refused("bad_fields", detail)
        reason = _REASONS.get(problem.code)
        return Refused(reason, detail) if reason else Unknown(detail)

    def find(self, order: SupplyOrder, call: Call) -> FindResult:
        query = urlencode({"idempotency_key": order.reference})
        try:
            found = self._ask(call, "GET", f"/orders?{query}", _Page[_Order]).data
        except CallFailed as error:
            return Unknown(str(error))
        return _result(found[0]) if found else NotFound()

    def catalogue(self, cursor: str | None, call: Call) -> CataloguePage:
        balance = None if cursor else self.balance(call)
        query = urlencode({"limit": PAGE_SIZE} | ({"cursor": cursor} if cursor else {}))
        page = self._ask(call, "GET", f"/products?{query}", _Page[_Product])
        items = [
            CatalogueItem(
                product.sku,
                product.name,
                product.price,
                product.available,
                product.delivery == "direct",
                tuple((field.name, field.label) for field in product.fields),
            )
            for product in page.data
        ]
        return CataloguePage(items, page.next, balance)

    def balance(self, call: Call) -> Decimal:
        wallet = self._ask(call, "GET", "/me", _Wallet)
        if wallet.live == self.sandbox:
            raise CallFailed("one of the two shops is live, and the other is a test shop")
        if wallet.currency != self.currency:
            raise CallFailed(
                f"it sells in {wallet.currency}, and the connection says {self.currency}"
            )
        return wallet.balance - wallet.held

    def check(self, sku: str, fields: Mapping[str, str], call: Call) -> Checked | None:
        found = self._ask(
            call, "POST", "/player-checks", _Check, {"sku": sku, "fields": dict(fields)}
        )
        return None if found.valid is None else Checked(found.valid, found.name or None)

    def _ask(
        self, call: Call, method: str, path: str, shape: type[Shape], document: object = None
    ) -> Shape:
        reply = self._send(call, method, path, document)
        if reply.status == 200 and (found := parsed(reply, shape)):
            return found
        raise CallFailed(self._why(reply))

    def _why(self, reply: Reply) -> str:
        problem = parsed(reply, _Problem)
        return self.told(problem.code, problem.detail) if problem else unexplained(reply)

    def _send(self, call: Call, method: str, path: str, document: object, key: str = "") -> Reply:
        headers = {
            "Authorization": f"Bearer {self.api_key.get_secret_value()}",
            "Content-Type": "application/json",
        } | ({"Idempotency-Key": key} if key else {})
        body = json.dumps(document).encode() if document else b""
        return call(method, DealerApiUrl(f"{self.base_url}/api/v1{path}"), headers, body)


def _result(order: _Order) -> Delivered | Pending | Refused | Unknown:
    [line] = order.lines
    units = line.quantity - line.failed
    if order.status == "delivered" and units > 0 and len(order.codes) == len(order.serials):
        codes = list(map(SuppliedCode, order.codes, order.serials))
        return Delivered(order.total - order.returned, codes, order.id, units)
    if order.status == "paid":
        return Pending(order.id)
    if order.status in ("cancelled", "refunded") and line.status != "delivered":
        return Refused("no_stock", f"its order {order.id} was {order.status}")
    return Unknown(f"its order {order.id} is {order.status[:20]}", supplier_order_id=order.id)
