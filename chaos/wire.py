"""Builds a story's requests, as their senders write and sign them."""

import hmac
import json
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

from standardwebhooks import Webhook

from chaos.installation import Shop
from chaos.stories import REGULARS, TENANTS, Fact, Notice, Story

_STANDARD_TYPES = {
    "success": "payment.succeeded",
    "failure": "payment.failed",
    "cancel": "payment.cancelled",
    "refund": "payment.refunded",
    "sms": "sms.received",
}
_BEGAN = int(time.time())
_JSON = {"Content-Type": "application/json"}


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes

    def __bytes__(self) -> bytes:
        headers = self.headers | {"Host": "localhost", "Content-Length": str(len(self.body))}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {self.path} HTTP/1.1\r\n{head}\r\n".encode() + self.body


def order(shop: Shop, story: Story) -> Request:
    pay_with = "wallet" if story.way == "wallet" else story.connection
    fields = {"sku": story.sku, "quantity": story.quantity, "email": story.email}
    headers = _JSON | shop.authorization | {"Idempotency-Key": story.name}
    return Request("/api/v1/orders", headers, json.dumps(fields | {"pay_with": pay_with}).encode())


def notification(shop: Shop, story: Story, notice: Notice) -> Request:
    """Build a webhook request that is signed now, as each retry is."""
    secret, now = shop.secrets[story.connection], int(time.time())
    if story.connection == "stripe":
        body = json.dumps(_stripe_event(story, notice))
        signature = hmac.digest(secret.encode(), f"{now}.{body}".encode(), "sha256").hex()
        headers = {"Stripe-Signature": f"t={now},v1={signature}"}
    else:
        body = json.dumps(_standard_event(story, notice.fact))
        headers = standard_headers(secret, notice.key, body)
    return Request(f"/hooks/{shop.slug}/{story.connection}", _JSON | headers, body.encode())


def standard_headers(secret: str, key: str, body: str) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(key, now, body),
    }


def _standard_event(story: Story, fact: Fact) -> dict[str, Any]:
    data: dict[str, Any] = {"transaction_id": story.transaction(fact)}
    if fact.amount:
        data |= {"amount": str(fact.amount), "currency": TENANTS[story.tenant]}
    match fact.kind, story.way:
        case "sms", _:
            data = {"message_id": story.name, "text": story.text, "to": REGULARS[story.email]}
            data["from"] = f"+1202555015{story.name[-1]}"
        case "refund", _:
            data["refund_id"] = f"re_{story.name}_{fact.refund}"
        case "success", "order":
            data["order"] = story.order_id
        case "success", "direct":
            data |= {"email": story.email, "sku": story.sku, "quantity": story.quantity}
        case "success", "top-up":
            data["email"] = story.email
    return {"type": _STANDARD_TYPES[fact.kind], "data": data}


def _stripe_event(story: Story, notice: Notice) -> dict[str, Any]:
    fact, intent = notice.fact, story.transaction(notice.fact)
    cents, charge = int(fact.amount * 100), f"ch_{intent}"
    place = story.notices.index(notice)
    at = _BEGAN + place
    stripe_object: dict[str, Any]
    match fact.kind, place:
        case "refund", _:
            kind = "refund.created"
            stripe_object = {
                "id": f"re_{story.name}_{fact.refund}",
                "status": "succeeded",
                "amount": cents,
            }
        case "running total", _:
            kind, stripe_object = "charge.refunded", {"id": charge, "amount_refunded": cents}
        case "dispute", _:
            kind = "charge.dispute.created"
            stripe_object = {"id": f"dp_{intent}", "status": "needs_response", "amount": cents}
        case "won" | "lost", _:
            kind = "charge.dispute.closed"
            stripe_object = {"id": f"dp_{intent}", "status": fact.kind, "amount": cents}
        case _, 0:
            kind = "checkout.session.completed"
            stripe_object = {
                "id": f"cs_{story.order_id}",
                "payment_status": "paid",
                "amount_total": cents,
            }
        case _, 1:
            kind, stripe_object = (
                "payment_intent.succeeded",
                {"id": intent, "amount_received": cents},
            )
        case _:
            kind, stripe_object = "charge.succeeded", {"id": charge, "amount": cents}
    stripe_object |= {
        "currency": TENANTS[story.tenant].lower(),
        "metadata": {"order_id": story.order_id},
    }
    stripe_object |= {} if stripe_object["id"] == intent else {"payment_intent": intent}
    return {
        "id": notice.key,
        "type": kind,
        "livemode": False,
        "created": at,
        "data": {"object": stripe_object},
    }
