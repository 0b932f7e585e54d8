"""Sends the scenarios' API calls and webhooks, and repeats, races, delays and drops them."""

import asyncio
import json
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial

import aiohttp

from chaos import wire
from chaos.buyers import Buyers
from chaos.installation import Shop
from chaos.scenarios import Scenario, SendMode, WebhookEvent

CONNECTIONS = 32
_UNAVAILABLE = (429, 502, 503)


class Provider:
    def __init__(
        self, port: int, shops: Mapping[str, Shop], session: aiohttp.ClientSession, buyers: Buyers
    ) -> None:
        self._port, self._shops, self._session, self.buyers = port, shops, session, buyers
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self.under_way = 0
        self.acknowledged_at: list[float] = []
        self.counts: Counter[str] = Counter()
        self.wrong_answers: list[str] = []

    @property
    def answered(self) -> int:
        return self.counts["notifications_acknowledged"] + self.counts["api_calls_answered"]

    @property
    def is_saturated(self) -> bool:
        return self._connections.locked()

    async def run_scenario(self, scenario: Scenario) -> None:
        """Send all of a scenario's requests: first those that order, and then its webhooks."""
        if scenario.visit:
            await self.buyers.buy(scenario, scenario.visit, partial(self._notify_all, scenario))
            return
        order = partial(wire.order, self._shops[scenario.tenant], scenario)
        for answer in await asyncio.gather(*(self._send(order, copy) for copy in scenario.calls)):
            if answer:
                self.counts["api_calls_answered"] += 1
                placed = json.loads(answer[1])
                scenario.answers.add((placed["id"], tuple(placed["codes"])))
                if scenario.connection == "stripe" and placed["checkout_url"]:
                    scenario.pay_pages.add(placed["checkout_url"].rpartition("/")[2])
        await asyncio.gather(self._try_to_cancel(scenario), self._notify_all(scenario))

    async def _notify_all(self, scenario: Scenario) -> None:
        """Send the webhooks side by side. A reply to a mail waits until that mail has its 200."""
        async with asyncio.TaskGroup() as group:
            for webhook in scenario.webhooks:
                sending = group.create_task(self._notify(scenario, webhook))
                while scenario.flow == "mail" and not (
                    webhook.first_acknowledged or sending.done()
                ):
                    await asyncio.sleep(0.02)

    async def _try_to_cancel(self, scenario: Scenario) -> None:
        if scenario.cancel_after is not None:
            await asyncio.sleep(scenario.cancel_after)
            cancel = partial(wire.cancel, self._shops[scenario.tenant], scenario)
            is_taken = await self._send(cancel, "acknowledged")
            self.counts["cancels_taken" if is_taken else "cancels_refused"] += 1

    async def _notify(self, scenario: Scenario, webhook: WebhookEvent) -> None:
        def request() -> wire.Request:
            return wire.notification(self._shops[scenario.tenant], scenario, webhook)

        async def send(copy: SendMode) -> None:
            if copy != "truncated":
                webhook.first_sent = webhook.first_sent or time.monotonic()
            if answer := await self._send(request, copy):
                self.counts["notifications_acknowledged"] += 1
                self.acknowledged_at.append(now := time.monotonic())
                webhook.first_acknowledged = webhook.first_acknowledged or now
                webhook.accepted += answer[0] == "accepted"
                if answer[0] not in ("accepted", "duplicate"):
                    self.wrong_answers.append(
                        f"{scenario.event_id(webhook)} was called {answer[0]}"
                    )

        for pause, copies in webhook.bursts:
            await asyncio.sleep(pause)
            await asyncio.gather(*map(send, copies))

    async def _send(
        self, request: Callable[[], wire.Request], copy: SendMode
    ) -> tuple[str, bytes] | None:
        """Send one copy, and return the verdict and the body of its answer, if it gets one."""
        if copy != "acknowledged":
            await self._drop(bytes(request()), is_truncated=copy == "truncated")
            return None
        while True:
            async with self._connections:
                sent = request()
                status, verdict, body = await self._post(sent)
            if status in (200, 201):
                return verdict, body
            if status == sent.refusal:
                return None
            if status and status not in _UNAVAILABLE:
                self.wrong_answers.append(f"{sent.path} answered {status}: {body[:200]!r}")
                if status < 500:
                    return None
            await asyncio.sleep(random.uniform(0.2, 1))

    async def _post(self, request: wire.Request) -> tuple[int, str, bytes]:
        """Return the answer's status, verdict and body. The status is 0 if no answer came."""
        self.under_way += 1
        try:
            post = self._session.post(request.path, headers=request.headers, data=request.body)
            async with post as answer:
                self.counts["requests_told_to_retry"] += answer.status in _UNAVAILABLE
                return answer.status, answer.headers.get("Webhook-Verdict", ""), await answer.read()
        except aiohttp.ClientConnectorError:
            self.counts["connections_refused"] += 1
        except (aiohttp.ClientError, TimeoutError):
            self.counts["requests_cut_off"] += 1
        finally:
            self.under_way -= 1
        return 0, "", b""

    async def _drop(self, request: bytes, *, is_truncated: bool) -> None:
        with suppress(OSError):
            _, writer = await asyncio.open_connection("127.0.0.1", self._port)
            with closing(writer):
                writer.write(request[:-10] if is_truncated else request)
                self.counts["requests_dropped_by_the_sender"] += 1
                await asyncio.sleep(random.uniform(0, 0.03))
