"""Netgsm's API."""

import json
import re
import uuid
from datetime import datetime, timedelta, timezone
from typing import ClassVar
from urllib.parse import urlsplit

import smsutil

from tests.support.carriers.base import (
    Received,
    Sent,
    UnsignedCarrier,
    query_of,
)
from tests.support.shop import unique


def _netgsm_error(status, code, message, **more):
    return status, {"code": code, "message": message, "requestId": uuid.uuid4().hex, **more}


def _netgsm_rejection(reason):
    rejected = [{"index": 0, "recipient": "?", "reason": reason}]
    words = "all 1 messages rejected"
    return _netgsm_error(422, "NO_DELIVERABLE_MESSAGES", words, rejectedItems=rejected)


class NetgsmCarrier(UnsignedCarrier):
    """`login_answers` lists answers that replace the next ones to logins.

    With `only_sends`, the account has not had incoming SMS switched on.
    """

    provider = "netgsm"
    OURS, THEIRS, PREFIX = "+908500000000", "+905000000001", "+90"
    NAME = "ExampleShop"
    REPORTS = ("delivered", "undelivered", "failed")
    LARGEST_PAGE = 500
    TURKEY = timezone(timedelta(hours=3))
    INVALID = _netgsm_error(400, "INVALID_REQUEST", "1 field(s) rejected")
    REFUSALS: ClassVar = {
        "reject": _netgsm_error(422, "REJECTED_HEADER", "NOT_REGISTERED"),
        "bad_number": _netgsm_rejection("INVALID_RECIPIENT"),
        "busy": (429, {"message": "Too many requests"}),
        "limited": _netgsm_error(429, "RATE_LIMITED", "send rate limit exceeded"),
        "suspended": _netgsm_error(429, "RATE_LIMITED", "sending is suspended for this account"),
        "credit": _netgsm_error(422, "INSUFFICIENT_CREDIT", "no credit"),
        "credentials": _netgsm_error(403, "FORBIDDEN", "sub user may not use the sms api"),
        "error": _netgsm_error(500, "INTERNAL_ERROR", "internal error"),
    }
    # A webhook's `status` and `errorCode`, and a report's `status` and `failReason`.
    FATES: ClassVar = {
        "queued": (0, None, "PENDING", None),
        "delivered": (1, 0, "DELIVERED", None),
        "undelivered": (2, 111, "NOT_DELIVERED", "TIMEOUT"),
        "failed": (4, 0, "NOT_DELIVERED", "NOT_SENT_TO_OPERATOR"),
        "no_report": (21, 0, "NOT_DELIVERED", "REPORT_NOT_FORWARDED"),
        "no_credit": (14, 0, "NOT_DELIVERED", "INSUFFICIENT_CREDIT"),
    }

    def __init__(self):
        super().__init__()
        self.password, self.sessions, self.login_answers = f"sample-{unique()}", [], []
        self.webhooks, self.encodings, self.only_sends = {}, [], False

    @property
    def settings(self):
        return {"username": self.OURS[3:], "password": self.password, "base_url": self.url}

    @property
    def calls(self):
        return sum(path.startswith("/sms/") for path in self.paths)

    def answer(self, request, body):
        route = request.command, urlsplit(request.path).path
        is_json = request.headers["Content-Type"] == "application/json"
        document = json.loads(body) if body and is_json else {}
        if route == ("POST", "/auth/v3/token"):
            return self._log_in(document)
        if request.headers["Authorization"] not in [f"Bearer {token}" for token in self.sessions]:
            return _netgsm_error(401, "UNAUTHENTICATED", "invalid or expired token")
        match route:
            case "POST", "/sms/v3/send":
                return self._send(document)
            case "POST" | "DELETE", "/sms/v3/webhooks/report" | "/sms/v3/webhooks/inbox":
                return self._webhook(route[0], route[1].rpartition("/")[2], document)
            case "GET", "/sms/v3/senders":
                name = {"name": self.NAME, "type": "ALPHANUMERIC", "usable": True, "reason": None}
                return 200, {"count": 1, "senders": [name]}
            case "GET", "/sms/v3/inbox" if self.only_sends:
                return _netgsm_error(
                    403, "FORBIDDEN", "account is not activated for this operation"
                )
            case "GET", "/sms/v3/report" | "/sms/v3/inbox":
                scripted = self.query_answers and self.query_answers.pop(0)
                return scripted or self.look_up(route[1], query_of(request.path))
        return _netgsm_error(404, "NOT_FOUND", "no such endpoint")

    def _log_in(self, given):
        if self.login_answers:
            return self.login_answers.pop(0)
        if given != {"username": self.OURS[3:], "password": self.password, "scope": "sms"}:
            return 401, {"code": "invalid_credentials", "error_description": "It is incorrect."}
        self.sessions.append(token := unique())
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 86400}

    def _webhook(self, method, kind, given):
        if method == "DELETE":
            del self.webhooks[kind]
            return 204, {}
        if not re.match("https?://", given.get("url", "")):
            return self.INVALID
        if kind in self.webhooks:
            return _netgsm_error(409, "ALREADY_EXISTS", "a webhook is registered")
        self.webhooks[kind] = given["url"]
        return 201, given

    def _send(self, job):
        self.sends += 1
        encoding, reference = job.get("encoding", "DEFAULT"), job.get("referenceId", "")
        longest = {"DEFAULT": 917, "TURKISH": 888, "UNICODE": 396}.get(encoding)
        if not (longest and job.get("messages") and len(reference) <= 50):
            return self.INVALID
        if job.get("sender") not in (self.OURS[3:], self.NAME):
            return self.REFUSALS["reject"]
        [message] = job["messages"]
        text, to = message["text"], message["recipient"]
        if not re.fullmatch("90[0-9]{10}|-[0-9]{9,17}", to):
            return self.REFUSALS["bad_number"]
        if len(text) > longest:
            return _netgsm_rejection("MESSAGE_TOO_LONG")
        if encoding == "DEFAULT":
            text = text.translate(str.maketrans("çğıöşüÇĞİÖŞÜ", "cgiosuCGIOSU"))
        if encoding != "UNICODE":
            text = "".join(
                letter if letter in "çğışĞİŞ" or smsutil.is_valid_gsm(letter) else "?"
                for letter in text
            )
        self.encodings.append(encoding)
        sender = self.NAME if job["sender"] == self.NAME else self.OURS
        job_id = str(10**23 + uuid.uuid4().int % 10**23)
        sent = Sent(reference, sender, f"+{to.removeprefix('-')}", text, job_id)
        return self.take(sent, (202, {"jobId": job_id, "accepted": 1, "rejectedItems": []}))

    def look_up(self, path, query):
        start, stop = (datetime.fromisoformat(query[name]) for name in ("startAt", "stopAt"))
        reach = timedelta(days=28 if path.endswith("report") else 59)
        if not (start.tzinfo and stop.tzinfo and start <= stop <= start + reach):
            return self.INVALID
        if path.endswith("report"):
            jobs = [sent for sent in self.sent if sent.message_id in query["jobIds"].split(",")]
            return 200, {"count": len(jobs), "page": 0, "reports": [*map(self._report, jobs)]}
        found = [
            {"id": message.message_id, "sender": self._listed(message.sender), "text": message.text}
            | {"receivedAt": message.at.astimezone(self.TURKEY).isoformat(timespec="seconds")}
            for message in self.received
            if self.is_since(message, query["startAt"])
            and message.at.replace(microsecond=0) <= stop
        ]
        is_more = len(found) > self.LARGEST_PAGE
        return 200, {"messages": found[: self.LARGEST_PAGE], "truncated": is_more}

    def _listed(self, number):
        return number.removeprefix("+90").removeprefix("+")

    def _report(self, sent):
        status, reason = self.FATES[sent.status][2:]
        about = {"jobId": sent.message_id, "number": self._listed(sent.to)}
        return about | {"status": status, "failReason": reason, "referenceId": sent.reference}

    def _post(self, document):
        headers = {"Content-Type": "application/json", "X-Correlation-Id": str(uuid.uuid4())}
        return self.request_to(self.hook_url, headers=headers, data=json.dumps(document).encode())

    def receipts(self, fates):
        numbers = []
        for sent, fate in fates:
            sent.status = fate
            report, (status, error_code, *_) = self._report(sent), self.FATES[sent.status]
            about = {"jobid": sent.message_id, "number": report["number"], "msglen": 1}
            told = {"status": status, "errorCode": error_code, "referansID": sent.reference}
            numbers.append(about | told)
        return self._post({"numbers": numbers})

    def inbound(self, sender, to, text):
        self.received.append(received := Received(sender, to, text, str(uuid.uuid4().int % 10**12)))
        parties = {"sourceNumber": sender[-10:], "subscriberNumber": to[-10:]}
        at = f"{received.at.astimezone(self.TURKEY):%Y-%m-%d %H:%M:%S}"
        told = {"messageId": received.message_id, "messageDateTime": at, "content": text}
        return self._post(told | parties)
