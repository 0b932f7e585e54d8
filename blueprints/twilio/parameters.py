"""Reads the parameters of Twilio's send and list, and refuses those that we cannot honour."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field
from werkzeug.datastructures import MultiDict

from blueprints.twilio.errors import UNSUPPORTED, TwilioError
from providers.fields import Identifier, Moment, Url
from services.common import private_addresses
from services.common.validation import validated
from services.sms.sms_queue import SendOptions

MAX_BODY = 1600

_UNSUPPORTED = (
    *("MediaUrl", "ContentSid", "ContentVariables", "SendAt", "ScheduleType"),
    *("MessagingServiceSid", "ApplicationSid", "PersistentAction", "FallbackFrom"),
)
_UNSUPPORTED_VALUES = {
    "AddressRetention": "obfuscate",
    **dict.fromkeys(("ShortenUrls", "SendAsMms", "SmartEncoded", "ProvideFeedback"), "true"),
}
_REQUIRED = {"To": 21604, "From": 21603, "Body": 21602}


class NewMessage(BaseModel):
    to: Identifier = Field(alias="To")
    sender: Identifier = Field(alias="From")
    body: str = Field(alias="Body")
    callback_url: Annotated[Url, Field(max_length=2000)] | None = Field(
        default=None, alias="StatusCallback"
    )
    valid_seconds: int | None = Field(default=None, alias="ValidityPeriod", ge=1, le=36_000)
    retention: str = Field(default="", alias="ContentRetention")
    intent: str = Field(default="", alias="MessageIntent")

    @property
    def options(self) -> SendOptions:
        is_secret = self.retention.lower() == "discard" or self.intent.lower() == "otp"
        return SendOptions(is_secret, self.valid_seconds, self.callback_url)


def new_message(form: MultiDict[str, str]) -> NewMessage:
    """Read the form of a send. An empty parameter counts as missing, and others are ignored."""
    given = {name: value for name, value in form.items() if value.strip()}
    refused = [name for name in _UNSUPPORTED if name in given] + [
        f"{name}={value}"
        for name, value in _UNSUPPORTED_VALUES.items()
        if given.get(name, "").lower() == value
    ]
    if refused:
        raise TwilioError(UNSUPPORTED, f"Not supported: {', '.join(refused)}. Nothing was sent.")
    for name, code in _REQUIRED.items():
        if name not in given:
            raise TwilioError(code, f"{name}: is required, in a form-encoded body")
        if len(form.getlist(name)) > 1:
            raise TwilioError(UNSUPPORTED, f"{name}: is given more than once")
    channel, has_channel, _ = given["To"].partition(":")
    if has_channel and channel.isalpha():
        raise TwilioError(21211, f"To: the channel {channel[:20]} is not supported, only SMS")
    if len(given["Body"]) > MAX_BODY:
        raise TwilioError(21617, f"Body: is longer than {MAX_BODY} characters")
    message = validated(NewMessage, given)
    if message.callback_url:
        private_addresses.refuse_if_plainly_private(message.callback_url, "StatusCallback")
        message.callback_url = given["StatusCallback"].strip()  # Its signature covers its spelling.
    return message


def _span(text: str) -> tuple[datetime, timedelta]:
    """Return when a day or a second begins, and its length. Without an offset it is in UTC."""
    try:
        start = datetime.fromisoformat(text)
    except ValueError:
        start = None
    if start is None or not 1 < start.year < 9999:
        raise ValueError("must be a date such as 2026-01-05, or 2026-01-05T10:00:00Z")
    return start, timedelta(days=1) if len(text) <= len("2026-01-05") else timedelta(seconds=1)


Span = Annotated[tuple[Moment, timedelta], BeforeValidator(_span)]


class Listing(BaseModel):
    to: Identifier | None = Field(default=None, alias="To")
    sender: Identifier | None = Field(default=None, alias="From")
    sent_on: Span | None = Field(default=None, alias="DateSent")
    sent_since: Span | None = Field(default=None, alias="DateSent>")
    sent_until: Span | None = Field(default=None, alias="DateSent<")
    size: int = Field(default=50, alias="PageSize", ge=1)
    page: int = Field(default=0, alias="Page", ge=0, le=10**9)
    token: Identifier | None = Field(default=None, alias="PageToken")

    def bounds(self) -> tuple[list[datetime], list[datetime]]:
        """Return the times from which, and those before which, a message must have been sent."""
        since = [self.sent_since[0]] if self.sent_since else []
        before = [self.sent_until[0] + self.sent_until[1]] if self.sent_until else []
        if self.sent_on:  # The libraries write a day as its midnight.
            day = datetime.combine(self.sent_on[0].astimezone(UTC), time.min, UTC)
            return [*since, day], [*before, day + timedelta(days=1)]
        return since, before
