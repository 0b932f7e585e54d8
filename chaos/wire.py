"""Builds a scenario's requests, as their senders write and sign them."""

import base64
import hmac
import json
import time
from datetime import UTC, datetime
from email.utils import formatdate
from typing import Any, NamedTuple

from standardwebhooks import Webhook

from chaos.installation import SUPPORT_ADDRESS, Shop
from chaos.scenarios import FIELD, REGULARS, Fact, Scenario, WebhookEvent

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
    refusal: int | None = None
    """A status with which it may rightly be refused."""

    def __bytes__(self) -> bytes:
        headers = self.headers | {"Host": "localhost", "Content-Length": str(len(self.body))}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {self.path} HTTP/1.1\r\n{head}\r\n".encode() + self.body


def order(shop: Shop, scenario: Scenario) -> Request:
    pay_with = "wallet" if scenario.flow == "wallet" else scenario.connection
    fields = {"sku": scenario.sku, "quantity": scenario.quantity, "email": scenario.email}
    fields |= {"fields": {FIELD: scenario.name}} if scenario.moods else {}
    headers = _JSON | shop.authorization | {"Idempotency-Key": scenario.name}
    return Request("/api/v1/orders", headers, json.dumps(fields | {"pay_with": pay_with}).encode())


def cancel(shop: Shop, scenario: Scenario) -> Request:
    headers = _JSON | shop.authorization | {"Idempotency-Key": f"{scenario.name}-cancel"}
    return Request(f"/api/v1/orders/{scenario.order_id}/cancel", headers, b"{}", refusal=409)


def notification(shop: Shop, scenario: Scenario, webhook: WebhookEvent) -> Request:
    """Build a webhook request that is signed now, as each retry is."""
    if scenario.flow == "mail":
        path = shop.hook_paths[scenario.connection]
        return Request(path, {"Content-Type": "message/rfc822"}, _mail(scenario, webhook))
    secret, now = shop.secrets[scenario.connection], int(time.time())
    if scenario.connection == "stripe":
        body = json.dumps(_stripe_event(shop, scenario, webhook))
        signature = hmac.digest(secret.encode(), f"{now}.{body}".encode(), "sha256").hex()
        headers = {"Stripe-Signature": f"t={now},v1={signature}"}
    else:
        body = json.dumps(_standard_event(shop, scenario, webhook.fact))
        headers = standard_headers(secret, webhook.key, body)
    return Request(f"/hooks/{shop.slug}/{scenario.connection}", _JSON | headers, body.encode())


def standard_headers(secret: str, key: str, body: str) -> dict[str, str]:
    now = datetime.now(UTC)
    return {
        "webhook-id": key,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(key, now, body),
    }


def _mail(scenario: Scenario, mail: WebhookEvent) -> bytes:
    """Write a mail that replies to those before it. All threads have the same subject."""
    earlier = scenario.webhooks[: scenario.webhooks.index(mail)]
    references = [f"<{other.key}@example.com>" for other in earlier]
    lines = [
        f"From: {scenario.email}",
        f"To: {SUPPORT_ADDRESS}",
        f"Subject: {'Re: ' if earlier else ''}A sample question",
        f"Date: {formatdate(_BEGAN + len(earlier))}",
        f"Message-ID: <{mail.key}@example.com>",
    ]
    if earlier:
        lines += [f"In-Reply-To: {references[-1]}", f"References: {' '.join(references)}"]
    lines += ["MIME-Version: 1.0", "Content-Type: multipart/mixed; boundary=part", ""]
    lines += ["--part", "Content-Type: text/plain", "", mail.text]
    if mail.file_bytes:
        lines += [
            "--part",
            "Content-Type: application/octet-stream",
            "Content-Disposition: attachment; filename=sample.bin",
            "Content-Transfer-Encoding: base64",
            "",
            *base64.encodebytes(mail.file).decode().split(),
        ]
    return "\r\n".join([*lines, "--part--", ""]).encode()


def _standard_event(shop: Shop, scenario: Scenario, fact: Fact) -> dict[str, Any]:
    data: dict[str, Any] = {"transaction_id": scenario.transaction(fact)}
    if fact.amount:
        data |= {"amount": str(fact.amount), "currency": shop.currency}
    match fact.kind, scenario.flow:
        case "sms", _:
            data = {
                "message_id": scenario.name,
                "text": scenario.text,
                "to": REGULARS[scenario.email],
            }
            data["from"] = f"+1202555015{scenario.name[-1]}"
        case "refund", _:
            data["refund_id"] = f"re_{scenario.name}_{fact.refund}"
        case "success", "order":
            data["order"] = scenario.order_id
        case "success", "direct":
            data |= {"email": scenario.email, "sku": scenario.sku, "quantity": scenario.quantity}
        case "success", "top-up":
            data["email"] = scenario.email
    return {"type": _STANDARD_TYPES[fact.kind], "data": data}


def _stripe_event(shop: Shop, scenario: Scenario, webhook: WebhookEvent) -> dict[str, Any]:
    fact, intent = webhook.fact, scenario.transaction(webhook.fact)
    cents, charge = int(fact.amount * 100), f"ch_{intent}"
    place = scenario.webhooks.index(webhook)
    at = _BEGAN + place
    stripe_object: dict[str, Any]
    match fact.kind, place:
        case "refund", _:
            kind = "refund.created"
            stripe_object = {
                "id": f"re_{scenario.name}_{fact.refund}",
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
                "id": min(scenario.pay_pages, default="cs_unknown"),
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
        "currency": shop.currency.lower(),
        "metadata": {"order_id": scenario.order_id},
    }
    stripe_object |= {} if stripe_object["id"] == intent else {"payment_intent": intent}
    return {
        "id": webhook.key,
        "type": kind,
        "livemode": False,
        "created": at,
        "data": {"object": stripe_object},
    }
