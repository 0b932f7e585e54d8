"""Requests signed by the providers' own libraries. Telnyx's can only verify."""

import base64
import json
import time
from datetime import UTC, datetime
from urllib.parse import urlencode

import standardwebhooks
import stripe
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from twilio.request_validator import RequestValidator

STANDARD_SECRET = "whsec_c2FtcGxlLXNlY3JldC1mb3ItdGVzdHMtMzItYnl0ZXM="
OTHER_SECRET = "whsec_YW5vdGhlci1zYW1wbGUtc2VjcmV0LTMyLWJ5dGVzISE="
STRIPE_SECRET = "whsec_sample_stripe_secret"
STRIPE_API_KEY = "sk_test_sample"
TWILIO_TOKEN = "sample-twilio-auth-token"
TWILIO = {"account_sid": "AC1", "secret": TWILIO_TOKEN}
TELNYX_API_KEY = "KEY_sample_telnyx"
TELNYX_KEY = Ed25519PrivateKey.from_private_bytes(b"sample-telnyx-signing-key-32byte")
OTHER_TELNYX_KEY = Ed25519PrivateKey.from_private_bytes(b"another-telnyx-signing-key-32byt")


def public_key_base64(key):
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def _bytes(document):
    return document if isinstance(document, bytes) else json.dumps(document).encode()


def standard(key, document, secret=STANDARD_SECRET, age=0):
    body, at = _bytes(document), int(time.time()) - age
    signature = standardwebhooks.Webhook(secret).sign(key, datetime.fromtimestamp(at, UTC), body)
    headers = {"webhook-id": key, "webhook-timestamp": str(at), "webhook-signature": signature}
    return {"data": body, "headers": headers | {"content-type": "application/json"}}


def by_stripe(document, secret=STRIPE_SECRET, age=0):
    body = _bytes(document)
    header = stripe.WebhookSignature.generate_signature_header(
        body.decode(), secret, timestamp=int(time.time()) - age
    )
    return {
        "data": body,
        "headers": {"stripe-signature": header, "content-type": "application/json"},
    }


def by_twilio(url, fields, token=TWILIO_TOKEN):
    headers = {
        "x-twilio-signature": RequestValidator(token).compute_signature(url, fields),
        "content-type": "application/x-www-form-urlencoded",
    }
    return {"data": urlencode(fields).encode(), "headers": headers}


def by_telnyx(document, key=TELNYX_KEY, age=0):
    body, at = _bytes(document), str(int(time.time()) - age)
    signature = base64.b64encode(key.sign(f"{at}|".encode() + body)).decode()
    headers = {"telnyx-timestamp": at, "telnyx-signature-ed25519": signature}
    return {"data": body, "headers": headers | {"content-type": "application/json"}}
