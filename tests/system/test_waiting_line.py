"""Who is served first in a crowded shop, and how the others keep their place."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from copy import copy
from types import SimpleNamespace

import pytest

from blueprints.serving import places
from blueprints.serving.tickets import Ticket
from models import db
from services.content import consents
from tests.support import buying
from tests.support.deployment.crowds import busy_shop, one_web_process, served_by
from tests.support.shop import ANNA, unique, verdict
from tests.support.visitors import customer, staff, stranger

PRODUCT = "/products/card?from=stream"


@pytest.fixture(scope="module")
def server(installation):
    with one_web_process(installation, standstill=0.2) as running:
        yield running


def place_on(page):
    assert (page.status, page.texts("h1")) == (503, ["You are in line"]), page
    return next(map(int, page.texts(".place-in-line strong")), None)


def at(server, visitor):
    """Return the same browser, with its requests going to another web server."""
    moved = copy(visitor)
    moved.installation = server
    return moved


def test_newcomers_are_told_their_place_and_let_in_at_the_address_they_asked_for(server, shop):
    shop = served_by(server, shop)
    first, second, leaver = (stranger(shop) for _ in range(3))

    with busy_shop(shop):
        pages = [visitor.get(PRODUCT) for visitor in (leaver, first, second)]
        reloaded, other_tab = first.get(PRODUCT), first.get("/")

    assert list(map(place_on, [*pages, reloaded, other_tab])) == [1, 2, 3, 2, 2]
    assert (pages[0].headers["Refresh"], pages[0].headers["Connection"]) == ("1", "close")
    assert pages[0].html.select_one("[name=robots]")["content"] == "noindex"
    assert "Add to cart" in first.get(PRODUCT)  # Though the one before has not come back.

    with busy_shop(shop):
        assert place_on(second.get(PRODUCT)) == 2
        assert "We are very busy right now" in first.get("/")  # Under way, and not in line again.


def test_the_line_is_not_jumped_by_a_cookie_or_an_address(server, make_shop):
    shop, other = served_by(server, make_shop()), served_by(server, make_shop())
    order_page = buying.check_out(stranger(shop))
    with busy_shop(other):
        (elsewhere := stranger(other)).get("/")
    buying.fill_cart(elsewhere)
    editor, mover = stranger(shop), stranger(shop)
    mover.cookies = elsewhere.cookies

    with busy_shop(shop):
        assert [place_on(editor.get("/")), place_on(mover.get("/cart"))] == [1, 2]
        editor.cookies["line"] = "X" + editor.cookies["line"][1:]
        assert place_on(editor.get("/")) == 3
        assert place_on(stranger(shop).get(order_page.path)) == 4
        assert place_on(order_page.visitor.get("/orders/ord_another")) == 5
        form = stranger(shop).post("/cart/set", sku="card", quantity="1")  # The console's token.
        assert place_on(form) == 6
        assert stranger(shop).get("/checkout/return").response.cookies.get_dict() == {}

    assert form.submit("Send again").path == "/cart"


def test_buyers_with_an_order_and_everyone_outside_the_storefront_are_served(server, make_shop):
    shop, other = served_by(server, make_shop()), served_by(server, make_shop())
    guests_page = buying.check_out(stranger(shop))
    members_page, owner = buying.bought(shop, customer(shop, "bo@example.com")), staff(shop)
    order_id = buying.order_id(guests_page)

    with busy_shop(shop):
        assert place_on(stranger(shop).get("/")) == 1
        back = stranger(shop).request("POST", f"/checkout/return/{order_id}", follow=False)
        paid = shop.success("tx-1", amount=shop.order(order_id)["total"], order=order_id)
        assert (back.status, verdict(shop.hook(paid))) == (303, (200, "accepted"))
        buying.wait_for_text(guests_page, "Here is your code")
        assert "Here is your code" in members_page.visitor.get(members_page.url)
        others = owner.get("/console"), owner.get("/brand.css"), stranger(other).get("/")
        assert [page.status for page in others] == [200] * 3


def test_nobody_waits_in_line_to_opt_out_and_that_lets_nobody_in(server, shop):
    with shop.scope():
        consents.record(ANNA, True, "staff")
        path = f"/unsubscribe/{consents.history(ANNA)[0].id}"
        db.session.commit()
    shop = served_by(server, shop)
    reader = stranger(shop)
    assert "Unsubscribe" in reader.get(path)

    with busy_shop(shop):
        # The busy page, as for a buyer who is under way, since all turns are stuck here.
        for link in (path, "/o/any"):
            assert "We are very busy right now" in stranger(shop).get(link)
        assert place_on(reader.get("/cart")) == 1


def test_a_shop_with_no_crowd_gives_no_ticket(server, shop):
    page = buying.check_out(stranger(served_by(server, shop)), email=ANNA)

    assert "line" not in page.visitor.cookies


@contextmanager
def another_server(installation, shop, **options):
    with one_web_process(installation, **options) as running:
        yield running, served_by(running, shop)


def test_a_place_holds_at_another_server_where_only_the_first_wait(installation, server, shop):
    early, line = stranger(served_by(server, shop)), {"short": 1, "near": 1}

    with (
        another_server(installation, shop, standstill=50, line=line) as (second, shop),
        ThreadPoolExecutor(3) as browsers,
    ):
        with busy_shop(served_by(server, shop)):
            assert place_on(early.get(PRODUCT)) == 1
        with busy_shop(shop):
            waiting = [browsers.submit(stranger(shop).get, PRODUCT) for _ in range(2)]
            sent_away = next(as_completed(waiting))
            assert place_on(sent_away.result()) == 2
            waiting.remove(sent_away)
            waiting.append(browsers.submit(at(second, early).get, PRODUCT))

        assert [page.result().status for page in waiting] == [200, 200]


def test_without_redis_there_is_a_line_without_numbers_and_the_shop_sells(installation, shop):
    nowhere = f"unix://{installation.root}/no-redis.sock"
    running = installation.running
    settings = {"DATABASE_URL": running.database_url, "REDIS_URL": nowhere}

    with another_server(installation, shop, standstill=0.2, **settings) as (_, shop):
        with busy_shop(shop):
            page = stranger(shop).get(PRODUCT)

        assert (place_on(page), page.headers["Refresh"]) == (None, "2")
        assert "Here is your code" in buying.bought(shop, page.visitor)


def test_places_follow_arrival_and_those_who_left_are_forgotten(installation, monkeypatch):
    clock = SimpleNamespace(time=lambda: now, monotonic=time.monotonic)
    monkeypatch.setattr(places, "time", clock)
    host, now = unique(), 1000.0
    tickets = [Ticket(now + number / 1000, str(number)) for number in range(300)]

    async def story():
        nonlocal now
        one, other = (places.Places(installation.running.redis_url, near=20) for _ in range(2))
        for ticket in reversed(tickets):
            await one.find(host, ticket)
        assert await other.find(host, tickets[19]) == (20, 1, True)
        assert await other.find(host, tickets[299]) == (300, 3, False)

        now += 5
        assert await other.find(host, tickets[299]) == (300, 15, False)
        for ticket in tickets[:100]:
            await one.leave(host, ticket)
        assert await other.find(host, tickets[199]) == (100, 3, True)  # The shop is fast.

        now += 7
        assert (await other.find(host, tickets[299])).number == 2

    asyncio.run(story())
