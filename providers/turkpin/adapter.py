"""Implements Turkpin: e-pins, and top-ups of player ids and Turkish phones.

An order carries no reference of ours, so one whose answer was lost cannot be looked up, and a
repeat would be a second order. A SKU is `epin:<game>:<product>` or `topup:<game>:<product>`.
"""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, TypeVar

from lxml import etree
from pydantic import BaseModel, Field
from urllib3 import encode_multipart_formdata

from providers.adapter import Call, CallFailed, unexplained
from providers.fields import Currency, Identifier, Name, Secret
from providers.supplier import (
    CatalogueItem,
    CataloguePage,
    Delivered,
    FindResult,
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
    Label,
    Number,
    Wholesaler,
    refusal_before_buying,
    unanswered,
)
from providers.turkpin.guide import GUIDE

Row = TypeVar("Row", bound=BaseModel)

_SKU = re.compile("(epin|topup):([0-9]{1,12}):([0-9]{1,12})")
_COMMANDS = {
    "epin": {"games": "epinOyunListesi", "products": "epinUrunleri", "order": "epinSiparisYarat"},
    "topup": {
        "games": "yukletOyunListesi",
        "products": "yukletUrunListesi",
        "order": "yukletSiparisYarat",
    },
}
_NO_SUCH_PRODUCT = 11
_CLOSED_TO_US = (1, 2, 23)
"""A wrong password, an address that is not allowed, and maintenance."""
_INTERNAL = (5, 19)
_REASONS: dict[int, RefusalReason] = {
    _NO_SUCH_PRODUCT: "no_stock",
    12: "no_stock",
    13: "other",
    14: "no_balance",
    18: "other",
    20: "bad_fields",
    111: "other",
}
_COMPLETE, _CANCELLED, _UNDER_REVIEW = 2, 3, 999


class _Refusal(CallFailed):
    """Turkpin answered with one of its error codes."""

    def __init__(self, code: int, why: str) -> None:
        super().__init__(why)
        self.code = code


class _Result(BaseModel):
    error: int = 0
    error_desc: Label = ""
    order_error: int = Field(0, alias="HATA_NO")
    order_error_desc: Label = Field("", alias="HATA_ACIKLAMA")


class _Game(BaseModel):
    id: str = Field(pattern="^[0-9]{1,12}$")


class _Product(_Game):
    name: Label = ""
    price: Cost | None = None
    stock: int | None = None
    pre_order: bool = False
    max_barem: Number = Decimal(0)

    def is_available(self, kind: str) -> bool:
        """Tell whether it can be bought now, at a fixed price. A top-up needs no stock."""
        return not (self.pre_order or self.max_barem) and (kind == "topup" or self.stock != 0)


class _Balance(BaseModel):
    balance: Number


class _Pin(BaseModel):
    code: Code


class _Placed(BaseModel):
    id: Identifier = Field(alias="siparisNo")
    result: Label = Field("", alias="siparisSonuc")
    cost: Cost | None = Field(None, alias="siparisTutari")


class _Status(BaseModel):
    status: int = Field(alias="SIPARIS_DURUMU")
    review: int = Field(0, alias="DURUM_KODU")
    cost: Cost | None = Field(None, alias="SIPARIS_TUTARI")
    reason: Label = Field("", alias="EKSTRA")


