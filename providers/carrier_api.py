"""Holds what carriers with a JSON API share: receipt addresses, and the reading of replies."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import parse_qsl, urlencode

from pydantic import SecretStr

from providers.adapter import CallFailed, Reply, Shape, parsed, unexplained
from providers.carrier import (
    Blocked,
    Busy,
    OutgoingSms,
    Rejected,
    SendResult,
    Throttled,
    Unknown,
    by_http_status,
)

MAX_LISTED = 10_000
MAX_DETAIL_LENGTH = 300

Meaning = Literal["bad_number", "opted_out", "refused", "busy", "credit", "credentials", "unknown"]
"""What a provider's error code means to us."""


class TooManyListed(CallFailed):
    """The span of time holds more messages than one list may bring."""

    def __init__(self) -> None:
        super().__init__(f"it lists more than {MAX_LISTED} messages")


def in_utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


def receipt_url(sms: OutgoingSms) -> str:
    """Return the hook address with our id of the message in its query.

    A receipt then finds its message even if the reply to the send never came.
    """
    return f"{sms.hook_url}?{urlencode({'ref': sms.reference})}"


def reference_in(url: str) -> str | None:
    """Return our id of the message from an address that `receipt_url` made, if it has one."""
    reference = dict(parse_qsl(url.partition("?")[2])).get("ref", "")
    return reference if 0 < len(reference) <= 255 and reference.isprintable() else None


def derive_key(*fields: str) -> str:
    """Derive an event key from the fields of a message that comes without an id."""
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:32]


def success(reply: Reply, shape: type[Shape]) -> Shape | None:
    """Return the body of a 2xx reply as the model `shape`, or None for any other reply."""
    return parsed(reply, shape) if 200 <= reply.status < 300 else None


def answer(reply: Reply, shape: type[Shape]) -> Shape:
    """Return the reply to a query as the model `shape`. Raises CallFailed or Throttled."""
    if found := success(reply, shape):
        return found
    if reply.status == 429 or reply.retry_after:
        raise Throttled(reply.retry_after)
    raise CallFailed(unexplained(reply))


def detail(code: str, words: str = "") -> str:
    """Format a provider's error code and message for storing."""
    return (f"error {code}: {words}" if words else f"error {code}")[:MAX_DETAIL_LENGTH]


def explained(reply: Reply, code: str, words: str, secret: SecretStr) -> str:
    """Describe a failed reply by its error code and message, with the secret removed."""
    hidden = words.replace(secret.get_secret_value(), "…")
    return detail(code, hidden) if code else unexplained(reply)


def refusal(
    reply: Reply, meaning: Meaning | None, code: str, words: str, secret: SecretStr
) -> SendResult:
    """Return the result of a send whose reply has no message id."""
    reason = explained(reply, code, words, secret)
    # Whatever its code says, only a 4xx shows that nothing was sent.
    if meaning is None or not 400 <= reply.status < 500:
        return by_http_status(reply, reason)
    match meaning:
        case "credit" | "credentials":
            return Blocked(meaning, reason)
        case "unknown":
            return Unknown(reason)
        case "bad_number" | "opted_out" | "refused" if reply.status != 429:
            return Rejected(meaning, reason)
    return Busy(reply.retry_after)
