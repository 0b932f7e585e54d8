"""Reads facts from Netgsm's webhooks and lists, which have different words for the same facts."""

import re
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any

import phonenumbers
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from providers import carrier_api
from providers.carrier import SHORTENED
from providers.facts import DeliveryStatus, Fact, OtherFact, SmsFact, SmsStatusFact
from providers.fields import Identifier, Party, Text

TURKEY = timezone(timedelta(hours=3))

_NEVER_LEFT = {
    "3": "INVALID_NUMBER",
    "4": "NOT_SENT_TO_OPERATOR",
    "8": "OPERATOR_REJECTED",
    "11": "OPERATOR_ERROR",
    "12": "SEND_ERROR",
    "13": "DUPLICATE",
    "14": "INSUFFICIENT_CREDIT",
    "15": "BLACKLISTED",
    "16": "IYS_REJECTED",
    "17": "IYS_ERROR",
    "18": "MESSAGE_NOT_CREATED",
    "19": "INVALID_NUMBER_FORMAT",
    "20": "NTS_NOT_APPROVED",
    "22": "NO_INTERNATIONAL_PERMISSION",
}
"""The reasons why a message was never sent, by a webhook's `status`."""
_NEVER_ARRIVED = {
    "111": "TIMEOUT",
    "112": "SMS_DISABLED_ON_DEVICE",
    "113": "DEVICE_NOT_SUPPORTED",
    "114": "ROUTING_FAILED",
    "115": "OPERATOR_TIMEOUT",
    "116": "UNKNOWN_SUBSCRIBER",
    "117": "ILLEGAL_SUBSCRIBER",
    "119": "SYSTEM_ERROR",
}
"""The reasons why it never arrived, by a webhook's `errorCode`, which counts only with status 2."""


def in_e164(party: str) -> str:
    """Add the country code that Netgsm leaves off a Turkish number, and change nothing else."""
    national = re.fullmatch(r"(?:\+?90|0)?([2-58][0-9]{9})", party)
    return f"+90{national[1]}" if national else party


def turkish_mobile(digits: str) -> str | None:
    """Return these ten digits as a Turkish mobile number, if they can be one."""
    is_mobile = re.match("5[0345]", digits) or (digits[0] == "5" and _is_valid(f"+90{digits}"))
    return f"+90{digits}" if is_mobile else None


def _is_valid(number: str) -> bool:
    try:
        return phonenumbers.is_valid_number(phonenumbers.parse(number))
    except phonenumbers.NumberParseException:
        return False


def _moment(value: object) -> datetime | None:
    """Parse a time, or return None for nonsense, which must not get a message refused."""
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=TURKEY)
    return moment if 2000 <= moment.year < 3000 else None


_Moment = Annotated[datetime | None, BeforeValidator(_moment)]


class Report(BaseModel):
    job: Identifier = Field(alias="jobId")
    status: Text = ""
    reason: Text = Field(alias="failReason", default="")
    reference: Party = Field(alias="referenceId", default="")

    def fact(self) -> SmsStatusFact | None:
        """Return the report's fact, or None while the message is under way."""
        status: DeliveryStatus = "delivered"
        if (self.status, self.reason) == ("NOT_DELIVERED", "REPORT_NOT_FORWARDED"):
            status = "sent"  # Only the report was lost. The message may well have arrived.
        elif self.status == "NOT_DELIVERED":
            status = "failed" if self.reason in _NEVER_LEFT.values() else "undelivered"
        elif self.status != "DELIVERED":
            return None
        return SmsStatusFact(
            # Each of our jobs has one recipient. An id is kept for ever, so it names nobody.
            key=f"{self.job}:{status}",
            message_id=self.job,
            status=status,
            reference=self.reference or None,
            detail=None if status == "delivered" else carrier_api.detail(self.reason or "UNKNOWN"),
            lacks_credit=self.reason == "INSUFFICIENT_CREDIT",
        )


class _Receipt(BaseModel):
    jobid: Identifier
    status: Identifier
    error_code: Text = Field(alias="errorCode", default="")
    reference: Party = Field(alias="referansID", default="")

    def fact(self) -> Fact:
        reasons = _NEVER_LEFT | {"2": _NEVER_ARRIVED.get(self.error_code, "UNKNOWN")}
        statuses = {"1": "DELIVERED"} | dict.fromkeys(reasons, "NOT_DELIVERED")
        report = Report(
            jobId=self.jobid,
            status=statuses.get(self.status, ""),
            failReason=reasons.get(self.status, ""),
            referenceId=self.reference,
        )
        # A status that is new to us moves no money. Polling will ask what it means.
        key = f"{self.jobid}:{self.status}"
        return report.fact() or OtherFact(key=key, provider_type=f"status {self.status}")


class _Receipts(BaseModel):
    numbers: Annotated[list[Any], Field(min_length=1)]

    def facts(self) -> list[Fact]:
        """Return the facts of the readable receipts.

        A batch is never retried, so one invalid receipt must not cost the others.
        """
        facts, errors = [], []
        for entry in self.numbers:
            try:
                facts.append(_Receipt.model_validate(entry).fact())
            except ValidationError as error:
                errors.append(error)
        if not facts:
            raise errors[0]
        return facts


class Listed(BaseModel):
    """An inbound message. Any of its fields may be null."""

    id: Party = ""
    sender: Party = ""
    text: Text = ""
    at: _Moment = Field(alias="receivedAt", default=None)

    def fact(self, recipient: str) -> SmsFact:
        key = self.id or carrier_api.derive_key(self.sender[-10:], str(self.at), self.text)
        return SmsFact(
            key=key,
            message_id=key,
            sender=self.sender_as_known(),
            recipient=in_e164(recipient),
            text=self.text,
            happened_at=self.at,
        )

    def sender_as_known(self) -> str:
        """Return the sender in E.164, unless its ten digits are also a whole foreign number."""
        is_national = re.fullmatch("[0-9]{10}", self.sender)
        if is_national and not turkish_mobile(self.sender) and _is_valid(f"+{self.sender}"):
            return SHORTENED + self.sender
        return in_e164(self.sender)


class _Inbound(Listed):
    id: Party = Field(alias="messageId")
    sender: Party = Field(alias="sourceNumber", default="")
    text: Text = Field(alias="content", default="")
    at: _Moment = Field(alias="messageDateTime", default=None)
    to: Party = Field(alias="subscriberNumber", default="")

    def sender_as_known(self) -> str:
        """Mark the sender as shortened: a webhook has the last ten digits of any country's."""
        is_shortened = re.fullmatch("[0-9]{10}", self.sender)
        return SHORTENED + self.sender if is_shortened else in_e164(self.sender)


def webhook_facts(document: object, subscriber: str) -> list[Fact]:
    """Return the facts of a webhook, which has either receipts or one inbound message."""
    if isinstance(document, dict) and "numbers" in document:
        return _Receipts.model_validate(document).facts()
    inbound = _Inbound.model_validate(document)
    return [inbound.fact(inbound.to or subscriber)]
