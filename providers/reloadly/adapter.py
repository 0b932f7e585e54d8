"""Implements Reloadly: gift cards, and airtime for a phone number."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import phonenumbers

from providers.adapter import Call, CallFailed, Reply, parsed, unexplained
from providers.fields import Currency, Name, Secret, Text
from providers.reloadly import transactions
from providers.reloadly.client import Client, Error, Page, Service, failure
from providers.reloadly.guide import GUIDE
from providers.reloadly.products import (
    PHONE_FIELD,
    PLAYER_FIELD,
    CamelCase,
    GiftCard,
    Operator,
    Sku,
)
from providers.reloadly.transactions import Transaction
from providers.supplier import (
    CatalogueItem,
    CataloguePage,
    Checked,
    FindResult,
    NotFound,
    NotSent,
    OrderResult,
    RefusalReason,
    Refused,
    SupplyOrder,
    Unknown,
)
from providers.supplier_api import (
    Label,
    Number,
    field_value,
    refusal_before_buying,
    unanswered,
)
from providers.supplier_hooks import Notice, NotifyingWholesaler

PAGE_SIZE = 200

# Reloadly's list of codes is not complete, so its messages are searched too.
_INCONCLUSIVE = re.compile("ALREADY.(BEEN.)?USED|DUPLICATE|CANNOT.BE.PROCESSED|TIME.?OUT", re.I)
_REASONS: dict[RefusalReason, re.Pattern[str]] = {
    "no_balance": re.compile("INSUFFICIENT.(WALLET.)?(BALANCE|FUNDS)", re.I),
    "bad_fields": re.compile("RECIPIENT.PHONE|USER.?ID", re.I),
    "no_stock": re.compile("STOCK|UNAVAILABLE|INACTIVE|INVALID_PRODUCT", re.I),
}


class _Balance(CamelCase):
    balance: Number
    currency_code: Text


class _Detected(CamelCase):
    name: Label


class Reloadly(NotifyingWholesaler):
    name = "reloadly"
    guide = GUIDE
    orders_at_once = 8
    may_run_seconds = 90
    live_hosts = ("giftcards.reloadly.com", "topups.reloadly.com")
    sandbox_hosts = ("giftcards-sandbox.reloadly.com", "topups-sandbox.reloadly.com")

    client_id: Name
    client_secret: Secret
    currency: Currency = "USD"

    @property
    def cost_currency(self) -> str:
        return self.currency

    def most_per_order(self, sku: str) -> int | None:
        return 1 if sku.startswith("airtime") else None

    def _client(self, service: Service, call: Call) -> Client:
        return Client(
            service, self.sandbox, self.base_url, self.client_id, self.client_secret, call
        )

    def order(self, order: SupplyOrder, call: Call) -> OrderResult:
        if not (sku := Sku.parse(order.sku)):
            return Refused("other", "its SKUs look like card:5:25 or airtime:TR:341:5")
        client = self._client(_service(order.sku), call)
        if not (request := _request(sku, order)):
            return Refused("bad_fields", f"it needs a phone number of {sku.country}")
        try:
            if refusal := self._refusal_by_its_product(client, sku, order):
                return refusal
        except CallFailed as error:
            return NotSent(str(error))
        try:
            reply = client.send("POST", "/topups-async" if sku.country else "/orders", request)
        except CallFailed as error:
            return unanswered(error)
        if not (200 <= reply.status < 300 and (transaction := parsed(reply, Transaction))):
            return self._not_taken(reply)
        try:
            return transactions.result_of(client, order, transaction)
        except CallFailed as error:
            return Unknown(str(error), supplier_order_id=transaction.transaction_id)

    def _refusal_by_its_product(
        self, client: Client, sku: Sku, order: SupplyOrder
    ) -> Refused | None:
        """Look at today's price first, since an order cannot say what it may cost."""
        reply = client.send("GET", f"/{'operators' if sku.country else 'products'}/{sku.id}")
        if reply.status == 404 and parsed(reply, Error):
            return Refused("no_stock", "it has no such product")
        product = parsed(reply, Operator) if sku.country else parsed(reply, GiftCard)
        if reply.status != 200 or product is None:
            raise failure(reply)
        self._check_currency(product.sender_currency_code)
        if sku.country and order.quantity > 1:
            return Refused("other", "it takes one top-up in an order")
        return refusal_before_buying(
            order, product.is_available, product.is_direct, product.cost(sku)
        )

    def _not_taken(self, reply: Reply) -> OrderResult:
        error = parsed(reply, Error)
        if reply.status in (401, 429):
            return NotSent(str(failure(reply)), reply.retry_after)
        if error is None or not 400 <= reply.status < 500:
            return Unknown(unexplained(reply), reply.retry_after)
        words = f"{error.error_code} {error.message}"
        # Its message may quote the buyer's number, so it is kept only where there is no code.
        detail = self.told(error.error_code or error.message, "")
        reason = next((name for name, pattern in _REASONS.items() if pattern.search(words)), None)
        if _INCONCLUSIVE.search(words) or (reply.status in (408, 409) and not reason):
            return Unknown(detail)
        return Refused(reason or "other", detail)

    def find(self, order: SupplyOrder, call: Call) -> FindResult:
        client, their_id = self._client(_service(order.sku), call), order.supplier_order_id
        try:
            transaction = (
                transactions.by_id(client, their_id)
                if their_id
                else transactions.by_reference(client, order)
            )
            if transaction is None:
                return NotFound()
            their_id = transaction.transaction_id
            if not transaction.status:
                transaction = transactions.by_id(client, their_id)
            return transactions.result_of(client, order, transaction)
        except CallFailed as error:
            return Unknown(str(error), supplier_order_id=their_id)

    def catalogue(self, cursor: str | None, call: Call) -> CataloguePage:
        """Return a page of the gift cards, and after the last of those a page of the operators."""
        kind, _, text = (cursor or "products:1").partition(":")
        number = int(text)
        path = f"/{kind}?page={number}&size={PAGE_SIZE}"
        page: Page[GiftCard] | Page[Operator]
        if kind == "products":
            page, after = self._client("giftcards", call).get(path, Page[GiftCard]), "operators:1"
        else:
            page, after = self._client("topups", call).get(path, Page[Operator]), None
        items: list[CatalogueItem] = []
        for product in page.content:
            self._check_currency(product.sender_currency_code)
            items += product.items()
        return CataloguePage(items, after if page.ends_at(number) else f"{kind}:{number + 1}")

    def balance(self, call: Call) -> Decimal:
        found = self._client("giftcards", call).get("/accounts/balance", _Balance)
        self._check_currency(found.currency_code)
        return found.balance

    def check_credentials(self, live: bool, call: Call) -> None:
        self._client("giftcards", call).new_token()  # A kept token outlives its secret.
        super().check_credentials(live, call)

    def check(self, sku: str, fields: Mapping[str, str], call: Call) -> Checked | None:
        """Tell the operator of a phone number. A ported number has another, so none is refused."""
        if not ((wanted := Sku.parse(sku)) and wanted.country):
            return None
        if not (number := _phone_number(fields, wanted.country)):
            return Checked(False)
        path = f"/operators/auto-detect/phone/{number}/countries/{wanted.country}"
        reply = self._client("topups", call).send("GET", path)
        if reply.status == 200 and (operator := parsed(reply, _Detected)):
            return Checked(True, operator.name)
        if (error := parsed(reply, Error)) and error.error_code == "COULD_NOT_AUTO_DETECT_OPERATOR":
            return Checked(False)
        raise failure(reply)

    def _check_currency(self, theirs: str) -> None:
        if theirs and theirs != self.currency:
            raise CallFailed(
                f"the account is in {theirs[:3]}, and the connection says {self.currency}"
            )

    def notice_in(self, document: dict[str, Any]) -> Notice:
        record: Any = document
        for wrapper in ("data", "transaction"):
            if isinstance(record.get(wrapper), dict):
                record = record[wrapper]
        return Notice(reference=record.get("customIdentifier") or None, status=record.get("status"))


