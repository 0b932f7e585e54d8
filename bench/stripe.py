"""Makes and signs Stripe's events."""

import hmac
import json
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

from bench import load

API_KEY = "sk_test_" + "sample" * 4
SECRET = "whsec_" + "sample" * 5
CENTS = 2500


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


@dataclass(frozen=True)
class Purchase:
    """An order whose buyer is on Stripe's page."""

    order_id: str
    session_id: str
    email: str
    intent_id: str = field(default_factory=lambda: new_id("pi"))


def _event(kind: str, about: dict[str, Any], prefix: str = "evt") -> bytes:
    event = {
        "id": new_id(prefix),
        "object": "event",
        "api_version": "2025-09-30.clover",
        "created": int(time.time()),
        "data": {"object": about | {"livemode": False}},
        "livemode": False,
        "pending_webhooks": 1,
        "request": {"id": None, "idempotency_key": None},
        "type": kind,
    }
    return json.dumps(event, indent=2).encode()


_UNUSED = """
    after_expiration allow_promotion_codes billing_address_collection client_secret consent
    consent_collection currency_conversion customer invoice locale payment_link permissions
    payment_method_configuration_details recovered_from setup_intent shipping_address_collection
    shipping_cost submit_type subscription url
"""


def paid_session(purchase: Purchase) -> dict[str, Any]:
    """Return a paid session. It has the unread fields too, so its size is real."""
    back = f"https://shop.example.com/checkout/return?order={purchase.order_id}"
    address = dict.fromkeys(["city", "line1", "line2", "postal_code", "state"]) | {"country": "PL"}
    session = {
        "id": purchase.session_id,
        "object": "checkout.session",
        "amount_subtotal": CENTS,
        "amount_total": CENTS,
        "automatic_tax": {"enabled": False, "liability": None, "status": None},
        "cancel_url": back,
        "client_reference_id": purchase.order_id,
        "created": int(time.time()),
        "currency": "eur",
        "custom_fields": [],
        "customer_creation": "if_required",
        "customer_details": {"address": address, "email": purchase.email, "name": "Sample Buyer"},
        "customer_email": purchase.email,
        "expires_at": int(time.time()) + 3900,
        "metadata": {"order_id": purchase.order_id},
        "mode": "payment",
        "payment_intent": purchase.intent_id,
        "payment_method_options": {"card": {"request_three_d_secure": "automatic"}},
        "payment_method_types": ["card"],
        "payment_status": "paid",
        "phone_number_collection": {"enabled": False},
        "shipping_options": [],
        "status": "complete",
        "success_url": back,
        "total_details": {"amount_discount": 0, "amount_shipping": 0, "amount_tax": 0},
        "ui_mode": "hosted",
    }
    return session | dict.fromkeys(_UNUSED.split())


def session_completed(purchase: Purchase) -> bytes:
    return _event("checkout.session.completed", paid_session(purchase))


def all_events(purchase: Purchase) -> list[bytes]:
    """Return the three events by which Stripe reports one payment."""
    paid = {"amount": CENTS, "currency": "eur", "metadata": {"order_id": purchase.order_id}}
    charge = {"id": new_id("ch"), "object": "charge", "payment_intent": purchase.intent_id}
    intent = {"id": purchase.intent_id, "object": "payment_intent", "amount_received": CENTS}
    return [
        _event("charge.succeeded", paid | charge),
        _event("payment_intent.succeeded", paid | intent),
        session_completed(purchase),
    ]


def balance_available(prefix: str = "evt") -> bytes:
    """Return dj-stripe's best case: a small event that makes it call and sync nothing."""
    money = [{"amount": CENTS, "currency": "eur", "source_types": {"card": CENTS}}]
    balance = {"object": "balance", "available": money, "pending": money}
    return _event("balance.available", balance, prefix)


def headers(body: bytes) -> dict[str, str]:
    """Return the headers of a signed webhook, which are good for five minutes."""
    now = int(time.time())
    signature = hmac.digest(SECRET.encode(), b"%d.%s" % (now, body), "sha256").hex()
    return {"content-type": "application/json", "stripe-signature": f"t={now},v1={signature}"}


def signed(path: str, body: bytes) -> bytes:
    return load.post(path, headers(body), body)
