"""Requests that arrive together share a commit, but never each other's result."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import psycopg
import pytest

from providers.adapter import HookRequest
from providers.facts import OtherFact, PaymentFact
from services.gate import group_commit, intake, recheck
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


def _attempt(hook, key, amount=50):
    payment = {"type": "payment.succeeded", "transaction_id": key, "currency": "EUR", "email": ANNA}
    fact = (
        PaymentFact(key=key, amount=Decimal(amount), **payment)
        if amount
        else OtherFact(key=key, provider_type="hello")
    )
    request = HookRequest("POST", "http://localhost/hook", {}, f"{key} {amount}".encode())
    return intake._Attempt(hook, intake.Verification(request, 1, [fact]))


def _hook_of(shop):
    with shop.scope():
        return recheck.current_hook("pay")


def test_one_statement_judges_its_requests_as_if_they_had_come_one_by_one(make_shop):
    one, other = make_shop(stock=0), make_shop(stock=0)
    ours, theirs = _hook_of(one), _hook_of(other)
    outdated = replace(ours, settings=[replace(ours.settings[0], version=0)])
    group = [
        (_attempt(theirs, "b"), "accepted"),
        (_attempt(outdated, "b", 70), None),
        (_attempt(ours, "b"), "accepted"),
        (_attempt(ours, "known"), "duplicate"),
        (_attempt(ours, "b", 60), "conflict"),
        (_attempt(ours, "a", None), "ignored"),
        (_attempt(ours, "b"), "duplicate"),
        (_attempt(outdated, "c"), None),
        (_attempt(theirs, "known"), "accepted"),
    ]

    with psycopg.connect(one.installation.settings().database_url, autocommit=True) as database:
        intake._store_all(database, [_attempt(ours, "known")])
        verdicts = intake._store_all(database, [attempt for attempt, _ in group])

    assert verdicts == [expected for _, expected in group]
    assert one.sql(
        """
        SELECT id, fact ->> 'amount', ARRAY(
            SELECT encode(a.body, 'escape') || ' ' || a.verdict
            FROM attempt_events t
            JOIN attempts a ON (a.tenant_id, a.id) = (t.tenant_id, t.attempt_id)
            WHERE (t.tenant_id, t.event_id) = (e.tenant_id, e.id) ORDER BY a.seq
        ) FROM events e WHERE {mine} AND connection = 'pay' ORDER BY id
        """
    ) == [
        ("pay:a", None, ["a None ignored"]),
        ("pay:b", "50", ["b 50 accepted", "b 60 conflict", "b 50 duplicate"]),
        ("pay:known", "50", ["known 50 accepted", "known 50 duplicate"]),
    ]
    assert other.sql("SELECT count(*) FROM attempts WHERE {mine}") == [(2,)]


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