def _service(sku: str) -> Service:
    return "topups" if sku.startswith("airtime") else "giftcards"


def _phone_number(fields: Mapping[str, str], country: str) -> str | None:
    """Return the digits of the buyer's number with its country code, if it is of the country."""
    try:
        number = phonenumbers.parse(field_value(fields, PHONE_FIELD), country)
    except phonenumbers.NumberParseException:
        return None
    is_theirs = number.country_code == phonenumbers.country_code_for_region(country)
    if not (is_theirs and phonenumbers.is_possible_number(number)):
        return None
    return f"{number.country_code}{phonenumbers.national_significant_number(number)}"


def _request(sku: Sku, order: SupplyOrder) -> dict[str, object] | None:
    """Return the body of an order, or None if it needs a phone number and has none."""
    amount = float(sku.amount)  # It has at most 14 digits, so it is written exactly.
    request: dict[str, object] = {"customIdentifier": order.reference}
    if sku.country:
        if not (number := _phone_number(order.fields, sku.country)):
            return None
        return request | {
            "operatorId": sku.id,
            "amount": amount,
            "useLocalAmount": sku.is_local,
            "recipientPhone": {"countryCode": sku.country, "number": number},
        }
    if order.is_direct:
        request["productAdditionalRequirements"] = {
            "userId": field_value(order.fields, PLAYER_FIELD)
        }
    if order.shop_email:  # Reloadly mails the codes there, so it is never the buyer's.
        request["recipientEmail"] = order.shop_email
    return request | {
        "productId": sku.id,
        "quantity": order.quantity,
        "unitPrice": amount,
        "senderName": order.shop_name or "Shop",
    }
