"""Telnyx's messaging API."""

import json
import re
import uuid
from datetime import UTC, datetime
from typing import ClassVar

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


def _telnyx_error(status, code, title):
    return status, {"errors": [{"code": str(code), "title": title, "detail": f"{title}."}]}


class TelnyxCarrier(QueriedCarrier):
    provider = "telnyx"
    PROFILE = "40000000-0000-4000-8000-000000000001"
    AUTHORIZATION = f"Bearer {signing.TELNYX_API_KEY}"
    NOT_FOUND = _telnyx_error(404, 10005, "Resource not found")
    REFUSALS: ClassVar = {
        "reject": _telnyx_error(400, 40309, "Invalid destination region"),
        "bad_number": _telnyx_error(400, 40310, "Invalid 'to' address"),
        "opted_out": _telnyx_error(409, 40300, "Blocked due to STOP message"),
        "busy": _telnyx_error(429, 10011, "Too many requests"),
        "credit": _telnyx_error(402, 20100, "Insufficient funds"),
        "credentials": _telnyx_error(401, 10009, "Authentication failed"),
        "error": _telnyx_error(500, 10007, "Unexpected error"),
    }
    STATUSES: ClassVar = {"undelivered": "delivery_failed", "failed": "sending_failed"} | {
        "plainly_failed": "failed"
    }
    GSM_7 = re.compile(r"[\n\r -_a-~£¥€èéùìòØøÅåÆæßÉ¡ÄÖÑÜ§¿äöñüà]*")

    def __init__(self):
        super().__init__()
        self._by_key = {}

    @property
    def settings(self):
        public_key = signing.public_key_base64(signing.TELNYX_KEY)
        return {"api_key": signing.TELNYX_API_KEY, "public_key": public_key, "base_url": self.url}

    def create(self, path, headers, body):
        if path != "/v2/messages":
            return self.NOT_FOUND
        key = headers["Idempotency-Key"]
        if key is not None and not re.fullmatch("[A-Za-z0-9_:-]{1,255}", key):
            return _telnyx_error(400, 10015, "Bad Request")
        first_body, first = self._by_key.get(key, (None, None))
        if key and first in self.sent:
            if body != first_body:
                return _telnyx_error(422, 10027, "Unprocessable Entity")
            return 200, {"data": self._payload(first)}
        message = json.loads(body) if headers["Content-Type"] == "application/json" else {}
        if fault := self._fault(message):
            return fault
        text, callback = message["text"], message.get("webhook_url")
        text = smart_encoded(text) if message.get("encoding", "auto") == "auto" else text
        reference = query_of(callback or "").get("ref")
        sent = Sent(reference, message["from"], message["to"], text, str(uuid.uuid4()), callback)
        self._by_key[key] = body, sent
        return self.take(sent, (200, {"data": self._payload(sent)}))

    def _fault(self, message):
        if not all(message.get(name) for name in ("from", "to", "text")):
            return _telnyx_error(400, 10004, "Missing required parameter")
        if not E164.fullmatch(message["to"]):
            return self.REFUSALS["bad_number"]
        is_name = not message["from"].lstrip("+").isdigit()
        if is_name and message.get("messaging_profile_id") != self.PROFILE:
            return _telnyx_error(400, 40305, "Invalid 'from' address")
        if message.get("encoding") == "gsm7" and not self.GSM_7.fullmatch(message["text"]):
            return _telnyx_error(400, 10015, "Bad Request")
        if parts_of(message["text"]) > 10:
            return _telnyx_error(400, 40302, "Message too large")
        return None

    def look_up(self, path, query):
        if path == "/v2/balance":
            return 200, {"data": {"record_type": "balance", "balance": "9.50", "currency": "USD"}}
        if path == "/v2/detail_records":
            return self._records(query)
        found = self.find(path.removeprefix("/v2/messages/"))
        return (200, {"data": self._payload(found)}) if found else self.NOT_FOUND

    def _records(self, query):
        """They have no text."""
        wanted = (query.get("filter[record_type]"), query.get("filter[direction]"))
        if wanted != ("messaging", "inbound") or int(query["page[size]"]) > 50:
            return _telnyx_error(400, 10015, "Bad Request")
        since = query["filter[created_at][gte]"]
        found = [
            {
                "uuid": message.message_id,
                "direction": "inbound",
                "cli": message.sender,
                "cld": message.to,
            }
            for message in self.received[:: 1 if query.get("sort") == "created_at" else -1]
            if message.to == query["filter[cld]"]
            and self.is_since(message, since)
            and self.is_before(message, query.get("filter[created_at][lt]"))
        ]
        page, size = int(query["page[number]"]), min(int(query["page[size]"]), self.LARGEST_PAGE)
        meta = {"page_number": page, "page_size": size, "total_pages": -(-len(found) // size)}
        return 200, {"data": found[(page - 1) * size : page * size], "meta": meta}

    def _payload(self, message):
        is_inbound = isinstance(message, Received)
        status = "webhook_delivered" if is_inbound else message.status
        failed = status in self.STATUSES.values()
        return {
            "record_type": "message",
            "id": message.message_id,
            "direction": "inbound" if is_inbound else "outbound",
            "type": "SMS",
            "messaging_profile_id": self.PROFILE,
            "from": {"phone_number": message.sender},
            "to": [{"phone_number": message.to, "status": status}],
            "text": message.text,
            "parts": parts_of(message.text),
            "received_at": message.at.isoformat() if is_inbound else None,
            "webhook_url": self.hook_url if is_inbound else message.callback,
            "errors": [{"code": "40008", "title": "Undeliverable"}] if failed else [],
        }

    def event(self, event_type, message):
        about = {"id": str(uuid.uuid4()), "occurred_at": datetime.now(UTC).isoformat()}
        payload = self._payload(message)
        data = about | {"record_type": "event", "event_type": event_type, "payload": payload}
        return {"data": data, "meta": {"attempt": 1, "delivered_to": payload["webhook_url"]}}

    def receipt(self, sent, status):
        sent.status = self.STATUSES.get(status, status)
        event_type = "message.sent" if status == "sent" else "message.finalized"
        return self.to_callback(sent, signing.by_telnyx(self.event(event_type, sent)))

    def inbound(self, sender, to, text):
        self.received.append(message := Received(sender, to, text, str(uuid.uuid4())))
        return signing.by_telnyx(self.event("message.received", message))
