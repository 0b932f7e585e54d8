"""Implements `standard`: our own webhook format, which any sender can use."""

import json
import time
from collections.abc import Mapping
from typing import Annotated, Any, Generic, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from providers import standard_webhooks
from providers.adapter import (
    Call,
    HookRequest,
    NotReached,
    Reply,
    Signed,
    any_matches,
    unix_seconds,
)
from providers.carrier import Accepted, Carrier, OutgoingSms, SendResult, Unknown, by_http_status
from providers.facts import (
    DeliveryStatus,
    Fact,
    OtherFact,
    PaymentFact,
    SmsFact,
    SmsStatusFact,
    SupplyNoticeFact,
)
from providers.fields import (
    LOOPBACK_HOSTS,
    Currency,
    Email,
    Identifier,
    Moment,
    Party,
    PositiveAmount,
    Quantity,
    Text,
    Url,
    read_json,
    storable,
)
from providers.standard.guide import GUIDE
from providers.standard.supply import ProtocolSupplier, SupplyClient

Data = TypeVar("Data")

# An order or SKU that we do not know is no reason to refuse money, whatever form it has.
Reference = Annotated[
    str | None,
    BeforeValidator(lambda value: None if value is None else storable(str(value))[:255] or "?"),
]


class _Headers(BaseModel):
    key: Identifier = Field(alias="webhook-id")


class _Type(BaseModel):
    type: Identifier


class _Body(BaseModel, Generic[Data]):
    timestamp: Annotated[Moment | None, BeforeValidator(lambda value: value or None)] = None
    data: Data


class _Payment(BaseModel):
    transaction_id: Identifier


class _Money(_Payment):
    amount: PositiveAmount
    currency: Currency


class _Refund(_Money):
    refund_id: Identifier


