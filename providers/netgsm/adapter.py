"""Implements Netgsm's API v3, for SMS in Turkey. It signs nothing, and retries no webhook."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, ClassVar
from urllib.parse import urlencode

from pydantic import AfterValidator, BaseModel, Field, SecretStr

from providers import carrier_api, segments
from providers.adapter import Call, CallFailed, HookRequest, NotReached, Reply, parsed
from providers.carrier import Accepted, Busy, IsKnown, OutgoingSms, SendResult
from providers.carrier_api import Meaning
from providers.facts import Fact, SmsFact, SmsStatusFact
from providers.fields import Identifier, Origin, Secret, Text, read_json
from providers.hook_token import TokenCarrier
from providers.netgsm import facts, length
from providers.netgsm.facts import TURKEY, Listed, Report, in_e164
from providers.netgsm.guide import GUIDE

SANDBOX_URL = "https://ext-sandbox.netgsm.com.tr"
INBOX_PAGE = 500
REPORTS_REACH = timedelta(days=27)
INBOX_REACH = timedelta(days=57)
MINUTE = timedelta(minutes=1)

_ERRORS: dict[str, Meaning] = {
    "INSUFFICIENT_CREDIT": "credit",
    "INVALID_RECIPIENT": "bad_number",
    "too_many_failed_attempts": "credentials",
}
_JSON = {"Content-Type": "application/json", "Accept": "application/json"}

_sessions: dict[tuple[str, str, SecretStr], str] = {}
"""Cached access tokens. Logins are limited, and each process may keep its own token for a day."""


class _Session(BaseModel):
    access_token: Annotated[str, Field(pattern=r"^[!-~]+$")]


class _Job(BaseModel):
    id: Identifier = Field(alias="jobId")


class _Rejection(BaseModel):
    reason: Text = ""


class _Error(BaseModel):
    code: Text = ""
    message: Text = ""
    error_description: Text = ""
    rejected: list[_Rejection] | None = Field(alias="rejectedItems", default=None)


class _Reports(BaseModel):
    reports: list[Report]


class _Inbox(BaseModel):
    messages: list[Listed]
    truncated: bool = False


class _Senders(BaseModel):
    senders: list[object]


class _NoSession(NotReached):
    """The login failed, so the request that needed it was never made."""

    def __init__(self, why: str, reply: Reply) -> None:
        super().__init__(f"the login failed: {why}")
        self.reply = reply


def _span(start: datetime, stop: datetime) -> dict[str, str]:
    """Return a query's time range. Without one, Netgsm looks only at this month."""
    ends = {"startAt": start, "stopAt": stop}
    return {
        name: moment.astimezone(TURKEY).isoformat(timespec="seconds")
        for name, moment in ends.items()
    }


def _subscriber_number(typed: str) -> str:
    """Return the ten digits of a subscriber number, however it was written."""
    number = in_e164(re.sub(r"[\s()-]", "", typed))
    return number.removeprefix("+90") if number.startswith("+90") else typed


