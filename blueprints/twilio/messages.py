"""Sends, fetches and lists a customer's SMS in Twilio's format."""

from datetime import UTC, datetime
from email.utils import format_datetime
from urllib.parse import urlencode

from flask import request

from blueprints.api.operations import event_id_of, idempotency_key
from blueprints.bodies import read_body
from blueprints.twilio import parameters
from blueprints.twilio.accounts import call
from blueprints.twilio.errors import TwilioError
from models import Customer, Message
from models.base import new_id
from providers.twilio import wire
from services.common import money
from services.common.refusals import Invalid, NotFound
from services.common.validation import validated
from services.events.outcome import Wallet
from services.sms import message_lookup, sms_queue
from services.sms.sms_quotes import Unreachable
from services.twilio_api import twilio_pages
from tenants.scope import current_tenant

MAX_PAGE_SIZE = 1000

_UNREACHABLE = {"opted_out": 21610, "no_price": 21408, "no_test_number": 21608}


@call("POST", "/Messages.json", status=201)
def send(customer: Customer) -> dict[str, object]:
    """Send an SMS. Twilio's libraries send no idempotency key, so each call is then a new one."""
    read_body(max_mib=1)
    new = parameters.new_message(request.form)
    key = idempotency_key() if "Idempotency-Key" in request.headers else new_id("twilio")
    try:
        message = sms_queue.accept(
            event_id_of(customer, key),
            Wallet(customer.id, customer.email),
            new.sender,
            new.to,
            new.body,
            "api",
            options=new.options,
        )
    except Unreachable as refusal:
        raise TwilioError(_UNREACHABLE.get(refusal.cause, 21211), f"To: {refusal.why}") from None
    return _resource(customer, message)


@call("GET", "/Messages/<sid>.json")
def fetch(customer: Customer, sid: str) -> dict[str, object]:
    message = message_lookup.find(wire.message_id(sid), customer_id=customer.id)
    if message is None:
        raise NotFound(f"The requested resource {request.path} was not found.")
    return _resource(customer, message)


@call("GET", "/Messages.json")
def list_page(customer: Customer) -> dict[str, object]:
    """List sent and received SMS. A key that Twilio's page lacks would make its library fail."""
    given = {name: value for name, value in request.args.items() if value}
    wanted = validated(parameters.Listing, given)
    if wanted.page and not wanted.token:
        raise Invalid("is not supported without a PageToken. Follow next_page_uri", field="Page")
    size = min(wanted.size, MAX_PAGE_SIZE)
    found = twilio_pages.matching(customer.id, wanted.sender, wanted.to, *wanted.bounds())
    page = twilio_pages.page(customer.id, found, wanted.token, size)

    def uri(number: int, token: str | None) -> str:
        query = given | {"PageSize": size, "Page": max(number, 0), "PageToken": token}
        kept = {name: value for name, value in query.items() if value is not None}
        return f"{request.path}?{urlencode(kept)}"

    start = wanted.page * size
    return {
        "messages": [_resource(customer, message) for message in page.messages],
        "page": wanted.page,
        "page_size": size,
        "start": start,
        "end": start + max(len(page.messages) - 1, 0),
        "uri": uri(wanted.page, wanted.token),
        "first_page_uri": uri(0, None),
        "previous_page_uri": page.previous_token and uri(wanted.page - 1, page.previous_token),
        "next_page_uri": page.next_token and uri(wanted.page + 1, page.next_token),
    }


def _resource(customer: Customer, message: Message) -> dict[str, object]:
    account_sid, sid = wire.account_sid(customer.id), wire.message_sid(message.id)
    status, is_inbound = message.status or "received", message.direction == "in"
    error_code, error_message = wire.error(status, message.failure, message.detail)
    has_left = status in ("sent", "delivered", "undelivered")
    sent_at = message.created_at if is_inbound else message.called_at if has_left else None
    return {
        "sid": sid,
        "account_sid": account_sid,
        "api_version": wire.API_VERSION,
        "body": message.text,
        "from": message.sender,
        "to": message.recipient,
        "status": wire.status(status, message.failure),
        "direction": "inbound" if is_inbound else "outbound-api",
        "num_segments": str(message.segments),
        "num_media": "0",
        "price": money.plain(-message.price) if message.billed_at else None,
        "price_unit": current_tenant().currency,
        "error_code": error_code,
        "error_message": error_message,
        "messaging_service_sid": None,
        "date_created": _date(message.created_at),
        "date_updated": _date(message.billed_at or message.called_at or message.created_at),
        "date_sent": sent_at and _date(sent_at),
        "uri": f"/{wire.API_VERSION}/Accounts/{account_sid}/Messages/{sid}.json",
        "subresource_uris": {},
    }


def _date(moment: datetime) -> str:
    return format_datetime(moment.astimezone(UTC))  # The Python library ignores any other offset.
