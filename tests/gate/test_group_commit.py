"""Requests that arrive together share a commit, but never each other's result."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from services.gate import group_commit
from services.gate.gate_pool import CannotStore, GatePool
from services.gate.group_commit import Groups
from tests.support.shop import ANNA, verdict
from tests.support.waiting import eventually


@pytest.fixture
def one_group(installation, monkeypatch):
    """Runs a statement on numbers that have all come while the only writer was busy."""
    monkeypatch.setattr(group_commit, "WRITERS", 1)
    pool, go, written = GatePool(installation.running.database_url), threading.Event(), []

    def run(sql, *divisors):
        def write(database, items):
            written.append(sorted(items))
            go.wait()
            return items if items == [-1] else database.execute(sql, [items]).fetchone()[0]

        groups = Groups(pool, write)
        with ThreadPoolExecutor(len(divisors) + 1) as requests:
            requests.submit(groups.store, -1)
            eventually(lambda: written)
            answers = [requests.submit(groups.store, divisor) for divisor in divisors]
            eventually(lambda: groups._waiting.qsize() == len(divisors))
            go.set()
        return [
            type(answer.exception()) if answer.exception() else answer.result()
            for answer in answers
        ], written

    yield run
    pool.close()


DIVIDE = "SELECT array_agg(12 / it) FROM unnest(%s::int[]) it"


def test_each_of_a_group_gets_its_own_answer(one_group):
    assert one_group(DIVIDE, 1, 2, 3) == ([12, 6, 4], [[-1], [1, 2, 3]])


def test_one_that_is_refused_costs_the_others_nothing(one_group):
    assert one_group(DIVIDE, 1, 0, 3)[0] == [12, CannotStore, 4]


def test_in_an_outage_nobody_is_tried_again_alone(one_group):
    answers, written = one_group("SELECT pg_terminate_backend(pg_backend_pid()), %s::int[]", 1, 2)

    assert answers == [CannotStore, CannotStore]
    assert {len(group) for group in written[1:]} == {2}


def test_a_writer_that_could_not_be_started_is_started_by_the_next_request(monkeypatch):
    def no_room(_):
        raise RuntimeError("can't start new thread")

    groups, answers = Groups(SimpleNamespace(run=lambda _, items: items), None), []
    with monkeypatch.context() as patched:
        patched.setattr(threading.Thread, "start", no_room)
        with pytest.raises(RuntimeError):
            groups.store(1)

    threading.Thread(target=lambda: answers.append(groups.store(2)), daemon=True).start()
    assert eventually(lambda: answers) == [2]


def test_a_crowd_of_two_tenants_gets_each_its_verdict(make_shop):
    shops = [make_shop(stock=0), make_shop(stock=0)]
    sent = [
        (shop, shop.success(f"tx-{number}", email=ANNA, key=f"evt-{number}"), expected)
        for shop, known in zip(shops, (0, 1), strict=True)
        for number in range(20)
        for expected in ["duplicate" if number % 2 == known else "accepted"]
    ]
    for shop, signed, expected in sent:
        if expected == "duplicate":
            shop.send(signed)

    with ThreadPoolExecutor(len(sent)) as providers:
        verdicts = list(providers.map(lambda case: verdict(case[0].hook(case[1])), sent))

    assert verdicts == [(200, expected) for _, _, expected in sent]
    for shop in shops:
        shop.drain()
        assert shop.wallet()[0] == 20 * 50
