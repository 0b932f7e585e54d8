"""Speaks the protocol of the `standard` supplier: four signed requests to one address."""

import json
import secrets
import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, RootModel, SecretStr, StrictBool

from providers import standard_webhooks
from providers.adapter import Call, CallFailed, Reply, Shape, parsed, unexplained
from providers.fields import Identifier
from providers.supplier import (
    CatalogueItem,
    CataloguePage,
    Checked,
    Delivered,
    FindResult,
    NotFound,
    OrderResult,
    Pending,
    RefusalReason,
    Refused,
    SuppliedCode,
    Supplier,
    SupplyOrder,
    Unknown,
)
from providers.supplier_api import Code, Cost, Label, Number, Serial, unanswered


class _Code(BaseModel):
    code: Code
    serial: Serial = None


class _Delivered(BaseModel):
    status: Literal["delivered"]
    cost: Cost | None = None
    codes: list[_Code] | None = None


class _Refused(BaseModel):
    status: Literal["refused"]
    reason: RefusalReason


class _Open(BaseModel):
    status: Literal["pending", "not_found"]


class _Result(RootModel[_Delivered | _Refused | _Open]):
    pass


class _Field(BaseModel):
    name: Identifier
    label: Label = ""


class _Product(BaseModel):
    sku: Identifier
    name: Label = ""
    cost: Cost | None = None
    available: bool = True
    delivery: Literal["code", "direct"] = "code"
    fields: list[_Field] = Field(default_factory=list)


class _Catalogue(BaseModel):
    products: list[_Product]
    balance: Number | None = None
    next: Annotated[
        Identifier | None, BeforeValidator(lambda cursor: None if cursor == "" else cursor)
    ] = None


class _Check(BaseModel):
    valid: StrictBool
    name: Label = ""


@dataclass(frozen=True)
class SupplyClient:
    """The calls to one supplier. They mean what those of `Supplier` do."""

    url: str
    secret: SecretStr
    call: Call

    def order(self, order: SupplyOrder) -> OrderResult:
        data = {
            "reference": order.reference,
            "sku": order.sku,
            "quantity": order.quantity,
            "fields": dict(order.fields),
            "max_cost": f"{order.max_cost:f}",
        }
        try:
            result = _result(self._post("supply.order", data, order.reference), order)
        except CallFailed as error:
            return unanswered(error)
        return Unknown("its answer cannot be read") if isinstance(result, NotFound) else result

    def find(self, order: SupplyOrder) -> FindResult:
        try:
            return _result(self._post("supply.find", {"reference": order.reference}), order)
        except CallFailed as error:
            return Unknown(str(error))

    def catalogue(self, cursor: str | None) -> CataloguePage | None:
        page = self._optional("supply.catalogue", {"cursor": cursor}, _Catalogue)
        if page is None:
            if cursor is not None:  # Or the pages before it would pass for the whole.
                raise CallFailed("it answered with status 404")
            return None
        items = [
            CatalogueItem(
                product.sku,
                product.name or product.sku,
                product.cost,
                product.available,
                product.delivery == "direct",
                tuple((field.name, field.label or field.name) for field in product.fields),
            )
            for product in page.products
        ]
        return CataloguePage(items, page.next, page.balance)

    def check(self, sku: str, fields: Mapping[str, str]) -> Checked | None:
        found = self._optional("supply.check", {"sku": sku, "fields": dict(fields)}, _Check)
        return Checked(found.valid, found.name or None) if found else None

    def _optional(self, kind: str, data: Mapping[str, object], shape: type[Shape]) -> Shape | None:
        reply = self._post(kind, data)
        if reply.status == 404:
            return None
        if reply.status == 200 and (found := parsed(reply, shape)):
            return found
        raise CallFailed(unexplained(reply))

    def _post(self, kind: str, data: Mapping[str, object], webhook_id: str | None = None) -> Reply:
        # A question has a new id each time, since a receiver may drop an id that it has seen.
        webhook_id = webhook_id or f"ask_{secrets.token_hex(12)}"
        body = json.dumps({"type": kind, "data": data}).encode()
        headers = standard_webhooks.signed_headers(self.secret, webhook_id, int(time.time()), body)
        return self.call("POST", self.url, headers, body)


def _result(reply: Reply, order: SupplyOrder) -> FindResult:
    found = parsed(reply, _Result) if reply.status == 200 else None
    match found.root if found else None:
        case _Delivered(cost=cost, codes=codes):
            if not (codes or order.is_direct):
                return Unknown("it says that it has delivered, and gives no codes")
            if codes and order.is_direct:
                return Unknown("it gives codes, and our product is delivered directly")
            return Delivered(cost, [SuppliedCode(each.code, each.serial) for each in codes or ()])
        case _Refused(reason=reason):
            return Refused(reason)
        case _Open(status=status):
            return Pending() if status == "pending" else NotFound()
    return Unknown(unexplained(reply), reply.retry_after)


class ProtocolSupplier(Supplier):
    """A supplier that speaks this protocol. A subclass says where it is reached."""

    @abstractmethod
    def _supplier(self, call: Call) -> SupplyClient:
        """Return the client for this connection's address."""

    def order(self, order: SupplyOrder, call: Call) -> OrderResult:
        return self._supplier(call).order(order)

    def find(self, order: SupplyOrder, call: Call) -> FindResult:
        return self._supplier(call).find(order)

    def catalogue(self, cursor: str | None, call: Call) -> CataloguePage | None:
        return self._supplier(call).catalogue(cursor)

    def balance(self, call: Call) -> Decimal | None:
        page = self.catalogue(None, call)
        return page.balance if page else None

    def check(self, sku: str, fields: Mapping[str, str], call: Call) -> Checked | None:
        return self._supplier(call).check(sku, fields)