class Netgsm(TokenCarrier):
    name = "netgsm"
    guide = GUIDE
    max_segments = length.MAX_SEGMENTS
    # It allows 60 queries in a minute, and one about any one job.
    first_query_after = timedelta(seconds=70)
    query_gap = timedelta(seconds=2)
    queried_at_once = 50
    lists_received = True
    listed_ids_may_differ = True
    shortens_senders = True
    checks_credentials = True
    test_shop_defaults: ClassVar = {"base_url": SANDBOX_URL}

    username: Annotated[Identifier, AfterValidator(_subscriber_number)]
    password: Secret
    base_url: Origin = "https://ext-api.netgsm.com.tr"

    @property
    def sends_real_sms(self) -> bool:
        return self.base_url != SANDBOX_URL

    @property
    def registers_hook(self) -> bool:
        """Return True except for Netgsm's sandbox, which has no webhooks."""
        return self.base_url != SANDBOX_URL

    def read(self, request: HookRequest) -> list[Fact]:
        return facts.webhook_facts(read_json(request.body), self.username)

    def measure(self, text: str) -> segments.Size:
        return length.measure(text, under_a_name=False)

    def measure_from(self, sender: str, text: str) -> segments.Size:
        return length.measure(text, under_a_name=not re.fullmatch(r"\+?[0-9]+", sender))

    def send(self, sms: OutgoingSms, call: Call) -> SendResult:
        recipient = sms.recipient.replace("+90", "90").replace("+", "-")
        message = {
            "sender": sms.sender.removeprefix("+90"),
            "messages": [{"text": sms.text, "recipient": recipient}],
            "encoding": length.encoding(sms.text).name,
            "referenceId": sms.reference,
        }
        try:
            reply = self._request(call, "POST", "send", message)
        except _NoSession as error:
            if error.reply.status in (401, 403, 429):
                return self._refusal(error.reply)
            if error.reply.retry_after:
                return Busy(error.reply.retry_after)
            raise
        job = carrier_api.success(reply, _Job)
        return Accepted(job.id) if job else self._refusal(reply)

    def _refusal(self, reply: Reply) -> SendResult:
        code, words = self._error(reply)
        is_suspended = code == "RATE_LIMITED" and reply.retry_after is None
        meaning = "credentials" if is_suspended else _ERRORS.get(code)
        return carrier_api.refusal(reply, meaning, code, words, self.password)

    def _error(self, reply: Reply) -> tuple[str, str]:
        error = parsed(reply, _Error) or _Error()
        if error.rejected:
            return error.rejected[0].reason, ""
        return error.code, error.message or error.error_description

    def _why(self, reply: Reply) -> str:
        return carrier_api.explained(reply, *self._error(reply), self.password)

    def check_credentials(self, live: bool, call: Call) -> None:
        """Log in anew, since a session may outlive its password, and list the sender names."""
        _sessions.pop(self._account, None)
        reply = self._request(call, "GET", "senders")
        if not carrier_api.success(reply, _Senders):
            raise CallFailed(self._why(reply))

    def query_status(self, message_id: str, call: Call) -> SmsStatusFact | None:
        return next(iter(self.query_statuses([message_id], call)), None)

    def query_statuses(self, message_ids: Sequence[str], call: Call) -> list[SmsStatusFact]:
        now = datetime.now(UTC)
        query = {"jobIds": ",".join(message_ids)} | _span(now - REPORTS_REACH, now + MINUTE)
        reply = self._request(call, "GET", f"report?{urlencode(query)}")
        return [
            fact
            for report in carrier_api.answer(reply, _Reports).reports
            if (fact := report.fact())
        ]

    def list_received(
        self,
        number: str,
        since: datetime,
        call: Call,
        is_known: IsKnown | None = None,
        until: datetime | None = None,
    ) -> Iterator[SmsFact]:
        # An account has one inbox, which names no recipient: it is the subscriber number's.
        if number != in_e164(self.username):
            return
        now = datetime.now(UTC)
        since = max(since, now - INBOX_REACH)
        spans = [(since, max(since, until) if until else now + MINUTE)]
        # There are no pages. A span that holds too much is halved, and the older half comes first.
        for _ in range(4 * carrier_api.MAX_LISTED // INBOX_PAGE):
            start, stop = spans.pop()
            reply = self._request(call, "GET", f"inbox?{urlencode(_span(start, stop))}")
            if reply.status == 403:
                raise CallFailed(
                    "incoming SMS are not switched on for this Netgsm account or its API user "
                    f"({self._why(reply)})"
                )
            inbox = None if reply.is_cut else carrier_api.answer(reply, _Inbox)
            if (inbox is None or inbox.truncated) and stop - start > timedelta(seconds=1):
                middle = start + (stop - start) / 2
                spans += [(middle, stop), (start, middle)]
                continue
            listed = carrier_api.answer(reply, _Inbox).messages
            yield from (
                message.fact(number)
                for message in sorted(listed, key=lambda entry: entry.at or start)
            )
            if not spans:
                return
        raise carrier_api.TooManyListed

    def register_hook(self, hook_url: str, call: Call) -> None:
        hook = {"url": self.hook_address(hook_url)}
        for target in ("webhooks/report", "webhooks/inbox"):
            reply = self._request(call, "POST", target, hook)
            if reply.status == 409:  # An account has one of each, and it cannot be changed.
                self._request(call, "DELETE", target)
                reply = self._request(call, "POST", target, hook)
            if not 200 <= reply.status < 300:
                raise CallFailed(self._why(self.without_token(reply)))

    def _request(self, call: Call, method: str, target: str, document: object = None) -> Reply:
        """Call the API, and log in first if there is no session or it has expired.

        The retry is safe: Netgsm checks the session first, so a request that got a 401 did nothing.
        """
        body = json.dumps(document).encode() if document else b""

        def ask(token: str) -> Reply:
            headers = _JSON | {"Authorization": f"Bearer {token}"}
            return call(method, f"{self.base_url}/sms/v3/{target}", headers, body)

        account = self._account
        if (token := _sessions.get(account)) and (reply := ask(token)).status != 401:
            return reply
        _sessions.pop(account, None)
        token = _sessions[account] = self._log_in(call)
        return ask(token)

    @property
    def _account(self) -> tuple[str, str, SecretStr]:
        return self.base_url, self.username, self.password

    def _log_in(self, call: Call) -> str:
        password = self.password.get_secret_value()
        login = json.dumps({"username": self.username, "password": password, "scope": "sms"})
        try:
            reply = call("POST", f"{self.base_url}/auth/v3/token", _JSON, login.encode())
        except CallFailed as error:
            raise NotReached(str(error)) from None
        if session := carrier_api.success(reply, _Session):
            return session.access_token
        raise _NoSession(self._why(reply), reply)
