"""Calls HubSpot's CRM API. Every write is an upsert on a unique property, so it is idempotent."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from providers.adapter import Call, CallFailed, CallRefused, Reply
from providers.fields import Name, Origin, Secret, storable

Kind = Literal["contacts", "deals", "tickets"]
Stage = Literal["open", "won", "lost", "closed"]

SCOPES = (
    "crm.objects.contacts.write",
    "crm.schemas.contacts.write",
    "crm.objects.deals.write",
    "crm.schemas.deals.write",
    "crm.objects.tickets.write",
    "crm.schemas.tickets.write",
)
# The unique property by which we find our record again: its name, label and group.
KEYS: dict[Kind, tuple[str, str, str]] = {
    "contacts": ("shop_contact", "Shop contact", "contactinformation"),
    "deals": ("shop_order_id", "Shop order id", "dealinformation"),
    "tickets": ("shop_thread_id", "Shop thread id", "ticketinformation"),
}
BURST_PAUSE_SECONDS = 10
DAILY_PAUSE_SECONDS = 1800
BAD_TOKEN_PAUSE_SECONDS = 60
BUSY_PAUSE_SECONDS = 3
"""A lock (423) lasts two seconds, and HubSpot asks for a few after a 502, 503 or 504."""

_HOLDER = re.compile(r"Existing ID: (?P<of_email>[0-9]+)|(?P<of_value>[0-9]+) already has that")


class HubSpotSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    token: Secret
    deal_pipeline: Name | None = None
    ticket_pipeline: Name | None = None
    version: Annotated[str, Field(pattern=r"^20[0-9]{2}-[0-9]{2}$")] = "2026-09"
    base_url: Origin = "https://api.hubapi.com"

    @property
    def url(self) -> str:
        return self.base_url


@dataclass(frozen=True)
class Deal:
    order_id: str
    name: str
    description: str
    amount: Decimal
    currency: str
    stage: Stage
    placed_at: datetime


@dataclass(frozen=True)
class Ticket:
    thread_id: str
    subject: str
    transcript: str
    stage: Stage


class _Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class _ErrorBody(_Answer):
    message: str = ""
    policy_name: str = ""
    context: dict[str, Any] | None = None
    errors: list["_ErrorBody"] | None = None

    def walk(self) -> Iterator["_ErrorBody"]:
        yield self
        for error in self.errors or ():
            yield from error.walk()


class _Record(_Answer):
    id: Annotated[str, Field(pattern="^[0-9]+$")]


class _Batch(_Answer):
    results: Annotated[list[_Record], Field(min_length=1)]


class _Property(_Answer):
    has_unique_value: bool = False


class _StageFacts(_Answer):
    probability: float | None = None
    ticket_state: str = "OPEN"

    @property
    def meaning(self) -> Stage:
        if self.probability in (0, 1):
            return "won" if self.probability else "lost"
        return "closed" if self.ticket_state == "CLOSED" else "open"


class _Stage(_Answer):
    id: str
    display_order: int
    metadata: _StageFacts


class _Pipeline(_Answer):
    id: str
    label: str
    display_order: int
    stages: list[_Stage]


class _Pipelines(_Answer):
    results: list[_Pipeline]


Answer = TypeVar("Answer", bound=_Answer)


@dataclass
class Account:
    """A client for one HubSpot account. Each method raises CallFailed."""

    settings: HubSpotSettings
    call: Call
    layout: dict[str, dict[str, str]]
    """The ids of each prepared kind's pipeline and stages. The caller keeps it between writes."""

    def write(
        self,
        contact: str,
        deal: Deal | None,
        ticket: Ticket | None,
        former_contacts: Sequence[str] = (),
    ) -> None:
        """Upsert a contact with its deal and ticket, and unlink those from former contacts."""
        written: dict[Kind, str] = {"contacts": self._write_contact(contact)}
        if deal:
            self._associate("deals", self._write_deal(deal), written)
        if ticket:
            self._associate("tickets", self._write_ticket(ticket), written)
        for former in former_contacts:
            self._dissociate(former, written)

    def prepare(self, kind: Kind) -> dict[str, str]:
        """Make the kind's unique property if it is missing, and find its stages."""
        if kind not in self.layout:
            self._make_key(kind)
            self.layout[kind] = {} if kind == "contacts" else self._find_stages(kind)
        return self.layout[kind]

    def _write_contact(self, contact: str) -> str:
        field = "email" if "@" in contact else "phone" if contact.startswith("+") else "lastname"
        try:
            return self._upsert("contacts", contact, {field: contact})
        except CallRefused as refusal:
            if (holder := _HOLDER.search(str(refusal))) is None:
                raise
        if known := holder["of_email"]:
            # The account knew this person before we did. Our key goes onto their record.
            key = {"properties": {KEYS["contacts"][0]: contact}}
            return self._ask(_Record, "PATCH", "objects", f"contacts/{known}", key).id
        return holder["of_value"]

    def _write_deal(self, deal: Deal) -> str:
        layout = self.prepare("deals")
        properties = {
            "dealname": deal.name,
            "description": deal.description,
            "amount": f"{deal.amount:f}",
            "deal_currency_code": deal.currency,
            "closedate": str(int(deal.placed_at.timestamp() * 1000)),
            "pipeline": layout["pipeline"],
            "dealstage": layout[deal.stage],
        }
        return self._upsert("deals", deal.order_id, properties)

    def _write_ticket(self, ticket: Ticket) -> str:
        layout = self.prepare("tickets")
        properties = {
            "subject": ticket.subject,
            "content": ticket.transcript,
            "hs_pipeline": layout["pipeline"],
            "hs_pipeline_stage": layout[ticket.stage],
        }
        return self._upsert("tickets", ticket.thread_id, properties)

    def _upsert(self, kind: Kind, key: str, properties: Mapping[str, str]) -> str:
        self.prepare(kind)
        batch = {"inputs": [{"idProperty": KEYS[kind][0], "id": key, "properties": properties}]}
        try:
            return self._ask(_Batch, "POST", "objects", f"{kind}/batch/upsert", batch).results[0].id
        except CallRefused as refusal:
            if refusal.status in (207, 400) and not _HOLDER.search(str(refusal)):
                del self.layout[kind]  # Someone may have deleted the property, or a stage.
            raise

    def _associate(self, kind: Kind, record_id: str, written: dict[Kind, str]) -> None:
        for other, other_id in written.items():
            path = f"{kind}/{record_id}/associations/default/{other}/{other_id}"
            self._ask(_Answer, "PUT", "objects", path)
        written[kind] = record_id

    def _dissociate(self, contact: str, written: dict[Kind, str]) -> None:
        """Take the records off a contact. An update finds it, which needs no scope for reading."""
        key = KEYS["contacts"][0]
        path = f"contacts/{quote(contact, safe='')}?idProperty={key}"
        try:
            former = self._ask(_Record, "PATCH", "objects", path, {"properties": {key: contact}}).id
        except CallRefused as refusal:
            if refusal.status != 404:
                raise
            return
        for kind, record_id in written.items():
            if kind != "contacts" and former != written["contacts"]:
                link = f"{kind}/{record_id}/associations/contacts/{former}"
                self._ask(_Answer, "DELETE", "objects", link)

    def _make_key(self, kind: Kind) -> None:
        name, label, group = KEYS[kind]
        try:
            found = self._ask(_Property, "GET", "properties", f"{kind}/{name}")
        except CallRefused as refusal:
            if refusal.status != 404:
                raise
            wanted = {"name": name, "label": label, "groupName": group, "hasUniqueValue": True}
            text = {"type": "string", "fieldType": "text"}
            found = self._ask(_Property, "POST", "properties", kind, wanted | text)
        if not found.has_unique_value:
            raise CallRefused(
                f"the property {name} of {kind} does not require unique values; "
                "delete it in HubSpot, and it is made anew",
                needs_a_person=True,
            )

    def _find_stages(self, kind: Kind) -> dict[str, str]:
        is_deal = kind == "deals"
        named = self.settings.deal_pipeline if is_deal else self.settings.ticket_pipeline
        listed = self._ask(_Pipelines, "GET", "pipelines", kind).results
        fitting = [pipeline for pipeline in listed if named in (None, pipeline.id, pipeline.label)]
        if not fitting:
            raise CallRefused(f"HubSpot has no pipeline {named} for {kind}", needs_a_person=True)
        pipeline = min(fitting, key=lambda candidate: candidate.display_order)
        layout = {"pipeline": pipeline.id}
        for stage in sorted(pipeline.stages, key=lambda stage: stage.display_order):
            layout.setdefault(stage.metadata.meaning, stage.id)
        for needed in ("open", "won", "lost") if is_deal else ("open", "closed"):
            if needed not in layout:
                why = f"the pipeline {storable(pipeline.label)} has no stage for {needed} {kind}"
                raise CallRefused(why, needs_a_person=True)
        return layout

    def _ask(
        self, shape: type[Answer], method: str, api: str, path: str, document: object = None
    ) -> Answer:
        token = self.settings.token.get_secret_value()
        reply = self.call(
            method,
            f"{self.settings.base_url}/crm/{api}/{self.settings.version}/{path}",
            {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            b"" if document is None else json.dumps(document).encode(),
        )
        problem = _ErrorBody()
        with contextlib.suppress(ValidationError):
            problem = _ErrorBody.model_validate_json(reply.body.replace(token.encode(), b"***"))
        doing = f"{api} of {path.partition('/')[0]}".removeprefix("objects of ")
        # A 207 lists what failed under `errors`.
        if not 200 <= reply.status < 300 or problem.errors:
            raise _refusal(reply, problem, doing)
        try:
            return shape.model_validate_json(b"{}" if reply.status == 204 else reply.body)
        except ValidationError:
            raise CallFailed(f"HubSpot's answer about {doing} could not be read") from None


def _refusal(reply: Reply, problem: _ErrorBody, doing: str) -> CallRefused:
    status, pause = reply.status, reply.retry_after
    said = " ".join(dict.fromkeys(error.message for error in problem.walk() if error.message))
    if status == 401:
        why, pause = "HubSpot does not accept the token", BAD_TOKEN_PAUSE_SECONDS
    elif status == 403 and (scopes := _missing_scopes(problem)):
        why, said = f"the token lacks a scope for {doing}", " or ".join(scopes)
    elif status == 429:
        usual = DAILY_PAUSE_SECONDS if problem.policy_name == "DAILY" else BURST_PAUSE_SECONDS
        why, pause = "HubSpot's rate limit is reached", pause or usual
    else:
        why = f"HubSpot answered with status {status} for {doing}"
        if status in (423, 502, 503, 504):
            pause = pause or BUSY_PAUSE_SECONDS
    return CallRefused(
        f"{why}: {storable(said)[:400]}" if said else why,
        status=status,
        pause=pause,
        needs_a_person=status in (401, 403),
    )


def _missing_scopes(problem: _ErrorBody) -> list[str]:
    """Return the scopes of which the token needs any one.

    HubSpot may list dozens, so only ours are named if they are among them.
    """
    named = [
        str(scope)
        for error in problem.walk()
        for name, scopes in (error.context or {}).items()
        if name.endswith("Scopes") and isinstance(scopes, list)
        for scope in scopes
    ]
    return [scope for scope in SCOPES if scope in named] or named
