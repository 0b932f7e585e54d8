import re
import time
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from typing import ClassVar
from urllib.parse import parse_qsl, urlsplit

from tests.support import signing
from tests.support.gateways.base import Gateway
from tests.support.shop import unique

PARAMETERS = {
    "checkout/sessions": r"mode|success_url|cancel_url|customer_email|client_reference_id"
    r"|managed_payments\[enabled\]"
    r"|expires_at|(payment_intent_data\[metadata\]|metadata)\[\w+\]|line_items\[\d+\]\[quantity\]"
    r"|line_items\[\d+\]\[price_data\](\[currency\]|\[unit_amount\]|\[product_data\]\[name\])",
    "refunds": r"payment_intent|amount|metadata\[\w+\]",
}
VERSION = "2026-12-16.endive"
SMALLEST = {"pln": 200, "eur": 50, "usd": 50}
REFUSALS = {
    "unpaid": "This PaymentIntent does not have a successful charge to refund.",
    "too_much": "Refund amount is greater than the unrefunded amount on the charge.",
    "no_funds": "This charge cannot be refunded.",
}
# A session's status and payment status, and its payment intent's status.
STATES = {
    "open": ("open", "unpaid", None),
    "declined": ("expired", "unpaid", None),
    "paid": ("complete", "paid", "succeeded"),
    "delayed": ("complete", "unpaid", "processing"),
    "bounced": ("complete", "unpaid", "requires_payment_method"),
}


def error(status, message, type="invalid_request_error", **more):
    return status, {"error": {"type": type, "message": message} | more}


