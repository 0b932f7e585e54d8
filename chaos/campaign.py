"""Sends an SMS campaign through the kills, in a shop of its own, and checks what became of it."""

import asyncio
import json
import socket
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import aiohttp
from aiohttp import web
from standardwebhooks import Webhook

from chaos.installation import Installation

RECIPIENTS_PER_KILL = 20
CALL_SECONDS, LONGEST_CALL_SECONDS = 0.3, 2
"""The carrier keeps each call open, so that kills strike in mid-call. It does so for longer while
the campaign is ahead of the run, so that the campaign lasts as long as the kills do."""
LATE_RECEIPT_SECONDS = 20
"""How late a receipt comes if its caller has died: after the dead worker's lease. An earlier one
would close the message, and hide that the next worker sends it again."""
MOST_CALLS_AT_ONCE = 8
STALLED_SECONDS = 300
SENDER, PRICE, CREDIT = "+48500900100", Decimal("0.04"), Decimal(100_000)

_DEBITS = """
    SELECT m.recipient, l.amount FROM ledger l
    JOIN messages m ON (m.tenant_id, m.id) = (l.tenant_id, l.message_id) WHERE m.bulk_id = %s
"""


class Campaign:
    """Plays both the customer's program and the carrier, which cannot tell a repeat."""

    def __init__(
        self,
        installation: Installation,
        session: aiohttp.ClientSession,
        kills: int,
        progress: Callable[[], float],
    ) -> None:
        """`progress` gives the share of the run's scenarios that have begun."""
        self._installation, self._session, self._progress = installation, session, progress
        self._shop = installation.campaign_shop
        self._secret = Webhook(self._shop.secrets["pay"])
        count = RECIPIENTS_PER_KILL * max(kills, 1)
        self._names = {f"+48600{number:06}": f"Sample {number}" for number in range(count)}
        self._got: defaultdict[str, list[str]] = defaultdict(list)
        """The texts that each number has been sent."""
        self._receipts: list[asyncio.Task[Any]] = []
        self._kills = kills
        self.counts: Counter[str] = Counter()
        self.errors: list[str] = []

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Send the campaign while the block runs, then let it end, and check it."""
        runner = web.ServerRunner(web.Server(self._take, access_log=None))
        await runner.setup()
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener).start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/send"
            customer = await asyncio.to_thread(self._set_up, url)
            accepting = asyncio.create_task(self._accept(customer))
            yield
            campaign_id = (await accepting)["id"]
            await self._wait_for_the_end(campaign_id)
            self.errors += await asyncio.to_thread(list, self._differences(campaign_id, customer))
        finally:
            await runner.cleanup()

    def _set_up(self, send_url: str) -> str:
        shop, settings = self._shop, {"secret": self._shop.secrets["pay"], "send_url": send_url}
        customer: str = shop.call("POST", "/customers", email="texter@example.com")["id"]
        shop.call("POST", "/connections", name="sms", provider="standard", settings=settings)
        shop.call("POST", "/numbers", number=SENDER, connection="sms", customer=customer)
        shop.call("POST", "/rates", direction="out", prefix="+48", price=str(PRICE))
        return customer

    async def _accept(self, customer: str) -> Any:
        credit = {"amount": str(CREDIT), "reason": "Sample credit"}
        await self._post(f"/api/v1/customers/{customer}/adjustments", "credit", credit)
        recipients = [{"to": to, "fields": {"name": name}} for to, name in self._names.items()]
        body = {"customer": customer, "from": SENDER, "text": "Hi {name}", "recipients": recipients}
        return await self._post("/api/v1/campaigns", "campaign", body)

    async def _post(self, path: str, key: str, document: object) -> Any:
        """Post an API call or a receipt under one key, until it is answered."""
        body = json.dumps(document)
        while True:
            now = datetime.now(UTC)
            headers = self._shop.authorization | {
                "Content-Type": "application/json",
                "Idempotency-Key": key,
                "webhook-id": key,
                "webhook-timestamp": str(int(now.timestamp())),
                "webhook-signature": self._secret.sign(key, now, body),
            }
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._session.post(path, data=body, headers=headers) as answer:
                    if answer.status < 300:
                        return await answer.json() if path.startswith("/api") else None
                    if answer.status < 500 and answer.status != 429:
                        raise RuntimeError(f"{path} gave {answer.status}: {await answer.text()}")
            await asyncio.sleep(0.5)

    async def _take(self, request: web.BaseRequest) -> web.Response:
        try:
            message = self._secret.verify(await request.read(), dict(request.headers))["data"]
        except ConnectionError:  # Its sender was killed.
            return web.Response(status=400)
        self._got[message["to"]].append(message["text"])
        their_id, answered = f"out-{len(self._receipts)}", asyncio.Event()

        async def report() -> None:
            if int(message["to"]) % 3:  # The others' receipts overtake the answer.
                await answered.wait()
                await asyncio.sleep(0 if is_heard else LATE_RECEIPT_SECONDS)
            data = {"message_id": their_id, "reference": message["reference"]}
            receipt = {"type": "sms.status", "data": data | {"status": _fate(message["to"])}}
            await self._post(f"/hooks/{self._shop.slug}/sms", their_id, receipt)

        self._receipts.append(asyncio.create_task(report()))
        self.counts["campaign_messages_during_the_kills"] += self._progress() < 1
        place, until = len(self._got) / len(self._names), time.monotonic() + LONGEST_CALL_SECONDS
        while self._progress() < place and time.monotonic() < until:
            await asyncio.sleep(0.1)
        await asyncio.sleep(CALL_SECONDS if self._progress() < 1 else 0)
        is_heard = request.transport is not None
        self.counts["campaign_calls_cut_off"] += not is_heard
        answered.set()
        return web.json_response({"message_id": their_id})

    async def _wait_for_the_end(self, campaign_id: str) -> None:
        last, moved_at = None, time.monotonic()
        while time.monotonic() < moved_at + STALLED_SECONDS:
            report = await asyncio.to_thread(self._shop.call, "GET", f"/campaigns/{campaign_id}")
            if report["status"] == "finished" and all(task.done() for task in self._receipts):
                await asyncio.gather(*self._receipts)
                pending = await asyncio.to_thread(self._shop.call, "GET", "/events?status=pending")
                if not pending["data"]:
                    return
            if report != last:
                last, moved_at = report, time.monotonic()
            await asyncio.sleep(0.5)
        self.errors.append(f"The campaign stalled at {last}")

    def _differences(self, campaign_id: str, customer: str) -> Iterator[str]:
        """Compare the carrier's log with the messages, the report, the ledger and the wallet."""
        listed = self._shop.every(f"/campaigns/{campaign_id}/messages")
        statuses = {message["to"]: message["status"] for message in listed}
        for number, name in self._names.items():
            texts, status = self._got.get(number, []), statuses.get(number)
            # A worker that died just before its call leaves a message unknown, and unsent.
            if (texts, status) not in (([f"Hi {name}"], _fate(number)), ([], "unknown")):
                yield f"The campaign sent {number} {texts}, and says that it is {status}"
        unsent = len(self._names) - len(self._got)
        if unsent > MOST_CALLS_AT_ONCE * self._kills:
            yield f"The campaign left {unsent} unsent, which the kills do not explain"
        due = sorted((number, PRICE) for number in self._got if _fate(number) == "delivered")
        with self._installation.connect() as database:
            if sorted(database.execute(_DEBITS, [campaign_id])) != due:
                yield "The campaign's debits are not one for each delivered message"
        charged, held = PRICE * len(due), PRICE * unsent
        report = self._shop.call("GET", f"/campaigns/{campaign_id}")
        wallet = self._shop.call("GET", f"/customers/{customer}")
        found = [report["charged"], report["held"], wallet["balance"], wallet["held"]]
        if list(map(Decimal, found)) != [charged, held, CREDIT - charged, held]:
            yield f"The campaign's report and wallet say {found}; {charged} is due, {held} held"
        self.counts.update(campaign_recipients_checked=len(statuses), campaign_left_unsent=unsent)


def _fate(number: str) -> str:
    return "failed" if number.endswith("7") else "delivered"
