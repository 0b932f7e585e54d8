"""A key, a tenant or a provider that is slow uses up only its own share of the web server."""

import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug.exceptions import ServiceUnavailable

from blueprints.bodies import MIB
from blueprints.serving.shares import PASSED_OVER_AT_MOST, Limits, NoTurn, Rank, Shares
from blueprints.serving.uploads import Body, Uploads
from services.common.request_turns import SEATS_FOR_A_TENANTS_PROVIDER as SEATS
from tests.support import buying
from tests.support.deployment.crowds import one_web_process, served_by, stuck_inserts
from tests.support.gateways import StripeStandIn
from tests.support.shop import ANNA, verdict
from tests.support.texting import numbers
from tests.support.visitors import stranger
from tests.support.waiting import at_once, eventually


@pytest.fixture(scope="module")
def server(installation):
    with one_web_process(installation, standstill=8) as running:
        yield running


class HangingStripe(StripeStandIn):
    def __init__(self):
        super().__init__()
        self.wakes = threading.Event()

    def respond(self, request, body):
        self.wakes.wait(60)
        super().respond(request, body)


def statuses(responses):
    return Counter(response.status_code for response in responses)


def test_300_stuck_calls_of_one_key_leave_everyone_else_served(server, make_shop):
    shop, other = served_by(server, make_shop()), served_by(server, make_shop())

    with ThreadPoolExecutor(300) as callers, stuck_inserts(shop, "opt_outs"):
        bodies = [{"number": number} for number in numbers(300)]
        calls = [callers.submit(shop.request, "POST", "/opt-outs", json=body) for body in bodies]
        eventually(lambda: any(call.done() for call in calls))

        assert other.request("GET", "/products").status_code == 200
        assert (stranger(other).get("/").status, stranger(shop).get("/").status) == (200, 200)
        assert verdict(shop.hook(shop.success("tx-1", email=ANNA))) == (200, "accepted")
        eventually(lambda: sum(call.done() for call in calls) == 296)

    answers = [call.result() for call in calls]
    assert statuses(answers) == {429: 296, 201: 4}
    refused = next(answer for answer in answers if not answer.ok)
    assert (refused.headers["Retry-After"], refused.json()["code"]) == ("2", "too_many_requests")
    assert len(shop.all("/opt-outs")) == 4


def test_300_checkouts_at_a_hanging_provider_leave_everyone_else_served(
    server, make_shop, stripe_api
):
    shop, other = served_by(server, make_shop(stock=400)), served_by(server, make_shop())
    stripe_api.attach(other)
    with HangingStripe() as hanging, ThreadPoolExecutor(300) as callers:
        hanging.attach(shop)
        calls = {
            f"order-{number}": callers.submit(shop.try_order, f"order-{number}", pay_with="stripe")
            for number in range(300)
        }
        eventually(lambda: len(hanging.paths) >= SEATS)

        assert stranger(other).get("/").status == 200
        assert other.try_order(pay_with="stripe").status_code == 201
        assert stranger(shop).get("/").status == 200
        eventually(lambda: [call for call in calls.values() if call.done()][100:], seconds=60)
        hanging.wakes.set()

        answers = {key: call.result() for key, call in calls.items()}
        assert set(statuses(answers.values())) <= {201, 429, 502, 503}
        refused = {key: answer for key, answer in answers.items() if answer.status_code == 503}
        assert {answer.headers["Retry-After"] for answer in refused.values()} == {"2"}
        key = next(key for key, answer in refused.items() if "our calls" in answer.text)
        assert shop.try_order(key, pay_with="stripe").json()["checkout_url"]


def test_a_buyer_past_the_providers_share_is_led_on_to_the_unpaid_order(server, make_shop):
    shop = served_by(server, make_shop(stock=SEATS + 8))
    with HangingStripe() as hanging, ThreadPoolExecutor(SEATS) as callers:
        hanging.attach(shop)
        cart = buying.fill_cart(stranger(shop))
        for _ in range(SEATS):
            callers.submit(shop.try_order, pay_with="stripe")
        eventually(lambda: len(hanging.paths) >= SEATS)

        page = cart.submit("Pay", pay_with="stripe", email=ANNA)
        hanging.wakes.set()

    assert (page.status, page.headers["Refresh"].split()[1][:16]) == (503, "url=/orders/ord_")
    assert "Nothing was charged" in page.follow("Try again now").response.text


def test_repeats_that_wait_for_a_hanging_call_hold_no_turn(server, make_shop):
    shop = served_by(server, make_shop())
    with HangingStripe() as hanging, ThreadPoolExecutor(12) as callers:
        hanging.attach(shop)
        repeats = [callers.submit(shop.try_order, "order-1", pay_with="stripe") for _ in range(12)]
        eventually(lambda: hanging.paths)

        assert shop.request("GET", "/products").status_code == 200

        assert [repeat for repeat in repeats if repeat.done()] == []
        hanging.wakes.set()

    assert statuses(repeat.result() for repeat in repeats) == {201: 12}
    assert len(hanging.bills) == 1