class StripeStandIn(Gateway):
    """Beyond the common controls it has `dispute`, and `fail_refund` works on a finished refund.

    `next_refund` may also be "error" or "error_after": a 500, which is then replayed to its key.
    The account has Managed Payments on by default. With `is_thin` it sends thin events.
    """

    provider = "stripe"
    settings: ClassVar = {"api_key": signing.STRIPE_API_KEY, "secret": signing.STRIPE_SECRET}
    wrong_settings: ClassVar = {"api_key": "sk_test_wrong"}

    def __init__(self):
        super().__init__()
        self.sessions, self.disputes, self.replies = self.bills, defaultdict(dict), {}
        self.delay_seconds, self.page_size, self.forbidden = 0, 100, ()
        self.is_live = self.is_thin = False
        self.pending_status = "requires_action"
        """What it calls a refund that waits. One that it calls `pending` counts as made."""
        self._clock = int(time.time()) - 3600

    def tick(self):
        """Stripe dates in whole seconds, and what a test does in one would take it days."""
        self._clock += 1
        return self._clock

    # Its API

    def answer(self, request, body):
        time.sleep(self.delay_seconds)
        if self.is_down:
            return error(500, "Something went wrong.", "api_error")
        address, sent_key = urlsplit(request.path), request.headers["Authorization"]
        path = address.path.removeprefix("/v1/")
        if sent_key != f"Bearer {self.settings['api_key']}":
            return error(401, f"Invalid API Key: {sent_key}")
        if path in self.forbidden:
            return error(403, f"The provided key '{sent_key}' does not have the permissions.")
        if request.headers["Stripe-Version"] != VERSION:
            return error(400, "This stand-in knows the objects of one version only.")
        if request.command == "POST" and (
            ids := re.findall("^checkout/sessions/(.+)/expire$", path)
        ):
            return self._expire(ids[0])
        if request.command == "GET":
            return self._get(path, dict(parse_qsl(address.query)))
        form, key = dict(parse_qsl(body.decode())), request.headers["Idempotency-Key"]
        if path not in PARAMETERS or not key:
            return error(404, "Unrecognized request")
        if unknown := [name for name in form if not re.fullmatch(PARAMETERS[path], name)]:
            return error(400, f"Received unknown parameter: {unknown[0]}")
        if key in self.replies:
            first, reply = self.replies[key]
            misuse = error(
                400, "Keys can only be used with the same parameters.", "idempotency_error"
            )
            return reply if first == form else misuse
        return self._refund(form, key) if path == "refunds" else self._open(form)

    def _get(self, path, wanted):
        paid = [
            candidate
            for candidate in self.bills
            if wanted.get("payment_intent") in (None, candidate["intent"])
        ]
        match path.removeprefix("checkout/").split("/"):
            case ["sessions", id] if found := [
                candidate for candidate in self.bills if candidate["id"] == id
            ]:
                return 200, self._session(found[0])
            case ["payment_intents", id] if bill := self.bill_of(id):
                return 200, self._intent(bill)
            case ["charges", id] if bill := self.bill_of(f"pi_{id[3:]}"):
                return 200, self._charge(bill)
            case ["refunds" | "disputes" as kind, id]:
                listed = self._get(kind, {"limit": 100})[1]["data"]
                found = [entry for entry in listed if entry["id"] == id]
                return (200, found[0]) if found else error(404, f"No such object: {path}")
            case ["sessions"]:
                listed = [self._session(candidate) for candidate in self.bills]
            case ["payment_intents"]:
                listed = [self._intent(candidate) for candidate in self.bills]
            case ["refunds"]:
                listed = [
                    self._refund_of(bill, refund) for bill in paid for refund in self.refunds(bill)
                ]
            case ["disputes"]:
                listed = [
                    dispute for bill in paid for dispute in self.disputes[bill["id"]].values()
                ]
            case _:
                return error(404, f"No such object: {path}")
        listed.reverse()
        if after := wanted.get("starting_after"):
            listed = listed[[entry["id"] for entry in listed].index(after) + 1 :]
        size = min(int(wanted.get("limit", 10)), self.page_size)
        return 200, {"object": "list", "data": listed[:size], "has_more": len(listed) > size}

    def _open(self, form):
        if form.get("mode") != "payment" or not form.get("success_url", "").startswith("http"):
            return error(400, "Missing required param")
        if not form["line_items[0][price_data][currency]"].islower():
            return error(400, "Invalid currency")
        if not form["line_items[0][price_data][unit_amount]"].isdigit():
            return error(400, "Invalid integer")
        if not 1800 <= int(form["expires_at"]) - time.time() <= 86400:
            return error(400, "expires_at must be between 30 minutes and 24 hours ahead")
        if form.get("managed_payments[enabled]") != "false":
            return error(400, "Invalid line_items[0]: the product tax code is missing.")
        currency = form["line_items[0][price_data][currency]"]
        if int(form["line_items[0][price_data][unit_amount]"]) < SMALLEST.get(currency, 0):
            why = f"The total amount due must add up to at least {SMALLEST[currency] / 100:.2f}"
            return error(400, why, code="amount_too_small")
        session_id = f"cs_test_{unique()}"
        bill = {
            "id": session_id,
            "object": "checkout.session",
            "url": f"{self.url}/c/pay/{session_id}",
            "amount_total": int(form["line_items[0][price_data][unit_amount]"])
            * int(form["line_items[0][quantity]"]),
            "currency": form["line_items[0][price_data][currency]"],
            "client_reference_id": form.get("client_reference_id"),
            "metadata": {"order_id": form.get("metadata[order_id]")},
            "success_url": form["success_url"],
            "cancel_url": form.get("cancel_url"),
            "intent": f"pi_{unique()}",
        }
        self.bills.append(bill)
        self.pages[f"/c/pay/{session_id}"] = bill
        return 200, self._session(bill)

    def _expire(self, session_id):
        [bill] = [candidate for candidate in self.bills if candidate["id"] == session_id]
        with self._refunding:
            if self.payment(bill).status != "open":
                return error(
                    400, 'Only Checkout Sessions with a status in ["open"] can be expired.'
                )
            self.payment(bill).status = "declined"
            answer, news = self._session(bill), self.payment_notifications(bill)
        self.tell(news)
        self.close_page(bill)
        return 200, answer

    def _refund(self, form, key):
        def remembered(reply):
            self.replies[key] = form, reply
            return reply

        def accept(refund):
            return remembered(breakdown or (200, self._refund_of(bill, refund)))

        if (bill := self.bill_of(form.get("payment_intent"))) is None:
            return error(400, "No such payment_intent")
        if not form["amount"].isdigit():
            return error(400, "Invalid integer")
        if any(self._holds_money(dispute) for dispute in self.disputes[bill["id"]].values()):
            return error(400, "This charge has been charged back; cannot issue a refund.")
        is_broken = self.next_refund in ("error", "error_after")
        breakdown = is_broken and error(500, "An unknown error occurred.", "api_error")
        if self.next_refund == "error":
            self.next_refund = None
            return remembered(breakdown)
        return self.take_refund(
            bill,
            int(form["amount"]),
            form.get("metadata[refund_id]"),
            accept,
            refuse=lambda why: error(400, REFUSALS[why]),
        )

    # Its objects

    def _session(self, bill):
        status, payment_status, has_intent = STATES[self.payment(bill).status]
        state = {"status": status, "payment_status": payment_status, "livemode": self.is_live}
        told = {name: value for name, value in bill.items() if name not in ("intent", "ours")}
        return told | state | {"payment_intent": has_intent and bill["intent"]}

    def _intent(self, bill):
        return {
            "id": bill["intent"],
            "status": STATES[self.payment(bill).status][2],
            "amount": self.total(bill),
            "currency": bill["currency"],
            "metadata": bill["metadata"],
            "livemode": self.is_live,
        }

    def _charge(self, bill):
        uncounted = ("failed", "requires_action")
        counted = [
            refund.amount for refund in self.refunds(bill) if self._status(refund) not in uncounted
        ]
        ids = {"id": f"ch_{bill['intent'][3:]}", "payment_intent": bill["intent"]}
        return self._intent(bill) | ids | {"captured": True, "amount_refunded": sum(counted)}

    def _status(self, refund):
        return {"done": "succeeded", "pending": self.pending_status}.get(refund.status, "failed")

    def _refund_of(self, bill, refund):
        refund.created = refund.created if refund.created <= self._clock else self.tick()
        return {
            "id": f"re_{refund.id}",
            "payment_intent": bill["intent"],
            "amount": refund.amount,
            "currency": bill["currency"],
            "created": refund.created,
            "status": self._status(refund),
            "metadata": {"refund_id": refund.reference} if refund.reference else {},
        } | ({"failure_reason": "expired_or_canceled_card"} if refund.status == "failed" else {})

    def _event(self, type, stripe_object):
        envelope = {"id": f"evt_{unique()}", "created": self.tick(), "livemode": self.is_live}
        if self.is_thin:
            created = datetime.fromtimestamp(envelope["created"], UTC).isoformat()
            related = {
                "id": stripe_object["id"],
                "type": type.rpartition(".")[0],
                "url": f"/v1/{stripe_object['id']}",
            }
            thin = {"object": "v2.core.event", "type": f"v1.{type}", "related_object": related}
            return signing.by_stripe(envelope | thin | {"created": created})
        return signing.by_stripe(envelope | {"type": type, "data": {"object": stripe_object}})

    # The controls

    def transaction_id(self, bill):
        return bill["intent"]

    def total(self, bill):
        return bill["amount_total"]

    def minor_units(self, bill, amount):
        return int(Decimal(amount) * {"jpy": 1, "kwd": 1000}.get(bill["currency"], 100))

    def payment_notifications(self, bill):
        if self.payment(bill).status == "declined":
            return [self._event("checkout.session.expired", self._session(bill))]
        return [
            self._event("charge.succeeded", self._charge(bill)),
            self._event("payment_intent.succeeded", self._intent(bill)),
            self._event("checkout.session.completed", self._session(bill)),
        ]

    def refund_notifications(self, bill, refund):
        stripe_refund = self._refund_of(bill, refund)
        if refund.status == "failed":
            types = ("refund.failed", "refund.updated", "charge.refund.updated")
            return [self._event(type, stripe_refund) for type in types]
        news = [self._event("refund.created", stripe_refund)]
        if stripe_refund["status"] != "requires_action":
            news.append(self._event("charge.refunded", self._charge(bill)))
        return [*news, self._event("refund.updated", stripe_refund)]

    def return_url(self, bill, is_paid):
        return bill["success_url" if is_paid else "cancel_url"]

    @staticmethod
    def _holds_money(dispute):
        return sum(movement["amount"] for movement in dispute["balance_transactions"]) < 0

    def dispute(self, bill, status="needs_response", amount=None, notify=True, name="1", took=None):
        """Opens the payment's dispute of this name, or moves it on to a status."""
        known = self.disputes[bill["id"]]
        is_over = status in ("won", "lost", "warning_closed", "prevented")
        types = ["created" if name not in known else "closed" if is_over else "updated"]
        opened = {
            "id": f"du_{unique()}",
            "payment_intent": bill["intent"],
            "amount": self.minor_units(bill, amount) if amount else self.total(bill),
            "currency": bill["currency"],
            "created": self.tick(),
            "livemode": self.is_live,
            "reason": "fraudulent",
            "evidence_details": {"due_by": self._clock + 7 * 86400},
            "balance_transactions": [],
        }
        dispute = known.setdefault(name, opened)
        dispute["status"] = status
        if took is None:
            took = not status.startswith(("won", "warning_", "prevented"))
        if took != self._holds_money(dispute):
            moved = {
                "amount": -dispute["amount"] if took else dispute["amount"],
                "created": self.tick(),
            }
            dispute["balance_transactions"].append(moved)
            types.append("funds_withdrawn" if took else "funds_reinstated")
        self.tell([self._event(f"charge.dispute.{type}", dispute) for type in types], notify)
        return dispute
