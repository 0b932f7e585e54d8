"""What the gate notes about a request besides its verdict: our answer time, and drills."""

import time
from dataclasses import replace

import psycopg

from services.gate import drill_mark, intake, recheck
from services.gate.attempts import inbound_request, newest
from tests.support.shop import verdict


def marked(signed, mark):
    return signed | {"headers": signed["headers"] | mark}


def test_the_answer_time_runs_from_the_arrival_to_the_write(shop):
    signed = shop.success("tx-1", sku="card", email="anna@example.com")
    shop.hook(signed)
    with shop.scope():
        [first] = newest("pay", 1)
        hook = recheck.current_hook("pay")
        late = replace(inbound_request(first), body=signed["data"], arrived=time.monotonic() - 7)
        verification = intake.verify(hook, late)
        with psycopg.connect(shop.installation.settings().database_url) as database:
            intake.store(database, hook, verification)

    [(quick,), (slow,)] = shop.sql("SELECT answer_ms FROM attempts WHERE {mine} ORDER BY seq")
    assert quick > 0
    assert slow > 7000


def test_only_our_own_mark_for_this_very_body_makes_a_drill(shop):
    signed = shop.success("tx-1", sku="card", email="anna@example.com")
    with shop.scope():
        ours, of_another_body = drill_mark.headers(signed["data"]), drill_mark.headers(b"{}")
    cut = {drill_mark.HEADER: ours[drill_mark.HEADER][:-4]}
    shop.hook(signed)

    for mark in (ours, of_another_body, cut, {drill_mark.HEADER: "yés"}):
        assert verdict(shop.hook(marked(signed, mark))) == (200, "duplicate")

    attempts = shop.all("/attempts")
    assert [attempt["is_drill"] for attempt in attempts] == [False, True, False, False, False]
    assert drill_mark.HEADER.lower() not in map(str.lower, attempts[1]["headers"])
    assert shop.all("/events")[0]["attempts"] == 5
    assert shop.sql("SELECT notifications FROM repeated_events WHERE {mine}") == [(4,)]
