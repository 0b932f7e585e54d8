"""Plays Stripe Checkout, which checks each request and honours its idempotency key.

Asked about a session, it always says "open", so that only webhooks report a payment.
"""

import asyncio
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from aiohttp import web

from chaos.installation import STRIPE_KEY

LONGEST_ANSWER_SECONDS = 0.3
LOST_ANSWER_CHANCE = 0.05
SHORTEST_LIFETIME_SECONDS, LONGEST_LIFETIME_SECONDS = 30 * 60, 24 * 3600

_PRICE = "line_items[0][price_data]"
_NEEDED = (
    "mode",
    "success_url",
    "customer_email",
    "metadata[order_id]",
    "payment_intent_data[metadata][order_id]",
    f"{_PRICE}[currency]",
    f"{_PRICE}[product_data][name]",
)
_NUMBERS = ("expires_at", "line_items[0][quantity]", f"{_PRICE}[unit_amount]")


@dataclass
class Session:
    """A pay page that Stripe has opened."""

    id: str
    url: str
    form: dict[str, str]
    opened_at: float
    is_lost: bool
    """Whether Stripe hung up in place of its first answer."""
    is_being_opened: bool = True

    @property
    def order_id(self) -> str:
        return self.form["metadata[order_id]"]

    @property
    def asks_for(self) -> tuple[int, str, str]:
        """Return the cents, the currency and the payer's address."""
        cents = int(self.form[f"{_PRICE}[unit_amount]"]) * int(self.form["line_items[0][quantity]"])
        return cents, self.form[f"{_PRICE}[currency]"].upper(), self.form["customer_email"]


class StripeCheckout:
    def __init__(self, seed: int) -> None:
        self._rng = random.Random(seed)
        self._by_key: dict[str, Session] = {}
        self.by_id: dict[str, Session] = {}
        self.by_order: defaultdict[str, list[Session]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.errors: list[str] = []

    def at(self, url: str) -> Session | None:
        """Return the session whose pay page this is."""
        return self.by_id.get(url.rpartition("/")[2])

    async def open(self, request: web.Request) -> web.Response:
        try:
            form = {name: str(value) for name, value in (await request.post()).items()}
        except ConnectionError:  # Its sender was killed.
            return web.Response(status=400)
        key = request.headers.get("Idempotency-Key", "")
        if fault := _fault_of_caller(request) or _fault_of_form(form):
            return self._refuse(fault)
        if known := self._by_key.get(key):
            if known.form != form:
                return self._refuse(f"the key {key} came again with other parameters")
            return web.Response(status=409) if known.is_being_opened else _answer(known)

        name, is_lost = f"cs_test_{len(self.by_id)}", self._rng.random() < LOST_ANSWER_CHANCE
        url = f"{request.url.origin()}/pay/{name}"
        session = self._by_key[key] = Session(name, url, form, time.monotonic(), is_lost)
        self.by_id[name] = session
        self.by_order[session.order_id].append(session)
        self.counts.update(stripe_sessions=1, stripe_answers_lost=int(is_lost))
        await asyncio.sleep(self._rng.uniform(0, LONGEST_ANSWER_SECONDS))
        session.is_being_opened = False
        if is_lost and request.transport:
            request.transport.abort()
        return _answer(session)

    async def look_up(self, request: web.Request) -> web.Response:
        """Answer a question about a session, or a request to expire it."""
        if fault := _fault_of_caller(request):
            return self._refuse(fault)
        if (session := self.by_id.get(request.match_info["id"])) is None:
            return self._refuse(f"there is no session {request.match_info['id']}")
        return _answer(session, "expired" if request.method == "POST" else "open")

    def _refuse(self, fault: str) -> web.Response:
        self.errors.append(f"Stripe refused a request: {fault}")
        error = {"type": "invalid_request_error", "message": fault}
        return web.json_response({"error": error}, status=400)


def _fault_of_caller(request: web.Request) -> str | None:
    if request.headers.get("Authorization") != f"Bearer {STRIPE_KEY}":
        return "its API key is wrong"
    if request.method == "POST" and not request.headers.get("Idempotency-Key"):
        return "it has no idempotency key"
    return None


def _fault_of_form(form: dict[str, str]) -> str | None:
    wrong = [name for name in _NEEDED if not form.get(name)]
    wrong += [name for name in _NUMBERS if not form.get(name, "").isdigit()]
    if wrong:
        return f"it has no valid {', '.join(wrong)}"
    lifetime = int(form["expires_at"]) - time.time()
    if not SHORTEST_LIFETIME_SECONDS <= lifetime <= LONGEST_LIFETIME_SECONDS:
        return f"its session would last {lifetime:.0f} s"
    return None


def _answer(session: Session, status: str = "open") -> web.Response:
    return web.json_response({"id": session.id, "url": session.url, "status": status})
