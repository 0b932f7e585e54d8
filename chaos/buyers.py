"""Plays the guests who buy through the pages, and notes what the pages show them."""

import asyncio
import ipaddress
from collections import Counter
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from chaos.browser import Browser, Page, WrongPage
from chaos.scenarios import Scenario, Visit
from chaos.stripe_checkout import StripeCheckout

POLL_SECONDS = 1
MOST_POLLS = 3
"""How often a buyer's page asks for news. No code may ever come, so the buyer then leaves."""
LAST_LOOKS_AT_ONCE = 4

_SHARED_ADDRESS = ipaddress.IPv4Address("127.1.0.1")


class Buyers:
    def __init__(self, port: int, stripe: StripeCheckout) -> None:
        self._port, self._stripe = port, stripe
        self._buyers: list[_Buyer] = []
        self.counts: Counter[str] = Counter()
        self.errors: list[str] = []

    async def buy(
        self, scenario: Scenario, visit: Visit, pay: Callable[[], Awaitable[None]]
    ) -> None:
        """Go from the product's page to the order's. `pay` sends the provider's webhooks."""
        address = _SHARED_ADDRESS + (0 if visit.shares_address else len(self._buyers) + 1)
        browser = Browser(self._port, scenario.tenant, str(address), self.counts)
        self._buyers.append(buyer := _Buyer(scenario, visit, browser, self._stripe))
        if await self._unless_stuck(buyer, buyer.check_out()):
            await asyncio.gather(pay(), self._unless_stuck(buyer, buyer.come_back()))

    async def look_again(self) -> None:
        """Let each buyer reload their order, and open the order of the shop's previous buyer."""
        turns, previous = asyncio.Semaphore(LAST_LOOKS_AT_ONCE), dict[str, str]()

        async def look(buyer: _Buyer, others_order: str | None) -> None:
            async with turns:
                await self._unless_stuck(buyer, buyer.look_again(others_order))

        async with asyncio.TaskGroup() as group:
            for buyer in self._buyers:
                if order_id := buyer.scenario.order_id:
                    group.create_task(look(buyer, previous.get(buyer.scenario.tenant)))
                    previous[buyer.scenario.tenant] = order_id

    async def _unless_stuck(self, buyer: "_Buyer", steps: Awaitable[None]) -> bool:
        try:
            await steps
        except WrongPage as error:
            self.errors.append(f"For the buyer {buyer.scenario.name}, {error}")
            return False
        return True


class _Buyer:
    def __init__(
        self, scenario: Scenario, visit: Visit, browser: Browser, stripe: StripeCheckout
    ) -> None:
        self.scenario, self._visit, self._browser, self._stripe = scenario, visit, browser, stripe
        self._checkout_form: dict[str, str] = {}

    @property
    def _order_path(self) -> str:
        return f"/orders/{self.scenario.order_id}"

    async def check_out(self) -> None:
        """Fill the cart and order it, and go on until a pay page has opened."""
        scenario, visit, browser = self.scenario, self._visit, self._browser
        product = (await browser.get(f"/products/{scenario.sku}")).expect(200)
        wanted = product.form("/cart/set") | {"quantity": str(scenario.quantity), "more": ""}
        await browser.submit("/cart/set", wanted, visit.adding)
        cart = (await browser.get("/cart")).expect(200)
        typed = {"email": scenario.email, "pay_with": scenario.connection}
        self._checkout_form = cart.form("/checkout") | typed
        self._note(await browser.submit("/checkout", self._checkout_form, visit.ordering))
        while not scenario.pay_pages:  # Stripe's answer was lost.
            page = await self._open_order()
            if not scenario.pay_pages:
                path = f"{self._order_path}/pay"
                self._note(await browser.submit(path, page.form(path), visit.ordering))

    async def come_back(self) -> None:
        """Return from the pay page, and wait a little for the codes."""
        page = await self._open_order()
        if self._visit.goes_back:
            again = await self._browser.submit("/checkout", self._checkout_form, ["acknowledged"])
            self._note(again)
        for _ in range(MOST_POLLS):
            if page.codes or not (polls := page.find("//*[@id='live']/@hx-get")):
                return
            await asyncio.sleep(POLL_SECONDS)
            news = (await self._browser.get(polls[0], is_a_poll=True)).expect(200, 204)
            page = self._read(news) if news.text else page

    async def look_again(self, others_order: str | None) -> None:
        self._visit.codes_at_the_end = (await self._open_order()).codes
        if others_order:
            self._read(await self._browser.get(f"/orders/{others_order}")).expect(404)

    async def _open_order(self) -> Page:
        return self._read((await self._browser.get(self._order_path)).expect(200))

    def _read(self, page: Page) -> Page:
        self._visit.codes_seen.update(page.codes)
        self._note([url for url in page.find("//a/@href") if self._stripe.at(url)])
        return page

    def _note(self, urls: list[str]) -> None:
        """Note the orders and the pay pages to which the shop has led."""
        for url in urls:
            path = urlsplit(url).path
            if session := self._stripe.at(url):
                self.scenario.pay_pages.add(session.id)
                path = urlsplit(session.form["success_url"]).path
            if not path.startswith("/orders/"):
                raise WrongPage(f"the checkout led to {url}")
            self.scenario.answers.add((path.removeprefix("/orders/"), ()))