def test_ordinary_bursts_are_served_whole(server, make_shop, stripe_api):
    shop = served_by(server, make_shop(stock=200))
    stripe_api.attach(shop)
    notifications = [shop.success(f"tx-{number}", email=ANNA) for number in range(200)]

    pages = at_once([lambda: stranger(shop).get("/").response] * 200)
    orders = at_once([lambda: shop.try_order(pay_with="stripe")] * 200)
    hooks = at_once([lambda signed=signed: shop.hook(signed) for signed in notifications])

    assert list(map(statuses, (pages, orders, hooks))) == [{200: 200}, {201: 200}, {200: 200}]


def test_many_keys_of_one_tenant_have_one_share_and_parties_are_served_in_turn():
    async def story():
        shares, served = Shares(Limits(in_all=3, for_a_tenant=2, for_a_party=2, waiting=3)), []

        async def ask(party):
            await shares.take(party)
            served.append(party)

        for party in "abc":
            shares.assign(party, "crowded")
        asking = [asyncio.create_task(ask(party)) for party in "aaaaabcz"]
        await asyncio.sleep(0)
        assert served == ["a", "a", "z"]
        with pytest.raises(NoTurn):
            await shares.take("a")

        for place in (0, 1, 3, 4, 5):
            shares.give_up(served[place])
            await asyncio.sleep(0.01)
        await asyncio.gather(*asking)
        return "".join(served)

    assert asyncio.run(story()) == "aazabcaa"


def served_in_turn(requests):
    """Queue (name, rank, time of arrival) behind a running request, and return who is served."""

    async def story():
        shares, served = Shares(Limits(in_all=1, for_a_tenant=1, for_a_party=1, waiting=1)), []

        async def ask(name, rank, arrived_at):
            await shares.take("shop", rank, arrived_at)
            served.append(name)
            shares.give_up("shop", rank)

        await shares.take("shop")
        asking = [asyncio.create_task(ask(*request)) for request in requests]
        await asyncio.sleep(0)
        shares.give_up("shop")
        await asyncio.gather(*asking)
        return served

    return asyncio.run(story())


def test_a_storefront_serves_orders_then_carts_then_newcomers_by_their_tickets():
    newcomers = [("late", Rank.NEWCOMER, 20), ("early", Rank.NEWCOMER, 10)]
    buyers = [("cart", Rank.UNDER_WAY, None), ("order", Rank.HAS_ORDER, None)]

    assert served_in_turn(newcomers + buyers) == ["order", "cart", "early", "late"]


def test_no_number_of_polls_is_refused_or_shuts_the_others_out():
    others = [("newcomer", Rank.NEWCOMER, 1), ("cart", Rank.UNDER_WAY, None)]

    served = served_in_turn([("poll", Rank.HAS_ORDER, None)] * 1500 + others)

    assert served[PASSED_OVER_AT_MOST:][:2] == ["cart", "newcomer"]
    assert served.count("poll") == 1500


def test_only_the_next_newcomers_wait_past_their_time():
    async def story():
        limits = Limits(1, 1, 1, waiting=9, newcomer_seconds=0.01, next_newcomers=1)
        await (shares := Shares(limits)).take("shop")
        first = asyncio.create_task(shares.take("shop", Rank.NEWCOMER, 1))
        await asyncio.sleep(0)
        with pytest.raises(NoTurn):
            await shares.take("shop", Rank.NEWCOMER, 2)
        shares.give_up("shop")
        await first

    asyncio.run(story())


def test_beside_a_long_request_the_next_one_still_waits_for_its_tenants_turn():
    async def story():
        shares = Shares(Limits(in_all=9, for_a_tenant=2, for_a_party=2, waiting=9))
        for party in ("console", "shop"):
            shares.assign(party, "tenant")
            await shares.take(party)
        shares._parties["console"].moved_at -= 60

        next_one = asyncio.create_task(shares.take("console"))
        await asyncio.sleep(0)
        was_waiting = not next_one.done()
        shares.give_up("shop")
        await next_one
        return was_waiting

    assert asyncio.run(story())


def test_the_waiting_bodies_of_one_key_leave_room_for_those_of_others():
    uploads = Uploads(room_bytes=8 * MIB, share_bytes=5 * MIB)

    async def parts():
        yield bytes(MIB)

    async def receive(party):
        await uploads.receive(parts(), body := Body(party), MIB, MIB)
        return body

    async def story():
        waiting = [await receive("crowded") for _ in range(5)]
        with pytest.raises(ServiceUnavailable):
            await uploads.receive(parts(), refused := Body("crowded"), MIB, MIB)
        uploads.discard(refused)
        waiting += [await receive("other") for _ in range(3)]
        uploads.discard(waiting.pop(0))
        waiting.append(await receive("crowded"))
        for body in waiting:
            uploads.discard(body)
        return Counter(body.party for body in waiting)

    assert asyncio.run(story()) == {"crowded": 5, "other": 3}
