"""Makes Standard Webhooks `v1` signatures, for what we receive and what we send."""

import base64
import binascii
import hmac
import secrets
from typing import Annotated

from pydantic import AfterValidator, SecretStr

from providers.fields import Secret

MIN_KEY_BYTES = 16


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def _key(secret: SecretStr) -> bytes:
    encoded = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


def _usable(secret: SecretStr) -> SecretStr:
    try:
        if len(_key(secret)) >= MIN_KEY_BYTES:
            return secret
    except binascii.Error:
        pass
    raise ValueError(f"must be whsec_ followed by at least {MIN_KEY_BYTES} bytes in base64")


WebhookSecret = Annotated[Secret, AfterValidator(_usable)]


def signature(secret: SecretStr, webhook_id: str, timestamp: str, body: bytes) -> str:
    signed = f"{webhook_id}.{timestamp}.".encode() + body
    return "v1," + base64.b64encode(hmac.digest(_key(secret), signed, "sha256")).decode()


def signed_headers(secret: SecretStr, webhook_id: str, now: int, body: bytes) -> dict[str, str]:
    return {
        "content-type": "application/json",
        "webhook-id": webhook_id,
        "webhook-timestamp": str(now),
        "webhook-signature": signature(secret, webhook_id, str(now), body),
    }
