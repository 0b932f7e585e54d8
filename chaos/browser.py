"""Plays a browser without scripts, whose user tries again whenever a page does not come."""

import asyncio
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import aiohttp
import lxml.html

from chaos.scenarios import SendMode

_TRY_AGAIN = (429, 502, 503)


class WrongPage(Exception):
    """The shop answered with something that its buyer cannot go on from."""


@dataclass(frozen=True)
class Page:
    path: str
    status: int
    headers: Mapping[str, str]
    text: str

    @cached_property
    def _tree(self) -> Any:
        return lxml.html.fromstring(self.text or "<p>")

    def find(self, xpath: str) -> list[str]:
        return [str(found) for found in self._tree.xpath(xpath)]

    @property
    def location(self) -> str:
        return self.headers.get("Location", "")

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(self.find("//code[starts-with(., 'SAMPLE-')]/text()"))

    def form(self, action: str) -> dict[str, str]:
        """Return the values of the form that posts to this path."""
        for form in self._tree.forms:
            if form.action == action:
                return dict(form.form_values())
        raise self.wrong(f"has no form for {action}")

    def expect(self, *statuses: int) -> "Page":
        if self.status not in statuses:
            raise self.wrong(f"answered {self.status}")
        return self

    def wrong(self, how: str) -> WrongPage:
        words = " ".join(" ".join(self.find("//main//text()")).split())
        return WrongPage(f"{self.path} {how}: {words[:300]}")


class Browser:
    """One visitor's cookies and network address. Each request has a connection of its own."""

    def __init__(self, port: int, slug: str, address: str, counts: Counter[str]) -> None:
        self._url, self._host = f"http://127.0.0.1:{port}", f"{slug}.localhost:{port}"
        self._address, self._counts = address, counts
        self._cookies: dict[str, str] = {}

    async def get(self, path: str, *, is_a_poll: bool = False) -> Page:
        return await self._send(path, None, {"HX-Request": "true"} if is_a_poll else {})

    async def submit(
        self, path: str, form: Mapping[str, str], clicks: Sequence[SendMode]
    ) -> list[str]:
        """Send a form once for each click, all at once, and return where the answers lead."""

        async def click(mode: SendMode) -> list[str]:
            if mode == "acknowledged":
                return [(await self._send(path, form, {})).expect(303).location]
            with suppress(TimeoutError):  # The visitor gives up, and keeps no cookie of it.
                await asyncio.wait_for(self._try(path, form, {}), random.uniform(0.005, 0.2))
            return []

        self._counts["forms_sent_twice_at_once"] += len(clicks) > 1
        return [url for urls in await asyncio.gather(*map(click, clicks)) for url in urls]

    async def _send(
        self, path: str, form: Mapping[str, str] | None, headers: dict[str, str]
    ) -> Page:
        while True:
            pause = 0
            if answer := await self._try(path, form, headers):
                page, cookies = answer
                self._cookies |= cookies
                if page.status not in _TRY_AGAIN:
                    self._counts["pages_answered"] += 1
                    return page
                pause = int(page.headers.get("Retry-After", 0))
            self._counts["pages_reloaded" if form is None else "forms_sent_again"] += 1
            await asyncio.sleep(pause or random.uniform(0.5, 1.5))

    async def _try(
        self, path: str, form: Mapping[str, str] | None, headers: dict[str, str]
    ) -> tuple[Page, dict[str, str]] | None:
        """Return the answer and the cookies that it sets, or None if none came."""
        cookie = "; ".join(f"{name}={value}" for name, value in self._cookies.items() if value)
        with suppress(aiohttp.ClientError, TimeoutError):
            async with (
                aiohttp.TCPConnector(local_addr=(self._address, 0)) as connector,
                aiohttp.request(
                    "GET" if form is None else "POST",
                    self._url + path,
                    data=form,
                    headers=headers | {"Host": self._host, "Cookie": cookie},
                    allow_redirects=False,
                    connector=connector,
                    timeout=aiohttp.ClientTimeout(90),
                ) as answer,
            ):
                cookies = {name: morsel.coded_value for name, morsel in answer.cookies.items()}
                return Page(path, answer.status, answer.headers, await answer.text()), cookies
        return None
