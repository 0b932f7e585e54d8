from types import SimpleNamespace

import pytest

from services.inbox import thread_words
from services.orders import order_links
from tests.support.buying import order_id
from tests.support.carriers import StandardCarrier
from tests.support.inbox import listed, ordered, texted, written
from tests.support.shop import ANNA, BEN, THEIR_NUMBER, Shop
from tests.support.texting import Texting
from tests.support.visitors import staff

CEM, POLE, TURK = "cem@example.com", "+48500100200", "+905321234567"


@pytest.fixture(scope="module")
def desk(installation):
    shop = Shop(installation, currency="EUR")
    with StandardCarrier() as carrier:
        sms = Texting(shop, carrier)
        agent, (order, _) = staff(shop, "agent"), ordered(shop, BEN)
        written(shop, "Where is my invoice?", CEM)
        texted(sms, "Kod z Łodzi nie działa", POLE)
        texted(sms, "İADE istiyorum, ışık yok, kod", TURK)
        texted(sms, "Balance low", "ExampleBank")
        page = agent.get(texted(sms, "Hello")).submit("Save the note", note="A regular")
        page.submit("Link", email=ANNA)
        yield SimpleNamespace(shop=shop, agent=agent, order_id=order_id(order))


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("+1 (202) 555-0143", [THEIR_NUMBER]),
        ("12025550143", [THEIR_NUMBER]),
        ("(202) 555-0143", [THEIR_NUMBER]),
        ("500 100 200", [POLE]),
        ("0048 500-100-200", [POLE]),
        ("\u202a0532 123 45 67\u202c", [TURK]),
        ("examplebank", ["ExampleBank"]),
        (" Ben@Example.com ", [BEN]),
        (CEM, [CEM]),
        (ANNA, [THEIR_NUMBER]),
        ("nobody@example.com", []),
        ("lodzi DZIALA", [POLE]),
        ("iade", [TURK]),
        ("IŞIK", [TURK]),
        ("isik İstiyorum", [TURK]),
        ("kod", [TURK, POLE]),
        ("kod invoice", []),
        ("invo", [CEM]),
        ("regular", [THEIR_NUMBER]),
        ("%", []),
        ("' OR 1=1 --\0", []),
    ],
)
def test_what_is_typed_finds_its_threads(desk, typed, found):
    assert listed(desk.agent, q=typed) == found


def test_an_order_is_found_by_each_of_its_names(desk):
    [thread] = [thread for thread in desk.shop.threads() if thread["order"]]
    event_id, number = thread["event_id"], order_links.number(desk.order_id)
    names = [desk.order_id, number, f"#{number}", f"tx-{desk.order_id}", thread["id"]]

    for name in (*names, event_id, event_id.removeprefix("pay:")):
        assert listed(desk.agent, q=name) == [BEN], name


def test_a_top_up_finds_its_event_and_the_threads_of_its_customer(desk):
    [payment] = [row for row in desk.shop.all("/ledger") if row["order"] is None]

    page = desk.agent.get("/console/inbox", params={"q": payment["event_id"]})

    assert page.texts("a.thread .who") == [THEIR_NUMBER]
    assert page.follow(f"Event {payment['event_id']}").status == 200


@pytest.mark.parametrize(
    ("typed", "most", "found"),
    [
        ("kod", 1, [TURK]),
        ("kod", 5, [TURK, POLE]),
        ("kod nie", 1, [POLE]),
        ("kod nie lodzi", 5, [POLE]),
        ("kod nie iade", 5, []),
    ],
)
@pytest.mark.parametrize(("tried", "crossed"), [(10**9, 0), (0, 10**9), (0, 0)])
def test_words_are_found_alike_when_they_count_as_common(
    desk, monkeypatch, typed, most, found, tried, crossed
):
    contacts = dict(desk.shop.sql("SELECT seq, contact FROM threads WHERE {mine}"))
    monkeypatch.setattr(thread_words, "RARE_BELOW", 1)
    monkeypatch.setattr(thread_words, "NEWEST_TRIED", tried)
    monkeypatch.setattr(thread_words, "NEWEST_CROSSED", crossed)

    with desk.shop.scope():
        assert [contacts[seq] for seq in thread_words.threads_with(typed, most)] == found


def test_another_shop_finds_none_of_it(desk, shop):
    agent = staff(shop, "agent")

    assert [listed(agent, q=text) for text in ("kod", POLE, BEN, desk.order_id)] == [[]] * 4
