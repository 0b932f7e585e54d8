"""Twilio's Messages API."""

import base64
import re
import uuid
from email.utils import format_datetime
from typing import ClassVar
from urllib.parse import parse_qsl, urlencode

from tests.support import signing
from tests.support.carriers.base import (
    E164,
    QueriedCarrier,
    Received,
    Sent,
    parts_of,
    query_of,
    smart_encoded,
)


def _twilio_error(status, code, message):
    more_info = f"https://www.twilio.com/docs/errors/{code}"
    return status, {"code": code, "message": message, "more_info": more_info, "status": status}


class TwilioCarrier(QueriedCarrier):
    provider = "twilio"
    ACCOUNT = signing.TWILIO["account_sid"]
    MESSAGES = f"/2010-04-01/Accounts/{ACCOUNT}/Messages"
    AUTHORIZATION = (
        f"Basic {base64.b64encode(f'{ACCOUNT}:{signing.TWILIO_TOKEN}'.encode()).decode()}"
    )
    NOT_FOUND = _twilio_error(404, 20404, "The requested resource was not found")
    REFUSALS: ClassVar = {
        "reject": _twilio_error(400, 21408, "Permission to send to this region is not enabled"),
        "bad_number": _twilio_error(400, 21211, "Invalid 'To' Phone Number"),
        "opted_out": _twilio_error(400, 21610, "Attempt to send to unsubscribed recipient"),
        "busy": _twilio_error(429, 20429, "Too Many Requests"),
        "credit": _twilio_error(401, 20005, "Account not active"),
        "credentials": _twilio_error(401, 20003, "Authenticate"),
        "error": _twilio_error(500, 20500, "Internal Server Error"),
    }
    ERROR_CODES: ClassVar = {"undelivered": 30003, "failed": 30008}

    @property
    def settings(self):
        return signing.TWILIO | {"base_url": self.url}

    def create(self, path, headers, body):
        if path != f"{self.MESSAGES}.json":
            return self.NOT_FOUND
        is_form = headers["Content-Type"] == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(body.decode())) if is_form else {}
        callback = form.get("StatusCallback")
        if not E164.fullmatch(form.get("To", "")):
            return self.REFUSALS["bad_number"]
        if not form.get("From"):
            return _twilio_error(400, 21603, "A 'From' phone number is required")
        if form["From"] == form["To"]:
            return _twilio_error(400, 21266, "'To' and 'From' numbers cannot be the same")
        if not form.get("Body"):
            return _twilio_error(400, 21602, "Message body is required")
        if len(form["Body"]) > 1600:
            return _twilio_error(400, 21617, "The message body exceeds the 1600 character limit")
        if callback and not re.match(r"https?://[^/_]+/", callback):
            return _twilio_error(400, 21609, "The StatusCallback URL is not a valid URL")
        text = form["Body"] if form.get("SmartEncoded") == "false" else smart_encoded(form["Body"])
        reference = query_of(callback or "").get("ref")
        sent = Sent(reference, form["From"], form["To"], text, f"SM{uuid.uuid4().hex}", callback)
        return self.take(sent, (201, self._resource(sent)))

    def look_up(self, path, query):
        if path == f"{self.MESSAGES}.json":
            return self._list(query)
        found = self.find(path.removeprefix(f"{self.MESSAGES}/").removesuffix(".json"))
        return (200, self._resource(found)) if found else self.NOT_FOUND

    def _list(self, query):
        """Newest first, and in both directions: there is no filter for that."""
        since = query.get("DateSent>", "2000-01-01T00:00:00Z")
        found = [message for message in self.received if self.is_since(message, since)]
        found = [
            message for message in found if self.is_before(message, query.get("DateSent<"))
        ] + self.sent
        found = [
            self._resource(message)
            for message in reversed(found)
            if message.to == query.get("To", message.to)
        ]
        start = int(query.get("PageToken", "PA0").removeprefix("PA"))
        end = start + min(int(query.get("PageSize", 50)), self.LARGEST_PAGE)
        following = f"{self.MESSAGES}.json?{urlencode(query | {'PageToken': f'PA{end}'})}"
        more = end < len(found)
        return 200, {"messages": found[start:end], "next_page_uri": following if more else None}

    def _resource(self, message):
        is_inbound = isinstance(message, Received)
        status = "received" if is_inbound else message.status
        return {
            "sid": message.message_id,
            "account_sid": self.ACCOUNT,
            "direction": "inbound" if is_inbound else "outbound-api",
            "status": status,
            "from": message.sender,
            "to": message.to,
            "body": message.text,
            "num_segments": str(parts_of(message.text)),
            "date_sent": format_datetime(message.at) if is_inbound else None,
            "error_code": self.ERROR_CODES.get(status),
            "price": None,
        }

    def _fields(self, message):
        ids = {
            "MessageSid": message.message_id,
            "SmsSid": message.message_id,
            "AccountSid": self.ACCOUNT,
        }
        return ids | {"From": message.sender, "To": message.to, "ApiVersion": "2010-04-01"}

    def receipt(self, sent, status):
        sent.status = status
        fields = self._fields(sent) | {"MessageStatus": status, "SmsStatus": status}
        if status in self.ERROR_CODES:
            fields["ErrorCode"] = str(self.ERROR_CODES[status])
        return self.to_callback(sent, signing.by_twilio(sent.callback, fields))

    def inbound(self, sender, to, text):
        self.received.append(message := Received(sender, to, text, f"SM{uuid.uuid4().hex}"))
        told = {"SmsStatus": "received", "Body": text, "NumSegments": str(parts_of(text))}
        return signing.by_twilio(self.hook_url, self._fields(message) | told | {"ToState": ""})
