"""Keeps the shop that has the history selling, and checks its old and its new sales."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, LiteralString
from urllib.parse import urlsplit

from chaos.browser import Browser
from chaos.checks import Difference
from chaos.installation import Installation, Shop
from chaos.scenarios import PRICES, Fact, Scenario, WebhookEvent

SLUG, SKU = "large", "key"
STOCK = 5000

_MINE = f"tenant_id = (SELECT id FROM tenants WHERE slug = '{SLUG}')"
_OLD = f"{_MINE} AND NOT starts_with(event_id, 'pay:')"
_HISTORY: dict[str, LiteralString] = {
    "ledger": f"(id, event_id, kind, amount, balance_after) AS kept FROM ledger WHERE {_OLD}",
    "deliveries": f"(order_id, code_id, event_id) AS kept FROM deliveries WHERE {_OLD}",
    "orders": f"""
        (id, status, total, customer_id) AS kept FROM orders
        WHERE {_MINE} AND id IN (SELECT order_id FROM deliveries WHERE {_OLD})
    """,
    "lines": f"(event_id, thread_id, text) AS kept FROM lines WHERE {_OLD}",
}
_NEW_SALES = f"""
    SELECT id, status, ARRAY(
               SELECT kind FROM ledger WHERE (tenant_id, event_id) = (e.tenant_id, e.id) ORDER BY 1
           ), (SELECT count(*) FROM lines WHERE (tenant_id, event_id) = (e.tenant_id, e.id)),
           coalesce(codes, 0)
    FROM events e LEFT JOIN (
        SELECT event_id AS id, count(*) AS codes FROM deliveries WHERE {_MINE} GROUP BY 1
    ) delivered USING (id) WHERE {_MINE} AND connection = 'pay'
"""
_SETTLED_AT = f"""
    SELECT settled_at FROM events WHERE {_MINE} AND connection = 'pay' AND settled_at IS NOT NULL
    ORDER BY 1
"""


class LargeShop:
    def __init__(self, installation: Installation, api_key: str, links: Mapping[str, str]) -> None:
        """Note what the old release holds, and stock a product for the sales to come."""
        self._installation, self._links = installation, links
        self.shop = shop = Shop(SLUG, "EUR", installation.url, api_key)
        self._history, self._codes = self._digests(), self._codes_of_linked_orders()
        self.sales: list[Scenario] = []
        settings = {"secret": shop.secrets["pay"]}
        shop.call("POST", "/connections", name="pay", provider="standard", settings=settings)
        shop.call("POST", "/products", sku=SKU, name="Sample key", price=str(PRICES[SKU]))
        shop.call("POST", f"/products/{SKU}/codes", codes=[f"SAMPLE-{n}" for n in range(STOCK)])

    def new_sales(self) -> Iterator[Scenario]:
        """Yield direct purchases, each of which is reported twice."""
        for n in range(STOCK):
            paid = WebhookEvent(f"n{n}", Fact("success", PRICES[SKU]), [(0, ["acknowledged"])] * 2)
            sale = Scenario(f"n{n}", SLUG, "direct", f"n{n}@example.com", "pay", SKU, 1, [paid])
            self.sales.append(sale)
            yield sale

    def longest_without_settling(self) -> float:
        times = [settled_at for (settled_at,) in self._rows(_SETTLED_AT)]
        return max(float((later - earlier).total_seconds()) for earlier, later in pairwise(times))

    def differences(self) -> Iterator[Difference]:
        for table, digest in self._digests().items():
            if digest != (before := self._history[table]):
                yield Difference("history", f"{table} has (rows, digest) {digest}, not {before}")
        found = {event_id: rest for event_id, *rest in self._rows(_NEW_SALES)}
        for sale in self.sales:
            has = found.pop(event_id := sale.event_id(sale.webhooks[0]), None)
            if has != ["settled", ["payment", "purchase"], 1, 1]:
                yield Difference("event", f"{event_id} has (status, ledger, lines, codes) {has}")
        yield from (Difference("event", f"{event_id} was never sent") for event_id in found)
        if (codes := self._codes_of_linked_orders()) != self._codes:
            yield Difference("history", f"the API gives the codes {codes}, not {self._codes}")
        for order_id, link in self._links.items():
            shown = asyncio.run(self._codes_behind(link))
            if not shown or shown != self._codes[order_id]:
                yield Difference("history", f"the mailed link of {order_id} shows {shown}")

    async def _codes_behind(self, link: str) -> list[str]:
        browser = Browser(self._installation.port, SLUG, "127.0.0.1", Counter())
        page = await browser.get(urlsplit(link).path)
        if page.location:
            page = await browser.get(urlsplit(page.location).path)
        return list(page.codes)

    def _codes_of_linked_orders(self) -> dict[str, list[str]]:
        return {
            order_id: self.shop.call("GET", f"/orders/{order_id}")["codes"]
            for order_id in self._links
        }

    def _digests(self) -> dict[str, Any]:
        digest: LiteralString = "SELECT count(*), sum(hashtextextended(kept::text, 0))"
        return {
            table: self._rows(f"{digest} FROM (SELECT {rows}) old")[0]
            for table, rows in _HISTORY.items()
        }

    def _rows(self, sql: LiteralString) -> list[Any]:
        with self._installation.connect() as database:
            return database.execute(sql).fetchall()
