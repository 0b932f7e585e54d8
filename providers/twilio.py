"""Twilio: inbound SMS. It signs the address and the form's fields, and no time."""

import base64
import hmac
from urllib.parse import parse_qsl, urlsplit

from pydantic import BaseModel, Field

from providers.adapter import Adapter, HookRequest, Signed, any_matches
from providers.facts import Fact, OtherFact, SmsFact
from providers.fields import Identifier, Origin, Party, Secret, Text

MAX_FIELDS = 1000


class _Callback(BaseModel):
    sid: Identifier = Field(alias="MessageSid")
    status: Identifier = Field(alias="MessageStatus", default="received")


class _Inbound(BaseModel):
    sender: Party = Field(alias="From")
    to: Party = Field(alias="To")
    text: Text = Field(alias="Body", default="")
    segments: str = Field(alias="NumSegments", default="")


def _fields(form: bytes) -> list[tuple[str, str]]:
    # Bytes that are not UTF-8 are carried along as they are, so the signature still covers them.
    return parse_qsl(
        form.decode(errors="surrogateescape"),
        keep_blank_values=True,
        errors="surrogateescape",
        max_num_fields=MAX_FIELDS,
    )


def _with_and_without_port(url: str) -> set[str]:
    """Twilio signs an address either way, as its own validator allows."""
    parts = urlsplit(url)
    host = parts.netloc.removesuffix(f":{parts.port}")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return {url.replace(parts.netloc, netloc, 1) for netloc in (host, f"{host}:{port}")}


class Twilio(Adapter):
    name = "twilio"
    headers = ("content-type", "x-twilio-signature")
    acknowledgement = ("text/xml", b'<?xml version="1.0" encoding="UTF-8"?><Response/>')

    account_sid: Identifier
    secret: Secret
    base_url: Origin = "https://api.twilio.com"

    @property
    def takes_sms(self) -> bool:
        return True

    def _signature(self, url: str, fields: list[tuple[str, str]]) -> str:
        text = url + "".join(name + value for name, value in sorted(set(fields)))
        key = self.secret.get_secret_value().encode()
        digest = hmac.digest(key, text.encode(errors="surrogateescape"), "sha1")
        return base64.b64encode(digest).decode()

    def verify(self, request: HookRequest) -> Signed | None:
        offered = [request.headers.get("x-twilio-signature", "")]
        try:
            fields = _fields(request.body)
        except ValueError:
            return None
        for url in _with_and_without_port(request.url):
            if any_matches(self._signature(url, fields), offered):
                return Signed()
        return None

    def sign(self, request: HookRequest, now: int) -> dict[str, str]:
        return {
            "content-type": "application/x-www-form-urlencoded",
            "x-twilio-signature": self._signature(request.url, _fields(request.body)),
        }

    def read(self, request: HookRequest) -> list[Fact]:
        form = urlsplit(request.url).query.encode() if request.method == "GET" else request.body
        # Sorted, because the signature does not cover the order of the fields.
        fields = dict(sorted(_fields(form)))
        callback = _Callback.model_validate(fields)
        if callback.status not in ("received", "receiving"):
            key = f"{callback.sid}:{callback.status}"
            return [OtherFact(key=key, provider_type=f"status {callback.status}")]
        sms = _Inbound.model_validate(fields)
        counted = sms.segments.isdecimal() and len(sms.segments) <= 3
        return [
            SmsFact(
                key=callback.sid,
                message_id=callback.sid,
                sender=sms.sender,
                recipient=sms.to,
                text=sms.text,
                segments=int(sms.segments) or None if counted else None,
            )
        ]
