"""Describes how each provider reports something that costs one debit and writes one line."""

import json

from tests.providers.stripe_purchase import Purchase
from tests.support import signing
from tests.support.carriers import (
    NetgsmCarrier,
    SmsapiCarrier,
    StandardCarrier,
    TelnyxCarrier,
    TwilioCarrier,
)
from tests.support.gateways import (
    IyzicoStandIn,
    PayTRStandIn,
    PayUStandIn,
    Przelewy24StandIn,
    StripeStandIn,
)
from tests.support.shop import ANNA, unique
from tests.support.stand_ins import StandIn


class Dialect:
    stand_in = StandIn
    acknowledgement = ("text/plain", "OK")
    signs_a_time = True
    currency = "PLN"

    def __init__(self, shop, outside):
        self.shop, self.outside = shop, outside
        self.connect()

    def connect(self):
        self.outside.attach(self.shop, self.name)

    @property
    def name(self):
        return f"my-{self.provider}"

    def ring(self, signed):
        return self.shop.hook(signed, self.name)

    def other_secret(self):
        return {"secret": signing.OTHER_SECRET}

    def story(self):
        """Signed requests about one new thing. The first is enough for its debit and its line."""
        raise NotImplementedError


class StandardPayments(Dialect):
    provider = "standard"

    def connect(self):
        self.shop.connect(self.name, self.provider, secret=signing.STANDARD_SECRET)

    def story(self):
        transaction_id = unique()
        paid = [self.shop.success(transaction_id, sku="card", email=ANNA) for _ in range(2)]
        return [*paid, self.shop.notification("payment.failed", transaction_id=transaction_id)]


class SandboxPayments(StandardPayments):
    provider = "sandbox"


class StripePayments(Dialect):
    provider, stand_in = "stripe", StripeStandIn

    def story(self):
        purchase = Purchase(self.shop, self.outside, self.name)
        types = ("checkout.session.completed", "payment_intent.succeeded", "charge.succeeded")
        return [signing.by_stripe(purchase.event(event_type)) for event_type in types]


class PayTRPayments(Dialect):
    provider, stand_in, currency = "paytr", PayTRStandIn, "TRY"
    signs_a_time = False

    def other_secret(self):
        return {"merchant_key": "anotherKey123456"}

    def story(self):
        bill = self.outside.order(self.shop, self.name)
        return [self.outside.paid(bill), self.outside.failed(bill)]


class PayUPayments(Dialect):
    provider, stand_in = "payu", PayUStandIn
    signs_a_time = False

    def other_secret(self):
        return {"second_key": "f" * 32}

    def story(self):
        bill = self.outside.order(self.shop, self.name)
        statuses = ("COMPLETED", "PENDING", "WAITING_FOR_CONFIRMATION", "CANCELED")
        return [self.outside.status(bill, status) for status in statuses]


class IyzicoPayments(Dialect):
    provider, stand_in, currency = "iyzico", IyzicoStandIn, "TRY"
    signs_a_time = False

    def story(self):
        bill = self.outside.order(self.shop, self.name)
        self.outside.pay(bill, notify=False)
        statuses = ("SUCCESS", "FAILURE", "INIT_THREEDS", "INIT_BANK_TRANSFER")
        return [self.outside.notification(bill, status) for status in statuses]


class Przelewy24Payments(Dialect):
    provider, stand_in = "przelewy24", Przelewy24StandIn
    signs_a_time = False

    def other_secret(self):
        return {"crc": "f" * 16}

    def story(self):
        bill = self.outside.order(self.shop, self.name)
        self.outside.pay(bill, notify=False)
        return [self.outside.notification(bill)]


class StandardSms(Dialect):
    provider, stand_in = "standard", StandardCarrier

    def connect(self):
        self.outside.is_since = lambda _received, _since: False  # Polling brings nothing first.
        super().connect()
        self.shop.top_up("10")
        customer = self.shop.post("/customers", email=ANNA)["id"]
        self.shop.post(
            "/numbers", number=self.outside.OURS, connection=self.name, customer=customer
        )
        self.shop.post("/rates", direction="in", prefix=self.outside.PREFIX, price="0.25")

    def story(self):
        return [
            self.outside.inbound(self.outside.THEIRS, self.outside.OURS, "Zażółć İptal 😀 & 1+1")
        ]


class TwilioSms(StandardSms):
    provider, stand_in = "twilio", TwilioCarrier
    acknowledgement = ("text/xml", '<?xml version="1.0" encoding="UTF-8"?><Response/>')
    signs_a_time = False


class TelnyxSms(StandardSms):
    provider, stand_in = "telnyx", TelnyxCarrier

    def other_secret(self):
        return {"public_key": signing.public_key_base64(signing.OTHER_TELNYX_KEY)}

    def story(self):
        [first] = super().story()
        retry = json.loads(first["data"])
        retry["data"]["id"], retry["meta"]["attempt"] = unique(), 2
        return [first, signing.by_telnyx(retry)]


class NetgsmSms(StandardSms):
    provider, stand_in = "netgsm", NetgsmCarrier
    signs_a_time = False

    def other_secret(self):
        return {"hook_token": "another-sample-token-of-32-or-more"}


class SmsapiSms(NetgsmSms):
    provider, stand_in = "smsapi", SmsapiCarrier


DIALECTS = (
    StandardPayments,
    SandboxPayments,
    StripePayments,
    PayTRPayments,
    PayUPayments,
    IyzicoPayments,
    Przelewy24Payments,
    StandardSms,
    TwilioSms,
    TelnyxSms,
    NetgsmSms,
    SmsapiSms,
)
