"""Measures how a shop serves a crowd that arrives within a second."""

import asyncio
import itertools
import resource
import time
from collections.abc import Iterator, Mapping, Sequence

from bench.figures import Figure, Target
from bench.market import Market
from bench.plan import Plan
from bench.sellers import Seller, new_seller
from bench.selling import guests, stripe_checkout
from bench.selling.buyers import AT_ONCE, STRIPE_SECONDS, WARM_UP
from bench.waiting import Failure

CROWD = 1000
GAP_SECONDS = 0.001
"""The time between two arrivals, without which they would have no order."""


class PatientGuest(guests.Guest):
    """A guest who repeats a refused request as the busy page would, and counts that."""

    refusals_before_paying = 0
    refusals_after_paying = 0

    async def get(self, path: str, *, is_a_poll: bool = False) -> guests.Answer:
        while await self._was_refused(answer := await super().get(path, is_a_poll=is_a_poll)):
            pass
        return answer

    async def post(self, path: str, fields: Mapping[str, str]) -> guests.Answer:
        while await self._was_refused(answer := await super().post(path, fields)):
            pass
        return answer

    async def _was_refused(self, answer: guests.Answer) -> bool:
        has_paid = hasattr(self, "paid_at")
        if answer.status not in (429, 503) or (answer.is_the_waiting_page and not has_paid):
            return False
        self.refusals_after_paying += has_paid
        self.refusals_before_paying += not has_paid
        await asyncio.sleep(int(answer.headers.get("retry-after", 2)))
        return True


def arrive(seller: Seller, checkout: stripe_checkout.Checkout, count: int) -> list[PatientGuest]:
    """Let all the guests come at once, and return them when each has a code or has given up."""
    everyone, webhooks = [PatientGuest(seller) for _ in range(count)], guests.Webhooks(seller)

    async def visit(number: int) -> None:
        await asyncio.sleep(number * GAP_SECONDS)
        await everyone[number].buy(checkout, webhooks)

    async def run() -> None:
        visits = [asyncio.create_task(visit(number)) for number in range(count)]
        ended, _ = await asyncio.wait(visits, timeout=guests.PATIENCE_SECONDS)
        webhooks.close()
        for task in ended:
            task.result()

    asyncio.run(run())
    return everyone


def share_in_order(served: Sequence[guests.Guest]) -> float:
    """Return the percentage of all pairs of guests in which the earlier one was let in first."""
    let_in = [guest.let_in_at for guest in sorted(served, key=lambda guest: guest.arrived_at)]
    pairs = [earlier <= later for earlier, later in itertools.combinations(let_in, 2)]
    return 100 * sum(pairs) / len(pairs)


def crowd(market: Market, plan: Plan) -> Iterator[Figure]:
    count, warm_up = plan.scaled(CROWD, 10), plan.scaled(WARM_UP)
    _allow_open_files(4 * count)
    runs, rates = [], []
    with stripe_checkout.stand_in(STRIPE_SECONDS) as checkout:
        stock = warm_up + plan.runs * count + 20
        seller = new_seller(market.installation, "crowd", stock, checkout.url)
        guests.serve(seller, checkout, warm_up, AT_ONCE)
        for _ in range(plan.runs):
            seller.check_books()
            market.installation.vacuum_and_checkpoint()
            began = time.perf_counter()
            runs.append(arrive(seller, checkout, count))
            rates.append(count / (time.perf_counter() - began))
        seller.check_books()
    served = [[guest for guest in run if hasattr(guest, "code")] for run in runs]
    buyers = list(itertools.chain(*served))
    if len({guest.code for guest in buyers}) != len(buyers):
        raise Failure("Two guests saw the same code.")

    title = f"{count:,} at once"
    shares = [100 * len(run) / count for run in served]
    yield Figure(f"{title}: served", "percent", shares, Target("≥", 100))
    yield Figure(f"{title}: buyers", "per_s", rates)
    before = [sum(guest.refusals_before_paying for guest in run) for run in runs]
    yield Figure(f"{title}: refusals before paying", "effects", before)
    after = [sum(guest.refusals_after_paying for guest in run) for run in runs]
    yield Figure(f"{title}: refusals after paying", "effects", after, Target("=", 0))
    to_code = [1000 * (guest.served_at - guest.paid_at) for guest in buyers]
    yield Figure(f"{title}: payment to code", "ms", to_code, Target("≤", 3000, "p99"))
    whole_ways = [1000 * (guest.served_at - guest.arrived_at) for guest in buyers]
    yield Figure(f"{title}: arrival to code", "ms", whole_ways)
    in_order = list(map(share_in_order, served))
    yield Figure(f"{title}: pairs let in in order", "percent", in_order, Target("≥", 90))


def _allow_open_files(count: int) -> None:
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= allowed < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(count, most) if most > 0 else count, most))
