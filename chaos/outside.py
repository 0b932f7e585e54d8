"""Serves what the installation calls, on loopback: a CRM, suppliers and Stripe's checkout."""

import random
import socket
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from chaos.database_probe import DatabaseProbe
from chaos.installation import Installation, Shop
from chaos.stripe_checkout import StripeCheckout
from chaos.supplier import Suppliers

CRM_FAILURES = ("crm_errors", "crm_hang_ups", "crm_answers_lost")
OUTAGE_CHANCE = 0.01
FAILURES_PER_WRITE = 2
"""The most failures for one write. After more, its next retry would be minutes away."""

_COMMITTED = """
    SELECT (SELECT count(*) FROM ledger WHERE tenant_id = t.id AND id = ANY (%s)),
           (SELECT status FROM events WHERE tenant_id = t.id AND id = %s)
    FROM tenants t WHERE slug = %s
"""


@dataclass
class Write:
    """One request to the CRM."""

    tenant: str
    event_id: str
    webhook_id: str
    ledger_ids: list[str]
    is_early: bool
    """Whether it came before another connection could see its ledger rows or settled event."""
    is_answered: bool = False


class Crm:
    def __init__(self, shops: Mapping[str, Shop], database: DatabaseProbe, seed: int) -> None:
        self._shops, self._database, self._rng = shops, database, random.Random(seed)
        self._outage = list(CRM_FAILURES)
        self._tries: Counter[str] = Counter()
        self.writes: list[Write] = []
        self.counts: Counter[str] = Counter()

    async def receive(self, request: web.Request) -> web.Response:
        shop = self._shops[request.match_info["tenant"]]
        try:
            body = await request.read()
            data = Webhook(shop.secrets["crm"]).verify(body, dict(request.headers))["data"]
        except ConnectionError:  # Its sender was killed.
            return web.Response(status=400)
        except WebhookVerificationError:
            self.counts["crm_bad_signatures"] += 1
            return web.Response(status=401)
        event_id, ledger_ids = data["event_id"], data["ledger_ids"]
        seen = await self._database.first_row(_COMMITTED, ledger_ids, event_id, shop.slug)
        is_early = seen not in (None, (len(ledger_ids), "settled"))
        write = Write(shop.slug, event_id, request.headers["webhook-id"], ledger_ids, is_early)
        self.writes.append(write)

        # It acknowledges no write that it could not check.
        fate = (
            "crm_writes_unchecked"
            if seen is None
            else self._next_failure(write) or "crm_writes_taken"
        )
        self.counts[fate] += 1
        write.is_answered = fate == "crm_writes_taken"
        response = web.Response(status=200 if write.is_answered else 503)
        if fate in ("crm_hang_ups", "crm_answers_lost") and request.transport:
            if fate == "crm_answers_lost":
                request.transport.write(b"HTTP/1.1 2")
            request.transport.abort()
        return response

    def _next_failure(self, write: Write) -> str | None:
        self._tries[write.webhook_id] += 1
        if not self._outage and self._rng.random() < OUTAGE_CHANCE:
            self._outage = self._rng.choices(CRM_FAILURES, [4, 1, 1], k=self._rng.randint(1, 8))
        may_fail = self._outage and self._tries[write.webhook_id] <= FAILURES_PER_WRITE
        return self._outage.pop() if may_fail else None


@dataclass(frozen=True)
class Outside:
    url: str
    crm: Crm
    suppliers: Suppliers
    stripe: StripeCheckout


@asynccontextmanager
async def serving(installation: Installation, seed: int) -> AsyncIterator[Outside]:
    suppliers, stripe = Suppliers(installation.shops), StripeCheckout(seed)
    async with aclosing(DatabaseProbe(installation.database_url)) as database:
        crm, app = Crm(installation.shops, database, seed), web.Application()
        app.router.add_post("/crm/{tenant}", crm.receive)
        app.router.add_post("/supply/{tenant}/{supplier}", suppliers.receive)
        app.router.add_post("/v1/checkout/sessions", stripe.open)
        app.router.add_get("/v1/checkout/sessions/{id}", stripe.look_up)
        app.router.add_post("/v1/checkout/sessions/{id}/expire", stripe.look_up)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener).start()
        try:
            yield Outside(f"http://127.0.0.1:{listener.getsockname()[1]}", crm, suppliers, stripe)
        finally:
            await runner.cleanup()