class _Success(_Money):
    order: Reference = None
    sku: Reference = None
    quantity: Quantity | None = None
    email: Email | None = None

    @model_validator(mode="before")
    @classmethod
    def _blank_order_beside_a_sku(cls, data: Any) -> Any:
        blank = isinstance(data, dict) and data.get("order") == "" and data.get("sku")
        return data | {"order": None} if blank else data

    @field_validator("quantity", "email", mode="wrap")
    @classmethod
    def _forgiven_where_not_needed(
        cls, value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return validate(None if value == "" else value)
        except ValidationError:
            if info.data.get("order") or (
                info.field_name == "quantity" and not info.data.get("sku")
            ):
                return None
            raise

    @model_validator(mode="after")
    def _says_whose_money_it_is(self) -> Self:
        if not (self.order or self.sku or self.email):
            raise ValueError("needs `order`, `sku` or `email`")
        return self


class _Sms(BaseModel):
    message_id: Identifier
    sender: Party = Field(alias="from")
    to: Party
    text: Text = ""


class _Sent(BaseModel):
    message_id: Identifier


class _Status(_Sent):
    status: DeliveryStatus
    reference: Annotated[Identifier | None, BeforeValidator(lambda value: value or None)] = None


class _Updated(BaseModel):
    reference: Identifier


_PAYMENT_BODIES: dict[str, type[_Body[Any]]] = {
    "payment.succeeded": _Body[_Success],
    "payment.failed": _Body[_Payment],
    "payment.cancelled": _Body[_Payment],
    "payment.refunded": _Body[_Refund],
}


class Standard(Carrier, ProtocolSupplier):
    name = "standard"
    guide = GUIDE
    headers = ("content-type", "webhook-id", "webhook-timestamp", "webhook-signature")
    url_settings = ("send_url", "supply_url")
    sandbox_url_setting = "supply_url"

    secret: standard_webhooks.WebhookSecret
    send_url: Url | None = None
    supply_url: Url | None = None
    sandbox: bool = False
    """The owner's word that `supply_url` is a test system, which no address can show."""
    currency: Currency | None = None
    accepts: Annotated[list[Literal["payments", "sms", "supply"]], Field(min_length=1)] | None = (
        None
    )

    @classmethod
    def provider_code(cls, connection_name: str) -> str:
        # Each connection may be another company, with ids of its own.
        return connection_name

    @classmethod
    def make_secrets(cls) -> dict[str, str]:
        return {"secret": standard_webhooks.new_secret()}

    @property
    def takes_payments(self) -> bool:
        # A company that was only given our SMS or our orders must not be able to credit wallets.
        if self.accepts:
            return "payments" in self.accepts
        return not (self.send_url or self.supply_url)

    @property
    def takes_sms(self) -> bool:
        return "sms" in self.accepts if self.accepts else bool(self.send_url or not self.supply_url)

    @property
    def sends_sms(self) -> bool:
        # Without its receipts, nothing that it sends could be billed or released.
        return self.takes_sms and self.send_url is not None

    @property
    def supplies(self) -> bool:
        return self.supply_url is not None and "supply" in (self.accepts or ["supply"])

    @property
    def supplies_real_goods(self) -> bool:
        is_a_stand_in = urlsplit(self.supply_url or "").hostname in LOOPBACK_HOSTS
        return self.supplies and not (self.sandbox or is_a_stand_in)

    def fits_shop(self, live: bool) -> bool:
        return not self.sandbox if live else not self.supplies_real_goods

    @property
    def cost_currency(self) -> str | None:
        return self.currency

    def verify(self, request: HookRequest) -> Signed | None:
        webhook_id = request.headers.get("webhook-id", "")
        timestamp = request.headers.get("webhook-timestamp", "")
        signed_at = unix_seconds(timestamp)
        if not webhook_id or signed_at is None:
            return None
        expected = standard_webhooks.signature(self.secret, webhook_id, timestamp, request.body)
        offered = request.headers.get("webhook-signature", "").split()
        return Signed(signed_at) if any_matches(expected, offered) else None

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        webhook_id = request.headers["webhook-id"]
        return standard_webhooks.signed_headers(self.secret, webhook_id, now, request.body)

    def read(self, request: HookRequest) -> list[Fact]:
        key = _Headers.model_validate(request.headers).key
        document = read_json(request.body)
        kind = _Type.model_validate(document).type
        if kind in _PAYMENT_BODIES and self.takes_payments:
            body = _PAYMENT_BODIES[kind].model_validate(document)
            envelope = {"key": key, "type": kind, "happened_at": body.timestamp}
            return [PaymentFact.model_validate(envelope | body.data.model_dump(exclude_none=True))]
        if kind == "sms.received" and self.takes_sms:
            received = _Body[_Sms].model_validate(document)
            sms = received.data
            return [
                SmsFact(
                    key=key,
                    message_id=sms.message_id,
                    sender=sms.sender,
                    recipient=sms.to,
                    text=sms.text,
                    happened_at=received.timestamp,
                )
            ]
        if kind == "sms.status" and self.takes_sms:
            receipt = _Body[_Status].model_validate(document).data
            return [SmsStatusFact(key=key, **receipt.model_dump())]
        if kind == "supply.updated" and self.supplies:
            updated = _Body[_Updated].model_validate(document).data
            return [SupplyNoticeFact(key=key, reference=updated.reference)]
        return [OtherFact(key=key, provider_type=kind)]

    def send(self, sms: OutgoingSms, call: Call) -> SendResult:
        if self.send_url is None:
            raise NotReached("the connection has no `send_url`")
        data = {"reference": sms.reference, "from": sms.sender, "to": sms.recipient}
        body = json.dumps({"type": "sms.send", "data": data | {"text": sms.text}}).encode()
        now = int(time.time())
        headers = standard_webhooks.signed_headers(self.secret, sms.reference, now, body)
        reply = call("POST", self.send_url, headers, body)
        if not 200 <= reply.status < 300:
            return by_http_status(reply, f"it answered with status {reply.status}")
        try:
            return Accepted(_Sent.model_validate(read_json(reply.body)).message_id)
        except ValueError:
            return Unknown("its answer has no `message_id`")

    def _supplier(self, call: Call) -> SupplyClient:
        return SupplyClient(self.supply_url or "", self.secret, call if self.supplies else _nowhere)


def _nowhere(method: str, url: str, headers: Mapping[str, str], body: bytes) -> Reply:
    raise NotReached("the connection is not set up as a supplier")
