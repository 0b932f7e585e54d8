"""Implements SMSAPI, for SMS in Poland. It signs nothing, and retries until it reads a bare OK."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

from pydantic import BaseModel, Field

from providers import carrier_api, segments
from providers.adapter import Call, CallFailed, HookRequest, Reply, parsed, unix_seconds
from providers.carrier import Accepted, OutgoingSms, Postponed, SendResult
from providers.carrier_api import Meaning
from providers.facts import DeliveryStatus, Fact, OtherFact, SmsFact, SmsStatusFact
from providers.fields import Identifier, Origin, Party, Secret, Text
from providers.hook_token import TokenCarrier
from providers.smsapi.guide import GUIDE

MAX_FIELDS = 100
ALREADY_SENT = "53"
NO_SUCH_MESSAGE = ("301", "400")

_STATUS_NAMES = {
    "402": "EXPIRED",
    "403": "SENT",
    "404": "DELIVERED",
    "405": "UNDELIVERED",
    "406": "FAILED",
    "407": "REJECTED",
    "408": "UNKNOWN",
    "412": "STOP",
}
_STATUSES: dict[str, DeliveryStatus] = {
    "SENT": "sent",
    "UNKNOWN": "sent",  # the network gave no report
    "DELIVERED": "delivered",
    "UNDELIVERED": "undelivered",
    "EXPIRED": "undelivered",
    "FAILED": "failed",
    "REJECTED": "failed",
    "STOP": "failed",
}
_ERRORS: dict[str, Meaning] = {
    "13": "bad_number",
    "57": "opted_out",  # the account's blacklist
    "59": "opted_out",
    "101": "credentials",
    "102": "credentials",
    "103": "credit",
    "105": "credentials",  # the account's IP filter
    "110": "credentials",  # the account may not send
    "401": "credentials",  # the token may not
    "202": "busy",
    "203": "busy",
    "8": "unknown",  # this and the next three are its internal errors
    "201": "unknown",
    "666": "unknown",
    "999": "unknown",
}
_WAIT_SECONDS = {
    "52": 60,  # this recipient has had ten in a minute
    "200": 10,  # it could not be submitted
}


class _Message(BaseModel):
    id: Identifier
    status: Text = ""


class _Messages(BaseModel):
    messages: list[_Message] = Field(alias="list")


class _Error(BaseModel):
    error: Text = ""
    message: Text = ""


class _Receipts(BaseModel):
    """A batch of receipts, as parallel comma-separated lists."""

    ids: Text = Field(alias="MsgId")
    status: Text
    idx: Text = ""

    def facts(self) -> list[Fact]:
        ids, codes, indexes = (joined.split(",") for joined in (self.ids, self.status, self.idx))
        if len(codes) != len(ids):
            raise ValueError("MsgId and status are lists of different lengths")
        if len(indexes) != len(ids):  # Nothing shows which belongs to which.
            indexes = [""] * len(ids)
        return [
            _receipt(theirs, _STATUS_NAMES.get(code, code), re.sub("^sms", "sms_", idx))
            or OtherFact(key=f"{theirs}:{code}", provider_type=f"status {code}")
            for theirs, code, idx in zip(ids, codes, indexes, strict=True)
        ]


class _Inbound(BaseModel):
    sms_from: Party
    sms_to: Party
    sms_text: Text = ""
    sms_date: Text = ""
    username: Text = ""
    answered: Text = Field(alias="MsgId", default="")

    def fact(self) -> SmsFact:
        # It has no id of its own: `MsgId` may be missing, or be that of the message it answers.
        key = carrier_api.derive_key(*self.model_dump().values())
        seconds = unix_seconds(self.sms_date)
        return SmsFact(
            key=key,
            message_id=key,
            sender=self.sms_from,
            recipient=self.sms_to,
            text=self.sms_text,
            happened_at=datetime.fromtimestamp(seconds, UTC)
            if seconds and seconds < 2**33
            else None,
        )


def _receipt(message_id: str, name: str, reference: str = "") -> SmsStatusFact | None:
    """Return the fact for a status, or None while the message is still at SMSAPI."""
    if (status := _STATUSES.get(name)) is None:
        return None
    return SmsStatusFact(
        key=f"{message_id}:{name}",
        message_id=message_id,
        status=status,
        reference=reference or None,
        detail=None if status in ("sent", "delivered") else carrier_api.detail(name),
    )


class Smsapi(TokenCarrier):
    name = "smsapi"
    guide = GUIDE
    # It knows an `idx` for 24 hours.
    repeats_safely_for = timedelta(hours=23)
    first_query_after = timedelta(seconds=60)
    checks_credentials = True

    token: Secret
    base_url: Origin = "https://api.smsapi.pl"

    def read(self, request: HookRequest) -> list[Fact]:
        is_get = request.method == "GET"
        form = urlsplit(request.url).query if is_get else request.body.decode(errors="replace")
        fields = dict(parse_qsl(form, keep_blank_values=True, max_num_fields=MAX_FIELDS))
        if "sms_from" in fields:
            return [_Inbound.model_validate(fields).fact()]
        return _Receipts.model_validate(fields).facts()

    def measure(self, text: str) -> segments.Size:
        return segments.measure(text, lacking="\f")

    def send(self, sms: OutgoingSms, call: Call) -> SendResult:
        form = {
            "from": sms.sender.removeprefix("+"),
            "to": sms.recipient.removeprefix("+"),
            "message": sms.text,
            "encoding": "utf-8",
            # If it counts more than was paid for, it refuses, and charges nobody.
            "max_parts": str(self.measure(sms.text).segments),
            "idx": sms.reference.replace("_", ""),
            "check_idx": "1",
            "notify_url": self.hook_address(sms.hook_url),
        }
        reply = self._request(form, call)
        if (created := carrier_api.success(reply, _Messages)) and created.messages:
            return Accepted(created.messages[0].id)
        return self._refusal(self.without_token(reply))

    def _refusal(self, reply: Reply) -> SendResult:
        error = parsed(reply, _Error) or _Error()
        if error.error and 200 <= reply.status < 300:  # Its refusals come as successes.
            reply = replace(reply, status=400)
        if error.error == ALREADY_SENT:
            return Accepted(None)
        if error.error in _WAIT_SECONDS and reply.status < 500:
            return Postponed(_WAIT_SECONDS[error.error])
        meaning = _ERRORS.get(error.error)
        return carrier_api.refusal(reply, meaning, error.error, error.message, self.token)

    def check_credentials(self, live: bool, call: Call) -> None:
        """Query a message that does not exist: the balance needs a right that sending lacks."""
        reply = self._request({"status": "0" * 24}, call)
        error = parsed(reply, _Error) or _Error()
        if error.error not in NO_SUCH_MESSAGE and not carrier_api.success(reply, _Messages):
            raise CallFailed(carrier_api.explained(reply, error.error, error.message, self.token))

    def query_status(self, message_id: str, call: Call) -> SmsStatusFact | None:
        reply = self._request({"status": message_id}, call)
        code = (parsed(reply, _Error) or _Error()).error
        if code in NO_SUCH_MESSAGE:
            return None
        if _ERRORS.get(code) == "busy":
            reply = replace(reply, status=429)
        listed = carrier_api.answer(reply, _Messages).messages
        return next(
            (
                _receipt(message.id, message.status)
                for message in listed
                if message.id == message_id
            ),
            None,
        )

    def _request(self, form: dict[str, str], call: Call) -> Reply:
        headers = {
            "Authorization": f"Bearer {self.token.get_secret_value()}",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        body = urlencode(form | {"format": "json"}).encode()
        return call("POST", f"{self.base_url}/sms.do", headers, body)
