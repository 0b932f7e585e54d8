"""Plays guests who buy through the shop's pages, each with a connection and an address of its own.

It shares the cores with the shop, so it writes plain HTTP, and reads a page with a few patterns.
"""

import asyncio
import html
import ipaddress
import itertools
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from bench import load, stripe
from bench.sellers import CONNECTION, SKU, Seller
from bench.selling.stripe_checkout import Checkout
from bench.waiting import Failure

POLL_SECONDS = 1
PATIENCE_SECONDS = 300

_HIDDEN = re.compile(r'<input type="hidden" name="(\w+)" value="([^"]*)"')
_POLL = re.compile(r'hx-get="([^"]+)"')
_CODE = re.compile(r"<code>(SAMPLE-\w+)</code>")
_ADDRESSES = (str(ipaddress.IPv4Address("127.1.0.1") + number) for number in itertools.count())


@dataclass(frozen=True)
class Answer:
    status: int
    headers: dict[str, str]
    text: str

    @property
    def is_the_waiting_page(self) -> bool:
        return self.status == 503 and self.headers.get("set-cookie", "").startswith("line=")


class Client:
    """One open connection to the shop, with its cookies."""

    def __init__(self, seller: Seller) -> None:
        self._port = seller.installation.port
        self._host = f"{seller.slug}.localhost:{self._port}"
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._cookies: dict[str, str] = {}
        self._address = next(_ADDRESSES), 0

    async def send(self, request: bytes) -> Answer:
        if self._streams is None or self._streams[0].at_eof():  # The shop ends idle connections.
            self.close()
            self._streams = await asyncio.open_connection(
                "127.0.0.1", self._port, local_addr=self._address
            )
        reader, writer = self._streams
        writer.write(request)
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[:-2]
        headers = {}
        for line in lines:
            name, _, value = line.partition(": ")
            headers[name] = value
            if name == "set-cookie":
                self._cookies[value.partition("=")[0]] = value.partition(";")[0]
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        if headers.get("connection") == "close":
            self.close()
        return Answer(int(first.split()[1]), headers, body.decode())

    async def get(self, path: str, *, is_a_poll: bool = False) -> Answer:
        headers = self._headers() | ({"hx-request": "true"} if is_a_poll else {})
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return await self.send(f"GET {path} HTTP/1.1\r\n{head}\r\n".encode())

    async def post(self, path: str, fields: Mapping[str, str]) -> Answer:
        headers = self._headers() | {"content-type": "application/x-www-form-urlencoded"}
        return await self.send(load.post(path, headers, urlencode(fields).encode()))

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
            self._streams = None

    def _headers(self) -> dict[str, str]:
        cookie = "; ".join(self._cookies.values())
        return {"host": self._host, "accept-language": "en-GB,en;q=0.9", "cookie": cookie}


class Guest(Client):
    """A buyer's browser. The times are those of `time.perf_counter`."""

    arrived_at: float
    let_in_at: float
    paid_at: float
    served_at: float
    code: str

    async def buy(self, checkout: Checkout, webhooks: "Webhooks") -> None:
        """Go from the product's page to the code."""
        self.arrived_at = time.perf_counter()
        product = await self.open(f"/products/{SKU}")
        self.let_in_at = time.perf_counter()
        added = await self.submit(product, "/cart/set", quantity="1", more="")
        cart = await self.open(added)
        email = f"buyer-{secrets.token_hex(12)}@example.com"
        typed = {"quantity": "1", "coupon": "", "email": email, "pay_with": CONNECTION}
        purchase, back = checkout.pay(await self.submit(cart, "/checkout", **typed))
        self.paid_at = time.perf_counter()
        await webhooks.report(purchase)
        self.code = await self._wait_for_the_code(urlsplit(back).path)
        self.served_at = time.perf_counter()
        self.close()

    async def open(self, path: str) -> str:
        """Load a page, by way of the waiting page if need be."""
        while (answer := await self.get(path)).is_the_waiting_page:
            await asyncio.sleep(int(answer.headers["refresh"]))
        return _expect(answer, path, 200).text

    async def submit(self, page: str, path: str, **typed: str) -> str:
        """Submit the page's form, and return where that leads."""
        fields = {name: html.unescape(value) for name, value in _HIDDEN.findall(page)}
        return _expect(await self.post(path, fields | typed), path, 303).headers["location"]

    async def _wait_for_the_code(self, path: str) -> str:
        page = await self.open(path)
        while not (code := _CODE.search(page)):
            await asyncio.sleep(POLL_SECONDS)
            poll = html.unescape(_POLL.findall(page)[0])
            page = _expect(await self.get(poll, is_a_poll=True), poll, 200, 204).text or page
        return code[1]


class Webhooks:
    """Sends Stripe's events over connections that stay open, as many as are needed at once."""

    def __init__(self, seller: Seller) -> None:
        self._seller, self._idle = seller, list[Client]()

    async def report(self, purchase: stripe.Purchase) -> None:
        requests = self._seller.notifications(stripe.all_events(purchase), sales=1)
        await asyncio.gather(*map(self._send, requests))

    async def _send(self, request: bytes) -> None:
        client = self._idle.pop() if self._idle else Client(self._seller)
        _expect(await client.send(request), "the webhook", 200)
        self._idle.append(client)

    def close(self) -> None:
        for client in self._idle:
            client.close()


def _expect(answer: Answer, what: str, *statuses: int) -> Answer:
    if answer.status not in statuses:
        raise Failure(f"A guest got {answer.status} for {what}.")
    return answer


def serve(seller: Seller, checkout: Checkout, count: int, at_once: int) -> list[Guest]:
    """Let `count` guests buy, `at_once` at a time. Raise Failure if two see the same code."""
    guests, webhooks = [Guest(seller) for _ in range(count)], Webhooks(seller)
    waiting = iter(guests)

    async def one_after_another() -> None:
        for guest in waiting:
            await guest.buy(checkout, webhooks)

    async def everyone() -> None:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await asyncio.gather(*(one_after_another() for _ in range(at_once)))
        webhooks.close()

    asyncio.run(everyone())
    if len({guest.code for guest in guests}) != count:
        raise Failure("Two guests saw the same code.")
    return guests
