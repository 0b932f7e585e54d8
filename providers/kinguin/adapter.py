"""Implements Kinguin: game keys, bought by its `productId`."""

import json
from decimal import ROUND_DOWN, Decimal
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import BaseModel, ConfigDict, Field, RootModel
from pydantic.alias_generators import to_camel

from providers.adapter import Call, CallFailed, Reply, Shape, parsed, unexplained
from providers.fields import Identifier, Secret, Text
from providers.kinguin.guide import GUIDE
from providers.supplier import (
    CatalogueItem,
    CataloguePage,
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
    refusal_before_buying,
    rounded_up,
    unanswered,
)
from providers.supplier_hooks import Notice, NotifyingWholesaler

PAGE_SIZE = 100
CENT = Decimal("0.01")

# After any other kind the order may exist. `ConstraintViolation` also means a repeated reference.
_REASONS: dict[str, RefusalReason] = {
    "InsufficientBalance": "no_balance",
    "ProductUnavailable": "no_stock",
    "Preorder": "other",
}


class _CamelCase(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Error(BaseModel):
    kind: Text
    detail: Text = ""


class _Balance(BaseModel):
    balance: Number


class _Offer(_CamelCase):
    offer_id: Identifier
    price: Cost
    available_text_qty: Count | None = None


class _Product(_CamelCase):
    product_id: Identifier
    name: Label = ""
    price: Cost | None = None
    qty: Count | None = None
    text_qty: Count | None = None
    is_preorder: bool | None = None
    offers: list[_Offer] | None = None

    def cheapest(self, quantity: int) -> tuple[Decimal, str | None] | None:
        """Return the price and id of the cheapest offer that has enough keys as text."""
        if self.is_preorder:
            return None
        if self.offers:
            enough = [each for each in self.offers if (each.available_text_qty or 0) >= quantity]
            return min(((each.price, each.offer_id) for each in enough), default=None)
        in_stock = self.qty if self.text_qty is None else self.text_qty
        return (self.price, None) if self.price and in_stock else None


class _Products(BaseModel):
    results: list[_Product]
    item_count: Count


class _KeyStatus(BaseModel):
    id: Identifier
    status: Text


class _Line(BaseModel):
    keys: list[_KeyStatus] | None = None


class _Order(_CamelCase):
    order_id: Identifier
    order_external_id: Text = ""
    status: Text
    payment_price: Cost | None = None
    total_price: Cost | None = None
    products: list[_Line] = Field(default_factory=list)


class _Orders(BaseModel):
    results: list[_Order]
    item_count: Count = 0


class _Key(BaseModel):
    """A key as text. A picture does not fit, and makes the whole answer unreadable."""

    id: Identifier | None = None
    serial: Code
    type: str = Field("text/plain", pattern="^text/")


class _Keys(RootModel[list[_Key]]):
    pass


class Kinguin(NotifyingWholesaler):
    name = "kinguin"
    guide = GUIDE
    orders_at_once = 4
    max_quantity = 9
    live_hosts = ("gateway.kinguin.net",)
    sandbox_hosts = ("gateway.sandbox.kinguin.net",)

    api_key: Secret

    @property
    def cost_currency(self) -> str:
        return "EUR"

    def order(self, order: SupplyOrder, call: Call) -> OrderResult:
        try:
            offer = self._offer(order, call)
        except CallFailed as error:
            return NotSent(str(error))
        price, offer_id = offer or (Decimal(0), None)
        if refusal := refusal_before_buying(order, offer is not None, False, price):
            return refusal
        line = {
            "productId": order.sku,
            "qty": order.quantity,
            "price": float(price),
            "keyType": "text",
        }
        line |= {"offerId": offer_id} if offer_id else {}
        request = {"products": [line], "orderExternalId": order.reference}
        try:
            reply = self._send(call, "POST", "/v2/order", request)
        except CallFailed as error:
            return unanswered(error)
        if 200 <= reply.status < 300 and (placed := parsed(reply, _Order)):
            return self._result(order, placed, call)
        return self._not_taken(order, reply, call)

    def _offer(self, order: SupplyOrder, call: Call) -> tuple[Decimal, str | None] | None:
        """Return today's price, which is right to send whether it is taken as a limit or as is."""
        reply = self._send(call, "GET", f"/v2/products/{quote(order.sku, safe='')}")
        if reply.status == 404:  # It is probably sold out. The order's own answer will tell.
            return (order.max_cost / order.quantity).quantize(CENT, ROUND_DOWN), None
        return self._read(reply, _Product).cheapest(order.quantity)

    def _not_taken(self, order: SupplyOrder, reply: Reply, call: Call) -> OrderResult:
        error, detail = parsed(reply, _Error), self._why(reply)
        if reply.status in (401, 429) or (error and error.kind == "Authorization"):
            return NotSent(detail, reply.retry_after)
        if error is None or not 400 <= reply.status < 500:
            return Unknown(detail, reply.retry_after)
        if error.kind in _REASONS:
            return Refused(_REASONS[error.kind], detail)
        if error.kind not in ("ConstraintViolation", "OrderFailed"):
            return Unknown(detail)
        found = self.find(order, call)
        if not isinstance(found, NotFound):
            return found
        is_repeat = "already" in error.detail.lower() or b"orderExternalId" in reply.body
        return Unknown(detail) if is_repeat else Refused("other", detail)

    def find(self, order: SupplyOrder, call: Call) -> FindResult:
        try:
            if their_id := order.supplier_order_id:
                found = self._get(call, f"/v1/order/{quote(their_id, safe='')}", _Order)
                return self._result(order, found, call)
            query = urlencode({"orderExternalId": order.reference, "limit": PAGE_SIZE})
            listed = self._get(call, f"/v1/order?{query}", _Orders)
        except CallFailed as error:
            return Unknown(str(error), supplier_order_id=order.supplier_order_id)
        for found in listed.results:
            if found.order_external_id == order.reference:
                return self._result(order, found, call)
        if listed.item_count > len(listed.results):
            return Unknown("it lists too many orders for one reference")
        return NotFound()

    def _result(
        self, order: SupplyOrder, found: _Order, call: Call
    ) -> Delivered | Pending | Refused | Unknown:
        their_id, is_complete = found.order_id, found.status == "completed"
        if not is_complete and found.status not in ("canceled", "refunded"):
            return Pending(their_id)
        statuses = {key.id: key.status for line in found.products for key in line.keys or ()}
        refusal = Refused("no_stock", f"order {their_id} was {found.status}")
        if not is_complete and statuses and "DELIVERED" not in statuses.values():
            return refusal
        try:
            path = f"/v2/order/{quote(their_id, safe='')}/keys?limit={PAGE_SIZE}"
            keys = self._get(call, path, _Keys).root
        except CallFailed as error:
            return Unknown(f"its keys: {error}", supplier_order_id=their_id)
        if not (is_complete or keys or statuses):
            return refusal
        if not is_complete:  # A key that was paid back may still be listed, and is worthless.
            keys = [key for key in keys if statuses.get(key.id or "") == "DELIVERED"]
        expected = order.quantity if is_complete else list(statuses.values()).count("DELIVERED")
        if not keys or len(keys) < expected:
            why = f"order {their_id} is {found.status}, and its keys do not agree with that"
            return Unknown(why, supplier_order_id=their_id)
        cost = found.payment_price or found.total_price
        if cost and not is_complete:
            cost = rounded_up(cost * len(keys) / order.quantity)
        return Delivered(cost, [SuppliedCode(key.serial) for key in keys], their_id)

    def catalogue(self, cursor: str | None, call: Call) -> CataloguePage:
        number = int(cursor or 1)
        page = self._get(call, f"/v1/products?page={number}&limit={PAGE_SIZE}", _Products)
        items = []
        for product in page.results:
            offer = product.cheapest(1)
            cost = offer[0] if offer else product.price
            items.append(CatalogueItem(product.product_id, product.name, cost, offer is not None))
        has_more = page.results and number * PAGE_SIZE < page.item_count
        return CataloguePage(items, str(number + 1) if has_more else None)

    def balance(self, call: Call) -> Decimal:
        return self._get(call, "/v1/balance", _Balance).balance

    def notice_in(self, document: dict[str, Any]) -> Notice:
        return Notice(
            reference=document.get("orderExternalId") or None, status=document.get("status") or ""
        )

    def _get(self, call: Call, path: str, shape: type[Shape]) -> Shape:
        return self._read(self._send(call, "GET", path), shape)

    def _read(self, reply: Reply, shape: type[Shape]) -> Shape:
        if reply.status == 200 and (found := parsed(reply, shape)):
            return found
        raise CallFailed(self._why(reply))

    def _why(self, reply: Reply) -> str:
        error = parsed(reply, _Error)
        return self.told(error.kind, error.detail) if error else unexplained(reply)

    def _send(self, call: Call, method: str, path: str, document: object = None) -> Reply:
        headers = {"X-Api-Key": self.api_key.get_secret_value(), "Content-Type": "application/json"}
        body = json.dumps(document).encode() if document else b""
        return call(method, f"{self.origin}/esa/api{path}", headers, body)
