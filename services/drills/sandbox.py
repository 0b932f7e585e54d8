"""Plays the sandbox provider: sends signed webhooks to our gate over HTTP, as a real one would."""

import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial

from sqlalchemy import select

from models import Number, db, query
from providers.adapter import Adapter, HookRequest
from providers.sandbox.adapter import PREFIX
from services.checkout import top_ups
from services.connections import connection_store
from services.drills import replay_drill
from settings import current_settings
from tenants.scope import current_tenant

REPEATS = 8
AT_ONCE = 10
LATE_SECONDS = 10


@dataclass(frozen=True)
class Bill:
    reference: str
    amount: Decimal
    connection: str
    return_url: str


def find_bill(reference: str) -> Bill | None:
    """Return the bill of an order or a top-up that is to be paid through a sandbox."""
    row = query.first(
        """
        SELECT o.total AS amount, c.connection, c.return_url
        FROM orders o JOIN checkouts c ON c.order_id = o.id
        WHERE o.id = :id AND o.provider_code = 'sandbox'
        UNION ALL SELECT amount, connection, NULL FROM top_ups
        WHERE id = :id AND provider_code = 'sandbox'
        """,
        id=reference,
    )
    if row is None:
        return None
    back = top_ups.return_url("", reference) if reference.startswith("top_") else "/checkout/return"
    return Bill(reference, row.amount, row.connection, row.return_url or back)


def pay(bill: Bill, switch: str) -> list[str]:
    """Commit, send the webhooks that `switch` selects, and return the gate's verdicts.

    A bill has one transaction, and a second only for `twice`, so paying it again only repeats its
    webhooks.
    """
    send = _sender(bill.connection)
    success = _notification(bill, "succeeded")
    db.session.commit()
    match switch:
        case "repeat":
            return [send(success) for _ in range(REPEATS)]
        case "at_once":
            start = threading.Barrier(AT_ONCE)
            with ThreadPoolExecutor(AT_ONCE) as senders:
                return list(senders.map(lambda _: send(success, start), range(AT_ONCE)))
        case "cancel_first":
            return [
                send(_notification(bill, "cancelled", after=timedelta(seconds=1))),
                send(success),
            ]
        case "twice":
            return [send(success), send(_notification(bill, "succeeded", is_second=True))]
        case "late":
            timer = threading.Timer(LATE_SECONDS, send, [success])
            timer.daemon = True
            timer.start()
            return []
        case "decline":
            return [send(_notification(bill, "failed"))]
        case _:
            return [send(success)]


def send_sms(key: str, sender: str, number: str, text: str, copies: int = 1) -> list[str]:
    """Commit, send an SMS to a sandbox number by webhook, and return the gate's verdicts.

    The same text under the same key is the same message.
    """
    connection = db.session.scalars(select(Number.connection).filter_by(number=number)).one()
    digest = hashlib.sha256(json.dumps([key, sender, number, text]).encode()).hexdigest()
    send, message_id = _sender(connection), PREFIX + digest[:24]
    data = {"message_id": message_id, "from": sender, "to": number, "text": text}
    request = _request(connection, message_id, "sms.received", data)
    db.session.commit()
    return [send(request) for _ in range(copies)]


def _sender(connection: str) -> partial[str]:
    adapter = connection_store.adapter(connection_store.get(connection))
    return partial(_send, adapter, current_settings().own_url)


def _send(
    adapter: Adapter, gate_url: str, request: HookRequest, start: threading.Barrier | None = None
) -> str:
    if start:
        start.wait()
    return replay_drill.send(adapter, request, gate_url)


def _notification(
    bill: Bill, what: str, after: timedelta = timedelta(), *, is_second: bool = False
) -> HookRequest:
    transaction_id = PREFIX + bill.reference + ("-2" if is_second else "")
    data = {
        "transaction_id": transaction_id,
        "amount": f"{bill.amount:f}",
        "currency": current_tenant().currency,
        "order": bill.reference,
    }
    return _request(bill.connection, f"{transaction_id}.{what}", f"payment.{what}", data, after)


def _request(
    connection: str, key: str, kind: str, data: dict[str, str], after: timedelta = timedelta()
) -> HookRequest:
    body = {"type": kind, "timestamp": (datetime.now(UTC) + after).isoformat(), "data": data}
    url = connection_store.hook_url(connection)
    return HookRequest("POST", url, {"webhook-id": key}, json.dumps(body).encode())