class Turkpin(Wholesaler):
    name = "turkpin"
    guide = GUIDE
    finds_by_reference = False
    orders_at_once = 1
    live_hosts = ("www.turkpin.com", "turkpin.com")
    sandbox_hosts = ("www.turkpin.net", "turkpin.net")

    username: Name
    password: Secret
    currency: Currency = "TRY"

    @property
    def cost_currency(self) -> str:
        return self.currency

    def order(self, order: SupplyOrder, call: Call) -> OrderResult:
        if not (sku := _SKU.fullmatch(order.sku)):
            return Refused("other", "its SKUs look like epin:633:8209 or topup:12:345")
        kind, game, product_id = sku.groups()
        try:  # An order cannot say what it may cost, so today's price is looked at first.
            listed = {product.id: product for product in self._products(kind, game, call)}
        except CallFailed as error:
            return NotSent(str(error))
        if not (product := listed.get(product_id)):
            return Refused("no_stock", "it has no such product")
        is_direct = kind == "topup"
        if refusal := refusal_before_buying(
            order, product.is_available(kind), is_direct, product.price
        ):
            return refusal
        arguments = {"oyunKodu": game, "urunKodu": product_id, "adet": str(order.quantity)}
        if order.fields:
            arguments["aciklama" if is_direct else "character"] = _recipient(order.fields)
        try:
            answer = self._ask(call, _COMMANDS[kind]["order"], arguments)
            placed = _row(answer, _Placed)
        except _Refusal as error:
            if error.code in _CLOSED_TO_US:
                return NotSent(str(error))
            reason = _REASONS.get(error.code)
            return Refused(reason, str(error)) if reason else Unknown(str(error))
        except CallFailed as error:
            return unanswered(error)
        # For a top-up, `Success` only says that the order was taken.
        if placed.result == "Success" and (codes := _codes(answer)):
            return Delivered(placed.cost, codes, placed.id)
        return Pending(placed.id)

    def find(self, order: SupplyOrder, call: Call) -> FindResult:
        if not (their_id := order.supplier_order_id):
            return Unknown("it cannot find an order by our reference")
        try:
            answer = self._ask(call, "siparisDurumu", {"siparisNo": their_id})
            found = _row(answer, _Status)
        except CallFailed as error:
            return Unknown(str(error), supplier_order_id=their_id)
        if found.review == _UNDER_REVIEW or found.status not in (_COMPLETE, _CANCELLED):
            return Pending(their_id)
        if found.status == _CANCELLED:
            return Refused("other", self.told(f"order {their_id} was cancelled", found.reason))
        if (codes := _codes(answer)) or order.is_direct:
            return Delivered(found.cost, codes, their_id)
        return Unknown(f"order {their_id} is complete, and gives no codes", None, their_id)

    def catalogue(self, cursor: str | None, call: Call) -> CataloguePage:
        """Return one game's products. The cursor lists the games that are still to come."""
        games = cursor.split() if cursor else self._games(call)
        if not games:
            return CataloguePage([])
        kind, _, game = games[0].partition(":")
        is_direct = kind == "topup"
        items = [
            CatalogueItem(
                f"{kind}:{game}:{product.id}",
                product.name,
                product.price,
                product.is_available(kind),
                is_direct,
                (("player_id", "Player ID"),) if is_direct else (),
            )
            for product in self._products(kind, game, call)
        ]
        return CataloguePage(items, " ".join(games[1:]) or None)

    def balance(self, call: Call) -> Decimal:
        return _row(self._ask(call, "balance", {}).find("balanceInformation"), _Balance).balance

    def _games(self, call: Call) -> list[str]:
        games = []
        for kind, commands in _COMMANDS.items():
            try:
                answer = self._ask(call, commands["games"], {})
            except _Refusal as error:
                if kind == "epin" or error.code in _CLOSED_TO_US + _INTERNAL:
                    raise
                continue  # Not every account may make top-ups.
            games += [f"{kind}:{_row(game, _Game).id}" for game in answer.iter("oyun")]
        return games

    def _products(self, kind: str, game: str, call: Call) -> list[_Product]:
        try:
            answer = self._ask(call, _COMMANDS[kind]["products"], {"oyunKodu": game})
        except _Refusal as error:
            if error.code == _NO_SUCH_PRODUCT:
                return []
            raise
        return [_row(product, _Product) for product in answer.iter("urun")]

    def _ask(self, call: Call, command: str, arguments: Mapping[str, str]) -> Any:
        """Send a command, and return the `params` element of its answer. Raises CallFailed."""
        request = etree.Element("APIRequest")
        params = etree.SubElement(request, "params")
        account = {"username": self.username, "password": self.password.get_secret_value()}
        for name, value in {"cmd": command, **account, **arguments}.items():
            etree.SubElement(params, name).text = "".join(filter(str.isprintable, value))
        body, content_type = encode_multipart_formdata({"DATA": etree.tostring(request)})
        reply = call("POST", f"{self.origin}/api.php", {"Content-Type": content_type}, body)
        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
        try:
            answer = etree.fromstring(reply.body.strip(), parser).find("params")
        except etree.XMLSyntaxError:
            answer = None
        if answer is None or reply.status >= 500:
            raise CallFailed(unexplained(reply))
        result = _row(answer, _Result)
        if code := result.error or result.order_error:
            words = result.error_desc or result.order_error_desc
            raise _Refusal(code, self.told(f"error {code}", words))
        return answer


def _row(element: Any, shape: type[Row]) -> Row:
    """Return an element's children as the model `shape`. Raises CallFailed."""
    children = () if element is None else element
    texts = {child.tag: text for child in children if (text := (child.text or "").strip())}
    try:
        return shape.model_validate(texts)
    except ValueError:
        raise CallFailed("its answer cannot be read") from None


def _codes(answer: Any) -> list[SuppliedCode]:
    """Return an answer's codes, or none unless all can be read."""
    try:
        return [SuppliedCode(_row(pin, _Pin).code) for pin in answer.iter("epin")]
    except CallFailed:
        return []


def _recipient(fields: Mapping[str, str]) -> str:
    """Write the buyer's fields as the one text that Turkpin takes. A phone is ten digits."""
    if len(fields) > 1:
        return ", ".join(f"{name}: {value}" for name, value in fields.items())
    [(name, value)] = fields.items()
    return (
        re.sub("^(0090|90|0)(?=[0-9]{10}$)", "", re.sub("[^0-9]", "", value))
        if name == "phone"
        else value
    )
