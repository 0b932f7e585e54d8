"""SMSAPI's API."""

import re
import uuid
from datetime import UTC, datetime, timedelta
from typing import ClassVar
from urllib.parse import parse_qsl, urlencode

from tests.support.carriers.base import (
    Received,
    Sent,
    UnsignedCarrier,
    parts_of,
)


def _smsapi_error(code, message):
    return 200, {"error": code, "message": message}


class SmsapiCarrier(UnsignedCarrier):
    provider = "smsapi"
    OURS, THEIRS, PREFIX = "+48500900100", "+48500900300", "+48"
    TOKEN = "sample-smsapi-token"
    REFUSALS: ClassVar = {
        "reject": _smsapi_error(14, "Wrong sender name"),
        "bad_number": _smsapi_error(13, "No correct phone numbers"),
        "opted_out": _smsapi_error(59, "Number is on the opt-out list"),
        "too_many_to_one": _smsapi_error(52, "Too many attempts to one number"),
        "busy": _smsapi_error(203, "Too many requests"),
        "credit": _smsapi_error(103, "Insufficient credits"),
        "credentials": _smsapi_error(101, "Authorization failed"),
        "error": _smsapi_error(201, "Internal error"),
        "system_error": _smsapi_error(666, "Internal system error"),
        "reference_error": _smsapi_error(8, "Error in request"),
    }
    CODES: ClassVar = {"expired": 402, "sent": 403, "delivered": 404, "undelivered": 405} | {
        "failed": 406,
        "rejected": 407,
        "unknown": 408,
        "accepted": 410,
    }

    def __init__(self):
        super().__init__()
        self._indexes = {}

    @property
    def settings(self):
        return {"token": self.TOKEN, "base_url": self.url}

    def answer(self, request, body):
        is_form = request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(body.decode())) if is_form else {}
        if (request.path, form.get("format")) != ("/sms.do", "json"):
            return 404, {}
        if request.headers["Authorization"] != f"Bearer {self.TOKEN}":
            return self.REFUSALS["credentials"]
        if "status" not in form:
            return self._send(form)
        if self.query_answers:
            return self.query_answers.pop(0)
        found = self.find(form["status"])
        return self._listed(found) if found else _smsapi_error(301, "No such message")

    def _send(self, form):
        self.sends += 1
        idx, text, sender = form.get("idx", ""), form.get("message"), form.get("from", "")
        if not re.fullmatch("[A-Za-z0-9]{0,255}", idx):
            return _smsapi_error(76, "Invalid characters in request parameters")
        if form.get("check_idx") == "1" and idx in [
            self._indexes[earlier.message_id] for earlier in self.sent
        ]:
            return _smsapi_error(53, "Not unique idx")
        if not re.fullmatch("[0-9]{9,15}", form.get("to", "")):
            return self.REFUSALS["bad_number"]
        if not re.fullmatch("[A-Za-z0-9 .-]{1,11}", sender):
            return self.REFUSALS["reject"]
        if not text or parts_of(text) > int(form.get("max_parts", 1)):
            return _smsapi_error(12, "Too many parts")
        text = text if form.get("encoding") == "utf-8" else text.encode().decode("latin-1")
        sender = f"+{sender}" if sender.isdigit() else sender
        # Tests find a message by our id of it.
        reference, message_id = idx.replace("sms", "sms_", 1), uuid.uuid4().hex[:24].upper()
        sent = Sent(reference, sender, f"+{form['to']}", text, message_id, form.get("notify_url"))
        self._indexes[message_id] = idx
        return self.take(sent, self._listed(sent))

    def _listed(self, sent):
        status = "QUEUE" if sent.status == "queued" else sent.status.upper()
        listed = {"id": sent.message_id, "points": 0.17, "number": sent.to[1:], "status": status}
        return 200, {"count": 1, "list": [listed]}

    def receipts(self, fates):
        rows = []
        for sent, fate in fates:
            sent.status = fate
            about = {"MsgId": sent.message_id, "idx": self._indexes[sent.message_id]}
            told = {"status": str(self.CODES[sent.status]), "status_name": sent.status.upper()}
            rows.append(about | told | {"to": sent.to[1:], "username": "shop"})
        lists = {name: ",".join(row[name] for row in rows) for name in rows[0]}
        return self.request_to(sent.callback, method="GET", params=urlencode(lists, safe=","))

    def inbound(self, sender, to, text):
        # A second apart, since nothing else tells two of the same text apart.
        at = datetime.now(UTC) + timedelta(seconds=len(self.received))
        self.received.append(Received(sender, to, text, None, at))
        form = {"sms_from": sender[1:], "sms_to": to[1:], "sms_text": text, "username": "shop"}
        data = urlencode(form | {"sms_date": int(at.timestamp()), "MsgId": "ANSWERED"}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.request_to(self.hook_url, headers=headers, data=data)
